"""Findings on why a GPU was idle."""

from collections.abc import Iterator
from dataclasses import replace

from gputrace.model.columns import CAUSES
from gputrace.model.conventions import FREEING_CALL
from gputrace.model.units import counted, format_time
from gputrace.reports.finding import Finding
from gputrace.reports.findings.blocked_python import BLOCKED_PYTHON
from gputrace.reports.findings.evidence import Evidence, total
from gputrace.reports.findings.gap_sentences import about_long_gap, is_mostly_one_gap
from gputrace.reports.findings.host_causes import HOST_CAUSES
from gputrace.reports.findings.host_starvation import host_starves_gpu
from gputrace.reports.findings.launch_bound import (
    DISPATCHES,
    launch_bound,
    launches_graphs,
    synchronous_launches,
)
from gputrace.reports.findings.long_gaps import LONG_GAPS
from gputrace.reports.findings.moments import WORST_GAPS, worst_of
from gputrace.reports.findings.needs import may_idle_notably
from gputrace.reports.findings.other_gpus import OTHER_GPUS, rest_of_wait
from gputrace.reports.findings.profiler_overhead import PROFILER_IDLE, with_profiler_overhead
from gputrace.reports.findings.queued_waits import QueuedWaits
from gputrace.reports.findings.region_idle import REGION_IDLE
from gputrace.reports.findings.synchronising import SYNCHRONISING, synchronising_operator
from gputrace.reports.findings.uneven_gpus import with_uneven_gpus

_MANY_FREES = 10

_MIGRATIONS = (
    "it ends in migrations of unified memory, which no call launches",
    "Prefetch, or keep the data on one side.",
)
_WHY_UNKNOWN = {
    "unlinked_ops": (
        "the ops that end it have no launch record",
        "Capture the calls that launch them.",
    ),
    "clock_skew": ("the host and GPU clocks disagree", "Capture again, with a newer profiler."),
    "launches_without_work": (
        "launched work is missing from the record, so it may in fact have been busy",
        "Capture again with a newer profiler, or with graphs turned off.",
    ),
    "gpu_tracing_paused": (
        "the profiler seems to have paused its record of the GPU, which may in fact have been busy",
        "Pick one recorded stretch with --start and --end.",
    ),
}
"""By note code, the reason and the remedy. The note with the highest count is taken."""

IDLE_PARTIALS = tuple(
    replace(each, is_needed=may_idle_notably)
    for each in (
        REGION_IDLE,
        HOST_CAUSES,
        LONG_GAPS,
        WORST_GAPS,
        OTHER_GPUS,
        DISPATCHES,
        BLOCKED_PYTHON,
        PROFILER_IDLE,
        *SYNCHRONISING,
    )
)
"""Those that only these rules read."""


def findings(evidence: Evidence) -> list[Finding]:
    if not evidence.notable(evidence.total("idle_ns")):
        return []
    rules = (
        synchronous_launches,
        host_starves_gpu,
        launch_bound,
        synchronising_operator,
        draining_wait,
        allocation_stalls,
        slow_launches,
        queued_work,
        unexplained_idle,
    )
    found = [finding for rule in rules for finding in rule(evidence)]
    return with_profiler_overhead(evidence, found) or list(mixed_idle(evidence))


def draining_wait(evidence: Evidence) -> Iterator[Finding]:
    """What removing one waiting call would give back."""
    wait = max(evidence.rows("waits"), key=lambda row: row["recoverable_ns"], default=None)
    if wait is None or not evidence.notable(wait["recoverable_ns"]):
        return
    stake = wait["recoverable_ns"]
    finding = Finding(
        rule="draining_wait",
        at_stake_ns=stake,
        text=(
            f"{wait['name']} drains the queue: the GPU ran dry {counted(wait['count'], 'time')} "
            f"while the host waited in it. {rest_of_wait(evidence)} and making the next launch "
            f"left the GPU idle for {evidence.stake(stake)}."
            f"{about_long_gap(evidence, 'idle_sync_ns')}"
        ),
        remedy="Wait less often, or use asynchronous copies and events.",
        command="-r waits -r longest_gaps",
        rests_on=("idle_ns", "idle_host_ns"),
        moment=worst_of(evidence, "recoverable_ns", wait["name"]),
    )
    yield with_uneven_gpus(evidence, finding)


