"""What a capture cannot support, as its events show it."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from gputrace.metrics.kernel_names import base_name
from gputrace.model.arrays import Array
from gputrace.model.notes import Note, make_note
from gputrace.model.record import record
from gputrace.model.units import format_time
from gputrace.store.store import Store
from gputrace.timeline import symptoms, untraced
from gputrace.timeline.blocking import launches_block
from gputrace.timeline.faults import Faults
from gputrace.timeline.symptoms import Symptoms

DOMINANT_PCT = 95
"""Of the summed durations of all ops."""

EARLY_PCT = 10
"""Of the same. Less overlap on a stream hardly moves the kernels' shares."""

MANY_LOST_PCT = 10
"""Fewer lost kernels than this, of a process's launches, are noted but hide no cause."""

APART_NS = 10**9
LEAST_OPS_APART = 3

_CUTTING_NOTES = ("truncated", "event_limit")


@record
class Health:
    notes: list[Note]
    faults: dict[int | None, Faults]
    """Of the processes that have any."""


class HealthCheck:
    """Takes the symptoms of a source's slices, in order."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._by_process: dict[int | None, Symptoms] = defaultdict(Symptoms)

    def add(self, process: int | None, found: Symptoms) -> None:
        self._by_process[process].add(found)

    def finish(self) -> Health:
        notes = [
            *self._unlinked_ops(),
            *self._clock_skew(),
            make_note("launches_without_work", sum(map(_count_lost, self._by_process.values()))),
            make_note("gpu_tracing_stopped", sum(map(_count_late, self._by_process.values()))),
            make_note("gpu_tracing_paused", sum(map(_count_paused, self._by_process.values()))),
            make_note("blocking_launches", sum(map(_count_blocking, self._by_process.values()))),
            *self._stream_overlap(),
            *self._dominant_events(),
        ]
        if "timeline" in self._store.manifest.contents and not self._store.parts("ops"):
            notes.append(make_note("no_gpu_work", 1))
        cut_short = any(note.code in _CUTTING_NOTES for note in self._store.manifest.notes)
        faults = {process: _faults(found, cut_short) for process, found in self._by_process.items()}
        return Health(
            [note for note in notes if note.count],
            {process: found for process, found in faults.items() if found},
        )

    def _total(self, name: str) -> int:
        return sum(found.counts[name] for found in self._by_process.values())

    def _unlinked_ops(self) -> Iterator[Note]:
        affected = [found for found in self._by_process.values() if found.counts["unlinked"]]
        if not self._store.parts("calls"):
            advice = "The file holds no API calls: record and export those too."
        elif not self._total("linked"):
            advice = "The file holds API calls, but none has the correlation id of an op."
        elif all(map(_launched_before_capture, affected)):
            advice = (
                "They come first, so they were launched before the capture began, and add to the "
                "elapsed time of the first step. Synchronise just before a capture starts."
            )
        else:
            advice = (
                "Other ops have theirs, so the profiler lost these calls, or does not see them."
            )
        yield make_note("unlinked_ops", self._total("unlinked"), advice)

    def _clock_skew(self) -> Iterator[Note]:
        if apart := list(filter(_clocks_are_apart, self._by_process.values())):
            offset = format_time(abs(apart[0].delays.least))
            detail = (
                f"They are {offset} apart, so the causes of idle time are unknown, and the times "
                "of regions mean nothing."
            )
            yield make_note("clock_skew", sum(found.counts["linked"] for found in apart), detail)
        else:
            detail = (
                "Ops start before their own launch, so the causes of idle time are approximate. "
                "A shorter capture drifts less."
            )
            yield make_note("clock_skew", self._total("early"), detail)

    def _stream_overlap(self) -> Iterator[Note]:
        count = self._total("overlapping")
        overlap = self._total("overlap_ns")
        share = overlap / max(1, self._total("summed_ns"))
        detail = f"The overlap is {format_time(overlap)}, or {share:.2%} of their sum."
        yield make_note("stream_overlap", count, detail)
        if 100 * share >= EARLY_PCT and not symptoms.are_branches(self._total("inside"), count):
            yield make_note("early_starts", count)

    def _dominant_events(self) -> Iterator[Note]:
        of_processes = self._by_process.values()
        covering = self._total("covering")
        for found in of_processes:
            for covered in found.covered_ops.values():
                if covered >= symptoms.DOMINATED_OPS:
                    covering += 1
        duration, name = max((found.longest_op for found in of_processes), default=(0, ""))
        summed = self._total("summed_ns")
        is_one_of_many = self._total("ops") > symptoms.DOMINATED_OPS
        if covering:
            detail = "Each covers many later ops of its own stream, so its end is probably wrong."
            yield make_note("dominant_event", covering, detail)
        elif is_one_of_many and summed and 100 * duration >= DOMINANT_PCT * summed:
            detail = (
                f"One run of {base_name(name)} takes {format_time(duration)}, which is "
                f"{duration / summed:.1%} of the time of all ops."
            )
            yield make_note("dominant_event", 1, detail)


def _launched_before_capture(found: Symptoms) -> bool:
    """Streams differ in their backlog, so these ops may run a little after the first linked one."""
    first = min(found.unlinked_starts.least, found.linked_starts.least)
    backlog = max(found.linked_starts.least - first, found.delays.most)
    return found.unlinked_starts.most <= first + backlog


def _clocks_are_apart(found: Symptoms) -> bool:
    """A long queue also delays every op, but then earlier work is seen to run."""
    if found.counts["linked"] < LEAST_OPS_APART:
        return False
    first_start = min(found.linked_starts.least, found.unlinked_starts.least)
    first_delay = first_start - found.linked_launches.least
    gpu_ahead = min(found.delays.least, first_delay) > APART_NS
    host_ahead = found.delays.most < -APART_NS and found.counts["early"] == found.counts["linked"]
    return gpu_ahead or host_ahead


def _lost_kernels(found: Symptoms) -> Array:
    """The last launches may not have run before the capture stopped, and those that a graph
    captures run nothing."""
    starts = _joined([] if found.counts["captures"] else found.lost_kernels)
    before_work: Array = starts[starts < found.linked_launches.most]
    return before_work


def _count_lost(found: Symptoms) -> int:
    return len(_lost_kernels(found)) + sum(map(len, found.lost_graphs))


def _count_late(found: Symptoms) -> int:
    late = found.counts["late_operators"]
    return late if late >= untraced.LEAST_OPERATORS else 0


def _count_paused(found: Symptoms) -> int:
    return sum(map(len, found.paused_operators))


def _count_blocking(found: Symptoms) -> int:
    blocked = found.counts["blocked"]
    return blocked if launches_block(blocked, found.counts["long_kernels"]) else 0


def _faults(found: Symptoms, cut_short: bool) -> Faults:
    cut_short = cut_short or _count_late(found) > 0
    lost = [*found.lost_graphs, *found.paused_operators]
    kernels = _lost_kernels(found)
    # An op with no launch may well be the work of a launch with no op.
    missing = len(kernels) - found.counts["unlinked"]
    if cut_short or 100 * missing >= MANY_LOST_PCT * found.counts["launches"]:
        lost.append(kernels)
    return Faults(np.sort(_joined(lost)), _clocks_are_apart(found), cut_short)


def _joined(arrays: list[Array]) -> Array:
    return np.concatenate([np.empty(0, np.int64), *arrays])
