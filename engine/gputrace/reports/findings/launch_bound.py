"""Kernels that are shorter than the host takes to launch them, and launches that wait."""

import re
from collections.abc import Iterator

from gputrace.model.arrays import to_numpy
from gputrace.model.conventions import GRAPH_LAUNCH, LAUNCHING_CALL
from gputrace.model.units import format_time
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.spec import Row

MANY_LAUNCHES = 50
LONGEST_DISPATCH_NS = 300_000
"""A longer gap is the program's own work, and not what a framework takes for one operator."""

_USE_GRAPHS = "Replay them as a graph, compile them into fewer, or use larger batches."
_MORE_IN_A_GRAPH = "Graphs are in use already: capture more of the step in each, or fuse kernels."


def launches_graphs(evidence: Evidence) -> bool:
    """Whether graphs take most of the time of all launch calls."""
    calls = _launch_calls(evidence)
    graphs = [row for row in calls if re.search(GRAPH_LAUNCH, row["name"])]
    return 2 * _total(graphs) > _total(calls)


def synchronous_launches(evidence: Evidence) -> Iterator[Finding]:
    stake = _starved(evidence)
    if "blocking_launches" in evidence.note_counts and evidence.notable(stake):
        yield Finding(
            rule="synchronous_launches",
            at_stake_ns=stake,
            text=(
                "Each launch waits for its kernel, so the host cannot run ahead, and the GPU waits "
                f"{evidence.stake(stake)} for the next."
            ),
            remedy=(
                "Unset CUDA_LAUNCH_BLOCKING, HIP_LAUNCH_BLOCKING or AMD_SERIALIZE_KERNEL, or "
                "stop the profiler collecting counters, and capture again."
            ),
            command="-r what_if -r launches",
            rests_on=("idle_ns", "idle_host_ns"),
        )


def launch_bound(evidence: Evidence) -> Iterator[Finding]:
    kernels = [row for row in evidence.kernels if row["median_ns"] is not None]
    found = [*_shorter_than_call(evidence, kernels), *_shorter_than_dispatch(evidence, kernels)]
    stake, text = max(found, default=(0, ""))
    if evidence.notable(stake):
        yield Finding(
            rule="launch_bound",
            at_stake_ns=stake,
            text=text,
            remedy=_MORE_IN_A_GRAPH if launches_graphs(evidence) else _USE_GRAPHS,
            command="-r launches",
            rests_on=("idle_ns", "idle_launch_ns"),
        )


def _shorter_than_call(evidence: Evidence, kernels: list[Row]) -> Iterator[tuple[int, str]]:
    calls = [row for row in _launch_calls(evidence) if row["median_ns"] is not None]
    call = max(calls, key=lambda row: row["count"], default=None)
    if call is None or "blocking_launches" in evidence.note_counts:
        return
    tiny = [row for row in kernels if row["median_ns"] < call["median_ns"]]
    count = min(_count(tiny), _count(calls))
    stake = min(_starved(evidence), round(count * call["median_ns"]))
    if count >= MANY_LAUNCHES:
        text = (
            f"{count:,} launches are of tiny kernels, which run for {_mean(tiny)} on average while "
            f"a launch call takes {format_time(call['median_ns'])}: launch cost accounts for up to "
            f"{evidence.stake(stake)} of idle time."
        )
        yield stake, text


def _shorter_than_dispatch(evidence: Evidence, kernels: list[Row]) -> Iterator[tuple[int, str]]:
    """A framework takes far longer over an operator than its launch call does."""
    gaps = evidence.merger.report("gaps")
    idle = to_numpy(gaps["idle_host_ns"])
    is_short = to_numpy(gaps["median_ns"], 0) <= LONGEST_DISPATCH_NS
    is_mostly_host = 2 * idle > to_numpy(gaps["total_ns"])
    is_dispatch = is_short & is_mostly_host
    counts = to_numpy(gaps["count"])[is_dispatch]
    count = int(counts.sum())
    if count < MANY_LAUNCHES or 2 * count < evidence.total("ops"):
        return
    if 2 * _count(evidence.rows("waits")) > count:  # The host is not slow, but waits.
        return
    stake = int(idle[is_dispatch].clip(max=counts * LONGEST_DISPATCH_NS).sum())
    tiny = [row for row in kernels if row["median_ns"] < stake / count]
    if 2 * _count(tiny) > _count(kernels):
        text = (
            f"Ops are shorter than their launches: {_count(tiny):,} tiny kernels run for "
            f"{_mean(tiny)} on average, while the host takes {format_time(stake / count)} to reach "
            f"the next launch. The GPU runs dry {count:,} times, for {evidence.stake(stake)}."
        )
        yield stake, text


def _launch_calls(evidence: Evidence) -> list[Row]:
    return [row for row in evidence.rows("api") if re.search(LAUNCHING_CALL, row["name"])]


def _starved(evidence: Evidence) -> int:
    return evidence.total("idle_host_ns") + evidence.total("idle_launch_ns")


def _total(rows: list[Row]) -> int:
    return sum(row["total_ns"] for row in rows)


def _count(rows: list[Row]) -> int:
    return sum(row["count"] for row in rows)


def _mean(rows: list[Row]) -> str:
    return format_time(_total(rows) / _count(rows))
