"""Idle time that the profiler caused, and that the other rules would blame on the program."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gputrace.model.columns import HOST_PARTS
from gputrace.model.groupings import Keys
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.findings.moments import worst_of
from gputrace.reports.spec import Sweep
from gputrace.timeline.gaps import CAUSES, EDGES, explain_gaps
from gputrace.timeline.profiler_work import held_by_profiler
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally

_PARTS = (*(column.name for column in HOST_PARTS), "recoverable_ns")
_TIME_OF_RULE = {
    "host_starves_gpu": "idle_host_ns",
    "slow_launches": "idle_launch_ns",
    "queued_work": "idle_queued_ns",
    "allocation_stalls": "idle_alloc_ns",
    "draining_wait": "recoverable_ns",
    "synchronising_operator": "recoverable_ns",
}


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    if not piece.process.runs["profiler_work"] or not (gaps := explain_gaps(piece, ())):
        return
    times = {
        cause: held_by_profiler(piece, gaps, *edges)
        for cause, edges in zip(CAUSES, pairwise(EDGES), strict=True)
    }
    on_host = times["idle_host_ns"] + times["idle_launch_ns"]
    times |= {part: np.minimum(gaps[part], on_host) for part in _PARTS}
    if any(map(np.any, times.values())):
        yield Tally.of({}, times)


PROFILER_IDLE = Sweep("profiler_idle", _measure, (*CAUSES, *_PARTS), (), grouped=False)


def with_profiler_overhead(evidence: Evidence, findings: list[Finding]) -> list[Finding]:
    """Its finding takes the place of those that it mostly explains."""
    held = evidence.merger.totals(PROFILER_IDLE)
    explained = {
        finding.rule
        for finding in findings
        if finding.rule in _TIME_OF_RULE
        and 2 * held[_TIME_OF_RULE[finding.rule]] > (finding.at_stake_ns or 0)
    }
    idle = sum(held[cause] for cause in CAUSES)
    if not explained and not evidence.notable(idle):
        return findings
    overhead = Finding(
        rule="profiler_overhead",
        at_stake_ns=idle,
        text=(
            f"The GPU was idle for {evidence.stake(idle)} while the profiler did work of its own, "
            "such as flushing its buffers. The other figures count that as the program's."
        ),
        remedy=(
            "A run with no profiler does not have it: leave it out with --start and --end, or "
            "capture less."
        ),
        command="-r longest_gaps",
        moment=worst_of(evidence, "profiler_ns"),
    )
    return [overhead, *(finding for finding in findings if finding.rule not in explained)]
