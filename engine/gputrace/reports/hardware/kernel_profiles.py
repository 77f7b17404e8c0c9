"""One row for each profiled kernel, from its counters and the profiler's messages."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from gputrace.metrics.rule_figures import stated_figures, stated_top_stall
from gputrace.reports.hardware import bounds, memory_access, profiler_advice, stalls, utilisation
from gputrace.reports.hardware.figures import Kernel, identity
from gputrace.reports.hardware.remedies import what_to_try
from gputrace.reports.hardware.verdicts import CONFLICTED, FINE, UNCERTAIN, UNCOALESCED
from gputrace.reports.spec import Merger, Row

PARTIALS = (
    utilisation.FIGURES.partial,
    stalls.FIGURES.partial,
    memory_access.FIGURES.partial,
    profiler_advice.MESSAGES,
)

STATED_EXCESS_PCT = 20
"""The rules speak of any excess, however small."""

_WORST_FIRST = (UNCOALESCED, CONFLICTED, UNCERTAIN, FINE)
_STATED_WASTE = {
    "excess_sectors_pct": (UNCOALESCED, "global memory sectors are due to uncoalesced accesses"),
    "excess_wavefronts_pct": (CONFLICTED, "shared memory wavefronts are due to bank conflicts"),
}


def kernel_profiles(merger: Merger, **grouping: Any) -> Iterator[Row]:
    """The longest first. `grouping` overrides the run's."""
    messages = defaultdict(list)
    for message in profiler_advice.messages(merger, **grouping).to_pylist():
        messages[identity(message)].append(message["message"] or "")
    stated = {key: stated_figures(texts) for key, texts in messages.items()}
    top_stalls = {}
    for kernel in stalls.FIGURES.kernels(merger, **grouping):
        key = identity(kernel.keys)
        top_stalls[key] = _top_stall(kernel, messages.get(key, []))
    accesses = {}
    for kernel in memory_access.FIGURES.kernels(merger, **grouping):
        key = identity(kernel.keys)
        accesses[key] = _memory(kernel, stated.get(key, {}))
    coarse = 0
    for kernel in utilisation.FIGURES.kernels(merger, utilisation.lacking, **grouping):
        coarse += "from_levels" in kernel.figures
        key = identity(kernel.keys)
        bound = bounds.judge_kernel(kernel.figures)
        row = kernel.keys | kernel.figures | bound._asdict() | top_stalls[key] | accesses[key]
        row["limiter"] = _limiter(kernel.figures)
        row["roofline_pct"] = _roofline_pct(stated.get(key, {}) | kernel.figures)
        row["what_to_try"] = what_to_try(row, bound.is_saturated)
        yield row
    if coarse:
        merger.note("coarse_throughputs", coarse)


def _limiter(figures: Mapping[str, float]) -> str | None:
    names = [name for name in utilisation.LIMITERS if figures.get(f"limiter {name}", 0) > 0.5]
    if names and names[0] in ("grid", "warps"):  # Then no other resource would add a block.
        return names[0]
    return " and ".join(names) or None


def _roofline_pct(figures: Mapping[str, float]) -> float | None:
    """FLOP/s over the lower of two roofs is the higher of the shares of the two peaks."""
    arithmetic = max(figures.get("fp32_pct", 0), figures.get("fp64_pct", 0))
    if not arithmetic or "dram_pct" not in figures:
        return None
    share = max(arithmetic, figures["dram_pct"])
    # The roofs leave tensor cores out, and so say nothing of a kernel that leans on them.
    return None if figures.get("tensor_pct", 0) > share else share


def _top_stall(kernel: Kernel, messages: list[str]) -> Row:
    if rows := stalls.rows_of(kernel):
        top = rows[0]
        return {"top_stall": top["reason"], "pct_of_warp_cycles": top["pct_of_warp_cycles"]}
    if stated := stated_top_stall(messages):
        reason, share = stated
        return {"top_stall": reason, "pct_of_warp_cycles": share}
    return {}


def _memory(kernel: Kernel, stated: Mapping[str, float]) -> Row:
    found = defaultdict(list)
    for access in memory_access.rows_of(kernel):
        found[access["status"]].append(f"{access['space']} {access['verdict']}")
    for figure, (status, cause) in _STATED_WASTE.items():
        if stated.get(figure, 0) >= STATED_EXCESS_PCT and not found[status]:
            found[status].append(f"by the profiler's count, {stated[figure]:.0f}% of {cause}")
    for status in _WORST_FIRST:
        if found[status]:
            return {"memory_status": status, "memory_verdict": ". ".join(found[status])}
    return {}
