"""The `stalls` report: where the cycles of a kernel's warps go."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from gputrace.metrics.catalogue import stall_reasons
from gputrace.model.arrays import Array
from gputrace.model.columns import Column
from gputrace.reports.hardware.figures import (
    KERNEL_NAME,
    Figure,
    FigureSet,
    Kernel,
    mean,
    tables_of,
    total,
)
from gputrace.reports.hardware.launches import GROUPINGS, Launches, first_known, quotient
from gputrace.reports.spec import Merger, Report

_LATENCY = "smsp__average_warp_latency_per_inst_issued.ratio"
_PER_ISSUE = "smsp__average_warps_issue_stalled_{}_per_issue_active"
_PER_WARP = "smsp__warp_issue_stalled_{}_per_warp_active"
_ANY = r"(\w+)"
_COMMON_REASONS = (
    "long_scoreboard",
    "short_scoreboard",
    "wait",
    "barrier",
    "mio_throttle",
    "lg_throttle",
    "math_pipe_throttle",
    "not_selected",
)
_WHOLE_SET = 15
"""Every GPU has at least this many states. Fewer were picked singly, and add up to no total."""
_BASES = ("counters", "samples", "nvprof stalls")

_States = dict[str, Array]


def _states(launches: Launches, *families: tuple[str, float | Array]) -> _States:
    """The values of each state, from metrics that match a pattern and are scaled by its factor."""
    states: _States = {}
    for pattern, factor in families:
        for spelling, values in launches.matching(pattern):
            if not spelling.endswith(("_not_issued", "_pipe_l1tex", "_pipe_mio")):
                reason = stall_reasons().get(spelling)
                name = reason.name if reason else spelling
                states[name] = first_known(states.get(name, launches.unknown), values * factor)
    return states


def _count_known(launches: Launches, states: _States) -> Array:
    """How many states each launch has."""
    known: Array = np.isfinite([launches.unknown, *states.values()]).sum(axis=0)
    return known


def _sum_of_whole_set(launches: Launches, states: _States) -> Array:
    added = np.nansum([launches.unknown, *states.values()], axis=0)
    return np.where(_count_known(launches, states) >= _WHOLE_SET, added, np.nan)


def _formulas(launches: Launches) -> dict[str, Figure]:
    get = launches.get
    cycles = _states(
        launches,
        (_PER_ISSUE.format(_ANY) + r"\.ratio", 1),
        (_PER_ISSUE.format(_ANY) + r"\.pct", 0.01),
        (rf"smsp__warp_cycles_per_issue_stall_{_ANY}", 1),
    )
    # A warp is selected for exactly one cycle of each instruction.
    with_selected = {"selected": np.ones(len(launches.unknown))} | cycles
    latency = first_known(
        get("smsp__warp_cycles_per_issue_active", _LATENCY),
        _sum_of_whole_set(launches, with_selected),
    )
    issued = get("smsp__issue_active.sum", "sm*__inst_issued.sum", "smsp__inst_issued_sum")
    figures: dict[str, Figure] = {}
    shares: _States = {}
    for basis, family in zip(_BASES, _shares(launches, cycles, latency), strict=True):
        applies = (_count_known(launches, shares) == 0) & (_count_known(launches, family) > 0)
        figures[f"basis {basis}"] = total(np.where(applies, 1.0, np.nan))
        for name, values in family.items():
            shares[name] = np.where(applies, values, shares.get(name, launches.unknown))
        if basis == "counters":
            cycles = {
                name: first_known(cycles.get(name, launches.unknown), share * latency / 100)
                for name, share in shares.items()
            }
    duration = launches.duration_ns
    figures["latency"] = mean(latency, issued, duration)
    for name, values in cycles.items():
        figures[f"cycles {name}"] = mean(values, issued, duration)
    samples = get("smsp__pcsamp_sample_count")
    for name, values in shares.items():
        figures[f"share {name}"] = mean(values, latency * issued, duration, samples)
    return figures


def _shares(launches: Launches, cycles: _States, latency: Array) -> list[_States]:
    """Percentages by each of `_BASES`."""

    def percent_of(whole: Array) -> Array:
        return quotient(np.full(len(whole), 100.0), whole)

    counted = _states(
        launches,
        (_PER_WARP.format(_ANY) + r"\.pct", 1),
        (_PER_WARP.format(_ANY) + r"\.ratio", 100),
        (
            rf"smsp__warps_issue_stalled_{_ANY}\.sum",
            percent_of(launches.get("smsp__warps_active.sum")),
        ),
        (
            rf"smsp__average_warp_latency_issue_stalled_{_ANY}\.ratio",
            percent_of(launches.get("smsp__average_warp_latency.ratio")),
        ),
    )
    for name, values in cycles.items():
        counted[name] = first_known(
            counted.get(name, launches.unknown), values * percent_of(latency)
        )
    sampled = _states(launches, (rf"smsp__pcsamp_(?:warps_issue_stalled|warp_stall)_{_ANY}", 1))
    samples = first_known(
        launches.get("smsp__pcsamp_sample_count"), _sum_of_whole_set(launches, sampled)
    )
    return [
        counted,
        {name: values * percent_of(samples) for name, values in sampled.items()},
        _states(launches, (rf"stall_{_ANY}", 1)),
    ]


FIGURES = FigureSet("stall_figures", "stall|latency|issue|warps_active|sample_count", _formulas)


def rows_of(kernel: Kernel) -> list[dict[str, Any]]:
    figures = kernel.figures
    states = {key.partition(" ")[2] for key in figures if key.startswith(("cycles ", "share "))}
    basis = next((basis for basis in _BASES if f"basis {basis}" in figures), _BASES[0])
    rows = []
    for state in sorted(states - {"selected"}):
        reason = stall_reasons().get(state)
        row = {
            "reason": state,
            "cycles_per_instruction": figures.get(f"cycles {state}"),
            "warp_cycles_per_instruction": figures.get("latency"),
            "pct_of_warp_cycles": figures.get(f"share {state}"),
            "basis": basis,
            "meaning": reason.meaning if reason else None,
            "what_to_try": reason.advice if reason else None,
        }
        rows.append(kernel.keys | row)
    return sorted(
        rows,
        key=lambda row: (-(row["pct_of_warp_cycles"] or 0), -(row["cycles_per_instruction"] or 0)),
    )


def lacking(kernel: Kernel) -> list[str]:
    rows = rows_of(kernel)
    if not rows:
        return [_LATENCY, *(f"{_PER_ISSUE.format(reason)}.ratio" for reason in _COMMON_REASONS)]
    return [_LATENCY] if any(row["pct_of_warp_cycles"] is None for row in rows) else []


def _merge(merger: Merger) -> Iterator[pa.Table]:
    kernels = FIGURES.kernels(merger, lacking)
    rows = (row for kernel in kernels for row in rows_of(kernel))
    return tables_of(rows, REPORT.columns)


REPORT = Report(
    name="stalls",
    summary="Why each kernel's warps wait, the largest reason first.",
    columns=(
        KERNEL_NAME,
        Column(
            "reason", "text", "The stall reason, as in the metric's name. `selected` is no stall."
        ),
        Column(
            "cycles_per_instruction",
            "number",
            "Cycles that a warp waits for this reason, per instruction that it issues.",
            "cycles",
        ),
        Column(
            "warp_cycles_per_instruction",
            "number",
            "Cycles that a warp spends in all states, per instruction that it issues.",
            "of",
        ),
        Column(
            "pct_of_warp_cycles",
            "percent",
            "This reason's share of all warp cycles, the useful ones included.",
            "% warp cycles",
        ),
        Column(
            "basis",
            "text",
            "Where the share comes from: `counters`, else `samples` of the warps' states, else "
            "`nvprof stalls`, which are shares of the stalled cycles only.",
        ),
        Column("meaning", "prose", "What the warp is waiting for."),
        Column("what_to_try", "prose", "What usually shortens this wait."),
    ),
    merge=_merge,
    drawing="stall_bars",
    shown=(
        "name",
        "reason",
        "cycles_per_instruction",
        "warp_cycles_per_instruction",
        "pct_of_warp_cycles",
        "meaning",
        "what_to_try",
    ),
    footer="Cycles are per issued instruction; % is of all cycles of that kernel's warps.",
    partials=(FIGURES.partial,),
    reads=("metrics",),
    needs=("metrics",),
    only_with_rows=True,
    by=GROUPINGS,
    matched=("name", "reason"),
)
