"""The `kernel_metrics` report: the kernels of a timeline, with what their metrics say."""

from collections import defaultdict
from typing import Any

import pyarrow as pa

from gputrace.metrics.kernel_names import KernelMatcher
from gputrace.model.columns import Column
from gputrace.reports.hardware import verdicts
from gputrace.reports.hardware.figures import KERNEL_NAME, Figure, FigureSet, table_of
from gputrace.reports.hardware.launches import Launches
from gputrace.reports.spec import Merger, Report


def _no_figures(_launches: Launches) -> dict[str, Figure]:
    return {}


_PROFILED = FigureSet("profiled_kernels", "^$", _no_figures)
_WORST_FIRST = (verdicts.UNCOALESCED, verdicts.CONFLICTED, verdicts.UNCERTAIN, verdicts.FINE)
_NAMES_LISTED = 3


def _by_name(table: pa.Table) -> dict[str, list[dict[str, Any]]]:
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for row in table.to_pylist():
        rows[row["name"]].append(row)
    return rows


def _memory(accesses: list[dict[str, Any]]) -> dict[str, str]:
    for status in _WORST_FIRST:
        if alike := [f"{a['space']} {a['verdict']}" for a in accesses if a["status"] == status]:
            return {"memory_status": status, "memory_verdict": ". ".join(alike)}
    return {}


def _merge(merger: Merger) -> pa.Table:
    if "metrics" not in merger.contents or not merger.contents & {"timeline", "totals"}:
        return table_of([], REPORT.columns)
    profiled = dict.fromkeys(kernel.keys["name"] for kernel in _PROFILED.kernels(merger))
    matcher = KernelMatcher(profiled)
    stalls, accesses = (_by_name(merger.report(name)) for name in ("stalls", "memory_access"))
    timed = merger.report("kernels").select(["name", "count", "total_ns", "pct_of_kernel_time"])
    rows = timed.to_pylist()
    for row in rows:
        match = matcher.match(row["name"])
        row |= {"match": match.how, "metrics_name": match.name}
        if match.name is not None:
            row |= _memory(accesses[match.name])
            for top in stalls[match.name][:1]:
                row |= {"top_stall": top["reason"], "pct_of_warp_cycles": top["pct_of_warp_cycles"]}
    matched = {row["metrics_name"] for row in rows}
    without = [row["name"] for row in rows if row["metrics_name"] is None]
    _note(merger, "unmatched_kernels", without)
    unused = [name for name in profiled if name not in matched]
    _note(merger, "unmatched_metrics", unused)
    return table_of(rows, REPORT.columns)


def _note(merger: Merger, code: str, names: list[str]) -> None:
    if names:
        listed = "; ".join(name[:80] for name in names[:_NAMES_LISTED])
        more = f"; and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
        merger.note(code, len(names), f"{listed}{more}.")


REPORT = Report(
    name="kernel_metrics",
    summary="The kernels of a timeline, each with its top stall and memory verdict.",
    columns=(
        KERNEL_NAME,
        Column("count", "count", "Launches on the timeline."),
        Column("total_ns", "ns", "Their summed duration. No time comes from the metrics export."),
        Column("pct_of_kernel_time", "percent", "Share of summed kernel durations.", "% kernel"),
        Column(
            "match",
            "text",
            "How the name was found among the metrics: `exact`; by `signature`, spelled another "
            "way; by `base name`, where one side shows no more; `ambiguous`; or `none`.",
        ),
        Column("metrics_name", "name", "The kernel's name in the metrics export."),
        Column("top_stall", "text", "The stall reason that accounts for most warp cycles here."),
        Column(
            "pct_of_warp_cycles",
            "percent",
            "The top stall's share of all warp cycles, the useful ones included.",
            "% stall",
        ),
        Column("memory_status", "text", "The worst `status` in the kernel's `memory_access` rows."),
        Column("memory_verdict", "prose", "The verdicts of the rows that have that status."),
    ),
    merge=_merge,
    shown=(
        "name",
        "total_ns",
        "pct_of_kernel_time",
        "match",
        "top_stall",
        "pct_of_warp_cycles",
        "memory_verdict",
    ),
    footer="Times and % kernel are the timeline's; % stall is of the profiled warps' cycles.",
    partials=(_PROFILED.partial,),
    builds_on=("kernels", "stalls", "memory_access"),
    reads=("metrics",),
    needs=("metrics",),
    only_with_rows=True,
)
