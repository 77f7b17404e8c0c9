"""Giving each slice of a source to the sweeps, on threads or in forked processes.

A third of a large slice's time is Python's, and nearly all of a small one's. So threads cannot
use more than about three cores for the former, and only one for the latter.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from gputrace.model.groupings import Grouping, keys_of
from gputrace.model.record import record
from gputrace.reports.spec import Search, Sweep
from gputrace.runtime.machine import Machine
from gputrace.runtime.processes import map_in_children
from gputrace.timeline.process import Process
from gputrace.timeline.selection import (
    SMALL_PROCESSES_WORTH_FORKING,
    WORTH_A_THREAD,
    Selection,
)
from gputrace.timeline.slices import Slice
from gputrace.timeline.symptoms import Symptoms, find_symptoms
from gputrace.timeline.tally import Tally

Sweeps = list[tuple[Sweep | Search, Grouping]]

_MOST_USEFUL_THREADS = 3
_LARGE_SLICES_WORTH_FORKING = 8
_MOST_LARGE_SLICES = 8
_MOST_SLICES = 64
"""Of a group, whose tallies are held together."""
_MOST_EVENTS_TOGETHER = 64_000


@record
class Measured:
    """Of one slice or several."""

    tallies: list[list[Tally]]
    """For each sweep."""
    symptoms: list[tuple[int | None, Symptoms]]


@record
class Measuring:
    selection: Selection
    sweeps: Sweeps
    checks_health: bool

    def run(self, machine: Machine) -> Iterator[Measured]:
        """No other thread may be at work."""
        children = self.selection.children
        slices = list(self.selection.slices(self._processes)) if children > 1 else []
        if not _is_worth_forking(slices, children):
            yield from self.selection.sweep(self._measure, self._processes)
            return
        groups = list(_grouped(slices, children))
        slices.clear()  # A slice keeps its arrays for as long as it is referred to.
        pa.default_memory_pool().release_unused()  # Or each child would copy the pages it reuses.
        results = map_in_children(self._measure_group, groups, min(children, len(groups)))
        for done, measured in enumerate(results, 1):
            machine.progress("aggregating", done, len(groups))
            yield measured

    @property
    def _processes(self) -> Iterable[Process]:
        takes_all = any(_takes_every_process(sweep) for sweep, _ in self.sweeps)
        return self.selection.all_processes if takes_all else self.selection.processes

    def _measure(self, *pieces: Slice) -> Measured:
        """A sweep at a time. For many small slices, its code then stays in the CPU's caches."""
        tallies = [tallies_of(sweep, grouping, pieces) for sweep, grouping in self.sweeps]
        return Measured(tallies, symptoms_of(pieces) if self.checks_health else [])

    def _measure_group(self, group: deque[Slice]) -> Measured:
        """Added up and trimmed, since the result is pickled."""
        tallies: list[list[Tally]] = [[] for _ in self.sweeps]
        symptoms = []
        while group:
            measured = self._measure(*filter(self.selection.selects, _take_some(group)))
            symptoms += measured.symptoms
            for so_far, more in zip(tallies, measured.tallies, strict=True):
                so_far += more
        totals = [[Tally.total(each).trimmed()] if each else [] for each in tallies]
        return Measured(totals, symptoms)


def tallies_of(sweep: Sweep | Search, grouping: Grouping, slices: Sequence[Slice]) -> list[Tally]:
    keys = keys_of(grouping)
    chosen = slices if _takes_every_process(sweep) else _with_timeline(slices)
    return [tally for piece in chosen for tally in sweep.measure(piece, keys)]


def symptoms_of(slices: Sequence[Slice]) -> list[tuple[int | None, Symptoms]]:
    """With the id of their process."""
    return [(piece.process.id, find_symptoms(piece)) for piece in _with_timeline(slices)]


def _with_timeline(slices: Sequence[Slice]) -> list[Slice]:
    return [piece for piece in slices if piece.process.has_timeline]


def _is_worth_forking(slices: Sequence[Slice], children: int) -> bool:
    small = sum(piece.process.size < WORTH_A_THREAD for piece in slices)
    if small >= SMALL_PROCESSES_WORTH_FORKING:
        return True
    return children > _MOST_USEFUL_THREADS and len(slices) - small >= _LARGE_SLICES_WORTH_FORKING


def _grouped(slices: Sequence[Slice], children: int) -> Iterator[deque[Slice]]:
    """Neighbours, which read some of the same parts. The last groups are smaller, so that the
    children finish together."""
    group: deque[Slice] = deque()
    for place, piece in enumerate(slices):
        group.append(piece)
        is_large = piece.process.size >= WORTH_A_THREAD
        share = (len(slices) - place) // children
        if len(group) >= min(share, _MOST_LARGE_SLICES if is_large else _MOST_SLICES):
            yield group
            group = deque()
    if group:
        yield group


def _take_some(group: deque[Slice]) -> list[Slice]:
    """The first slice, and as many more as are small together."""
    taken = [group.popleft()]
    events = taken[0].process.size
    while group and events + group[0].process.size <= _MOST_EVENTS_TOGETHER:
        events += group[0].process.size
        taken.append(group.popleft())
    return taken


def _takes_every_process(sweep: Sweep | Search) -> bool:
    return isinstance(sweep, Sweep) and sweep.every_process