def allocation_stalls(evidence: Evidence) -> Iterator[Finding]:
    remedy = "Allocate once and reuse, or use a pool; warm up before measuring."
    if _pytorch_frees_often(evidence):
        remedy = (
            "Warm up before measuring. After that, PyTorch's pool frees memory on empty_cache(), "
            "or when the GPU is nearly full. If it is, try smaller batches, or "
            "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."
        )
    return _of_cause(
        evidence,
        rule="allocation_stalls",
        cause="idle_alloc_ns",
        why=" while the host allocated or freed memory, or loaded modules",
        remedy=remedy,
        command="-r longest_gaps -r api",
    )


def _pytorch_frees_often(evidence: Evidence) -> bool:
    frees = total(evidence.calls(FREEING_CALL), "count")
    if frees < _MANY_FREES or is_mostly_one_gap(evidence, "idle_alloc_ns"):
        return False
    return any("at::native::" in row["name"] for row in evidence.kernels)


def slow_launches(evidence: Evidence) -> Iterator[Finding]:
    remedy = "Launch less often: fuse kernels, or replay them as a graph."
    if is_mostly_one_gap(evidence, "idle_launch_ns"):
        remedy = "A first launch often loads or compiles code: warm up before measuring."
    elif launches_graphs(evidence):
        remedy = (
            "Most of the launch time is that of graphs: launch the next while the last still runs, "
            "or fuse their kernels. Tracing those also slows the launch."
        )
    return _of_cause(
        evidence,
        rule="slow_launches",
        cause="idle_launch_ns",
        why=" while the host was inside launch calls",
        remedy=remedy,
        command="-r longest_gaps -r api",
    )


def queued_work(evidence: Evidence) -> Iterator[Finding]:
    idle = evidence.total("idle_queued_ns")
    if not evidence.notable(idle):
        return
    waits = QueuedWaits(evidence, idle)
    yield Finding(
        rule="queued_work",
        at_stake_ns=idle,
        text=(
            f"The GPU was idle for {evidence.stake(idle)} with work already submitted"
            f"{waits.explanation()}{about_long_gap(evidence, 'idle_queued_ns')}"
        ),
        remedy=waits.remedy(),
        command="-r gaps -r gap_histogram",
        rests_on=("idle_ns", "idle_host_ns"),
        moment=worst_of(evidence, "idle_queued_ns"),
    )


def unexplained_idle(evidence: Evidence) -> Iterator[Finding]:
    counts = evidence.note_counts
    commonest = max(_WHY_UNKNOWN, key=lambda code: counts.get(code, 0))
    why, remedy = _WHY_UNKNOWN[commonest] if commonest in counts else _MIGRATIONS
    idle = evidence.total("idle_unknown_ns")
    if evidence.notable(idle):
        yield Finding(
            rule="unexplained_idle",
            at_stake_ns=idle,
            text=(
                f"The GPU shows no work for {evidence.stake(idle)}, and the cause is unknown: "
                f"{why}.{about_long_gap(evidence, 'idle_unknown_ns')}"
            ),
            remedy=remedy,
            command="-r gaps",
            moment=worst_of(evidence, "idle_unknown_ns"),
        )


def mixed_idle(evidence: Evidence) -> Iterator[Finding]:
    """Much idle time, of which no one cause is notable."""
    idle = evidence.total("idle_ns")
    if not evidence.notable(idle / 2):
        return
    times = {cause.heading: evidence.total(cause.name) for cause in CAUSES}
    parts = ", ".join(f"{name} {format_time(time)}" for name, time in times.items() if time)
    yield Finding(
        rule="mixed_idle",
        at_stake_ns=idle,
        text=f"The GPU was idle for {evidence.stake(idle)}, with no one main cause: {parts}.",
        remedy="Fewer, larger kernels or a graph cut all of these.",
        command="-r gaps -r gap_histogram",
        rests_on=("idle_ns", "idle_host_ns"),
        moment=worst_of(evidence, "idle_ns"),
    )


def _of_cause(
    evidence: Evidence, *, rule: str, cause: str, why: str, remedy: str, command: str
) -> Iterator[Finding]:
    idle = evidence.total(cause)
    if evidence.notable(idle):
        long_gap = about_long_gap(evidence, cause)
        yield Finding(
            rule=rule,
            at_stake_ns=idle,
            text=f"The GPU was idle for {evidence.stake(idle)}{why}.{long_gap}",
            remedy=remedy,
            command=command,
            rests_on=("idle_ns", "idle_host_ns"),
            moment=worst_of(evidence, cause),
        )
