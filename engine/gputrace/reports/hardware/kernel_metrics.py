"""The `kernel_metrics` report: one row for each kernel, with what limits it."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from gputrace.metrics.kernel_names import KernelMatcher
from gputrace.model.columns import Column
from gputrace.reports.hardware.figures import KERNEL_NAME, tables_of
from gputrace.reports.hardware.kernel_profiles import PARTIALS, kernel_profiles
from gputrace.reports.hardware.launches import GROUPINGS
from gputrace.reports.spec import Merger, Report, Row

_NAMES_LISTED = 3


def _merge(merger: Merger) -> Iterator[pa.Table]:
    rows: Iterable[Row]
    if merger.contents == {"metrics"} or not merger.has_rows("kernels"):
        rows = (row | {"metrics_name": row["name"]} for row in kernel_profiles(merger))
    else:
        rows = _joined(merger)
    return tables_of(rows, REPORT.columns)


def _joined(merger: Merger) -> list[Row]:
    """The timeline's processes, devices and launches are not the export's, so only names count."""
    ungrouped = {f"by_{grouping}": False for grouping in GROUPINGS}
    profiles = {row["name"]: row for row in kernel_profiles(merger, **ungrouped)}
    matcher = KernelMatcher(profiles)
    timed = merger.report("kernels").select(["name", "count", "total_ns", "pct_of_kernel_time"])
    rows = []
    for kernel in timed.to_pylist():
        match = matcher.match(kernel["name"])
        profile = {} if match.name is None else profiles[match.name]
        rows.append(profile | kernel | {"match": match.how, "metrics_name": match.name})
    matched = {row["metrics_name"] for row in rows}
    without = [row["name"] for row in rows if row["metrics_name"] is None]
    _note(merger, "unmatched_kernels", without)
    unused = [name for name in profiles if name not in matched]
    _note(merger, "unmatched_metrics", unused)
    return rows


def _sums_up(rows: pa.Table) -> tuple[str, ...]:
    """The less these rows can say, the more is shown of the export's few counters."""

    def has(column: str) -> bool:
        return bool(rows[column].null_count < len(rows))

    reports = []
    if has("metrics_name") and not has("match"):
        reports.append("kernels")
    if any(map(has, ("verdict", "sm_pct", "dram_bytes_per_second"))):
        reports.append("metrics")
    if has("verdict"):
        reports += ["stalls", "instructions", "memory_access"]
    return tuple(reports)


def _note(merger: Merger, code: str, names: list[str]) -> None:
    if names:
        listed = "; ".join(name[:80] for name in names[:_NAMES_LISTED])
        more = f"; and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
        merger.note(code, len(names), f"{listed}{more}.")


REPORT = Report(
    name="kernel_metrics",
    summary="What limits each profiled kernel; beside a timeline, each of that timeline's kernels.",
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
        Column(
            "memory_status",
            "text",
            "The worst `status` in its `memory_access` rows, or in the profiler's messages.",
        ),
        Column("memory_verdict", "prose", "The verdicts of the rows that have that status."),
        Column("launches", "count", "Profiled launches.", "n"),
        Column(
            "duration_ns",
            "ns",
            "Their summed duration under the profiler, which is not their time on a timeline.",
            "profiled",
        ),
        Column(
            "verdict",
            "text",
            "`compute bound`, `memory bound`, `latency bound` or `too small`; `mixed` if its "
            "launches differ; null if the counters do not show it.",
        ),
        Column("busiest_unit", "text", "The unit that binds it, where the counters tell."),
        Column("evidence", "prose", "The figures that the verdict rests on."),
        Column("what_to_try", "prose", "What usually helps a kernel with this limit."),
        Column("sm_pct", "percent", "The busiest part of the SMs, as a share of its peak.", "SM"),
        Column(
            "memory_pct", "percent", "The busiest of DRAM, the caches and their paths.", "memory"
        ),
        Column(
            "dram_pct", "percent", "Device memory's throughput, as a share of its peak.", "DRAM"
        ),
        Column("dram_bytes_per_second", "bytes/s", "Device memory's traffic.", "DRAM rate"),
        Column(
            "occupancy_pct",
            "percent",
            "Achieved occupancy: the warps on an SM that has work, over the most that it holds.",
            "occupancy",
        ),
        Column("theoretical_occupancy_pct", "percent", "The occupancy that its resources allow."),
        Column(
            "limiter",
            "text",
            "What keeps more blocks off an SM: `registers`, `shared memory`, `blocks`, `barriers` "
            "or `warps`; or `grid` if there are too few blocks.",
        ),
        Column("waves", "number", "Its blocks, over those that the GPU can run at once."),
        Column(
            "roofline_pct",
            "percent",
            "FP32 or FP64 FLOP/s, over the most that the peaks of arithmetic and DRAM allow at its "
            "FLOPs per byte. Tensor core work is not in it.",
            "roofline",
        ),
    ),
    merge=_merge,
    drawing="whole_rows",
    shown=(
        "name",
        "total_ns",
        "verdict",
        "launches",
        "duration_ns",
        "sm_pct",
        "memory_pct",
        "dram_pct",
        "occupancy_pct",
        "limiter",
        "waves",
        "roofline_pct",
        "top_stall",
        "dram_bytes_per_second",
    ),
    footer=(
        "total: on the timeline. profiled: summed time under the profiler. "
        "SM, memory and DRAM are shares of their peaks. "
        "roofline: without tensor cores."
    ),
    sums_up=_sums_up,
    partials=PARTIALS,
    builds_on=("kernels",),
    reads=("metrics",),
    needs=("metrics",),
    only_with_rows=True,
    by=GROUPINGS,
    matched=("name", "metrics_name"),
)
