"""Kernels that are shorter than the host takes to launch them, and launches that wait."""

from collections.abc import Iterator

import numpy as np

from gputrace.model.conventions import GRAPH_LAUNCH, LAUNCHING_CALL, WAITING_CALL
from gputrace.model.groupings import Keys
from gputrace.model.units import format_time
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence, total
from gputrace.reports.spec import Row, Sweep
from gputrace.timeline.gaps import explain_gaps
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally

MANY_LAUNCHES = 50
MANY_WAITS = 10
LONGEST_DISPATCH_NS = 300_000
"""A longer gap is the program's own work, and not what a framework takes for one operator."""

_LEAST_DRY_PCT = 25
"""Of all ops. The host may be ahead for a part of each step, and behind for the rest."""
_FEW_OPS_FOR_A_GRAPH = 50

_USE_GRAPHS = "Replay them as a graph, compile them into fewer, or use larger batches."
_MORE_IN_A_GRAPH = "Graphs are in use already: capture more of the step in each, or fuse kernels."


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    """The gaps in which the host took no longer than it may for one operator."""
    if gaps := explain_gaps(piece, ()):
        is_short = gaps["launch_start"] - gaps["start"] <= LONGEST_DISPATCH_NS
        gaps = gaps.where(is_short & gaps["has_host_time"] & gaps["ends_in_launched_op"])
        sums = {"count": gaps["counted"].astype(np.int64), "idle_host_ns": gaps["idle_host_ns"]}
        yield Tally.of({}, sums)


DISPATCHES = Sweep("dispatches", _measure, ("count", "idle_host_ns"), grouped=False)


def launches_graphs(evidence: Evidence) -> bool:
    """Whether graphs take most of the time of all launch calls."""
    in_graph_launches = total(evidence.calls(GRAPH_LAUNCH), "total_ns")
    return 2 * in_graph_launches > total(evidence.calls(LAUNCHING_CALL), "total_ns")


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
            remedy=_remedy(evidence),
            command="-r launches",
            rests_on=("idle_ns", "idle_launch_ns"),
        )


def _remedy(evidence: Evidence) -> str:
    remedy = _MORE_IN_A_GRAPH if launches_graphs(evidence) else _USE_GRAPHS
    waits = total(evidence.calls(WAITING_CALL), "count")
    ops = evidence.total("ops")
    if waits >= MANY_WAITS and ops < _FEW_OPS_FOR_A_GRAPH * waits:
        remedy += f" A graph cannot hold a wait, and the host waits {waits:,} times in {ops:,} ops."
    return remedy


def _shorter_than_call(evidence: Evidence, kernels: list[Row]) -> Iterator[tuple[int, str]]:
    calls = [row for row in evidence.calls(LAUNCHING_CALL) if row["median_ns"] is not None]
    call = max(calls, key=lambda row: row["count"], default=None)
    if call is None or "blocking_launches" in evidence.note_counts:
        return
    tiny = [row for row in kernels if row["median_ns"] < call["median_ns"]]
    count = min(total(tiny, "count"), total(calls, "count"))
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
    dispatches = evidence.merger.totals(DISPATCHES)
    count, stake = dispatches["count"], dispatches["idle_host_ns"]
    if count < MANY_LAUNCHES or 100 * count < _LEAST_DRY_PCT * evidence.total("ops"):
        return
    if 2 * total(evidence.rows("waits"), "count") > count:  # The host is not slow, but waits.
        return
    tiny = [row for row in kernels if row["median_ns"] < stake / count]
    count_of_tiny = total(tiny, "count")
    if 2 * count_of_tiny > total(kernels, "count"):
        text = (
            f"Ops are shorter than their launches: {count_of_tiny:,} tiny kernels run for "
            f"{_mean(tiny)} on average, while the host takes {format_time(stake / count)} to reach "
            f"the next launch. The GPU runs dry {count:,} times, for {evidence.stake(stake)}."
        )
        yield stake, text


def _starved(evidence: Evidence) -> int:
    return evidence.total("idle_host_ns") + evidence.total("idle_launch_ns")


def _mean(rows: list[Row]) -> str:
    return format_time(total(rows, "total_ns") / total(rows, "count"))
