"""One source, narrowed by the options, and the way to sweep it."""

import copy
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from gputrace.errors import UsageError
from gputrace.model.groupings import Grouping
from gputrace.model.options import ReportOptions
from gputrace.runtime.machine import Machine
from gputrace.runtime.sql import Sql
from gputrace.runtime.threads import Workers
from gputrace.store.store import Store
from gputrace.store.views import relations
from gputrace.timeline import cuts
from gputrace.timeline.instances import instances_indexed, places_among
from gputrace.timeline.outline import Outline
from gputrace.timeline.ownership import Ownership
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice, lane_columns
from gputrace.timeline.source import processes_of
from gputrace.timeline.window import ALL_TIME, Window
from gputrace_kernels.arrays import FAR

Result = TypeVar("Result")

WORTH_A_THREAD = 20_000
"""Events."""


class Selection:
    """Use it from one thread."""

    def __init__(
        self, store: Store, options: ReportOptions, machine: Machine, workers: Workers
    ) -> None:
        """`options.by` holds every grouping that will be asked for."""
        self.store = store
        self.options = options
        self.processes = processes_of(store, machine.resources)
        self.processes_within: set[int | None] = set()
        """Those that have the region of `within`, as far as they have been swept."""
        self._machine = machine
        self._workers = workers
        self._lane = lane_columns(options.keys)
        self._outlines: dict[Process, Outline] = {}
        self._windows: dict[Process, Window] = {}

    def grouped_by(self, by: Grouping) -> Self:
        return self._with(self.options.grouped_by(by))

    def over_all_time(self) -> Self:
        return self._with(self.options.over_all_time())

    def sweep(
        self, measure: Callable[[Slice], Result], processes: Iterable[Process] | None = None
    ) -> Iterator[Result]:
        """`measure` of each slice, in order. With `device`, only of the processes that use it."""
        chosen = self.processes if processes is None else processes
        slices = (piece for p in chosen for piece in self._slices(p, self._window(p)))
        return self._measured(measure, slices)

    def sweep_by_process(
        self, measure: Callable[[Slice], Result], processes: Iterable[Process]
    ) -> Iterator[tuple[Process, list[Result]]]:
        results = self.sweep(lambda piece: (piece.process, measure(piece)), processes)
        for process, own in groupby(results, key=lambda result: result[0]):
            yield process, [measured for _, measured in own]

    def query(self, sql: Sql, /, **values: Any) -> pa.Table:
        """Run SQL over the store's views."""
        self.store.check_not_replaced()
        database = self._machine.database
        views = relations([self.store], database)
        rows = database.query(sql, views, self.options.parameters | values)
        self.store.check_not_replaced()
        return rows

    def totals(self, table: str) -> pa.Table:
        """The rows of a log with no timestamps, which no window or device can narrow."""
        rows = self.store.read(table)
        if len(rows) and self.options.narrowed:
            path = self.store.manifest.path
            raise UsageError(f"{path} holds only totals, so no window or device can be picked")
        return rows

    def _with(self, options: ReportOptions) -> Self:
        other = copy.copy(self)
        other.options = options
        return other

    def _measured(
        self, measure: Callable[[Slice], Result], slices: Iterable[Slice]
    ) -> Iterator[Result]:
        def if_selected(piece: Slice) -> list[Result]:
            return [measure(piece)] if self.options.device is None or piece.ops else []

        def is_small(piece: Slice) -> bool:
            return piece.process.size < WORTH_A_THREAD

        for results in self._workers.map(if_selected, slices, is_small):
            yield from results

    def _slices(self, process: Process, window: Window) -> Iterator[Slice]:
        """There is at least one, so that every lane gets its row."""
        new_slice = partial(Slice, process, self.options, self.store.manifest.zero_ns, window)
        if cuts.is_one_slice(process):
            yield new_slice()
            return
        outline = self._outline(process)
        if not window:
            yield new_slice(-FAR, -FAR, outline)
            return
        first, last = int(window.starts[0]), int(window.ends[-1])
        times = cuts.find_cuts(process, outline, self._machine.resources.sweep_memory)
        edges = np.array([first, *(time for time in times if first < time < last), last])
        numbers = np.flatnonzero(window.overlap(edges[:-1], edges[1:]))
        for done, number in enumerate(numbers):
            self._machine.progress("aggregating", done, len(numbers))
            yield new_slice(int(edges[number]), int(edges[number + 1]), outline)

    def _outline(self, process: Process) -> Outline:
        if process not in self._outlines:
            self._outlines[process] = Outline.of(self.store, process, self._lane, self._workers)
        return self._outlines[process]

    def _window(self, process: Process) -> Window:
        options = self.options
        if not options.windowed:
            return ALL_TIME
        if process not in self._windows:
            window = ALL_TIME if options.within is None else self._extents(process, options.within)
            start = self._on_own_clock(options.start, -FAR)
            self._windows[process] = window.cut(start, self._on_own_clock(options.end, FAR))
        return self._windows[process]

    def _on_own_clock(self, time: int | None, default: int) -> int:
        return default if time is None else max(-FAR, min(FAR, self.store.manifest.zero_ns + time))

    def _extents(self, process: Process, within: str) -> Window:
        """The union of the extents of the regions named."""
        instances = instances_indexed(process, within, self.options)
        windows = [Window.between(0, 0)]
        if instances:
            slices = self._slices(process, self._reach(process, instances))
            windows += self._measured(partial(_extents_in_slice, instances), slices)
        if len(windows) > 1:
            self.processes_within.add(process.id)
        starts = np.concatenate([window.starts for window in windows])
        return Window.union(starts, np.concatenate([window.ends for window in windows]))

    def _reach(self, process: Process, instances: Rows) -> Window:
        """A stretch of time that holds their extents."""
        if cuts.is_one_slice(process):
            return ALL_TIME
        outline = self._outline(process)
        start, end = instances["start"].min(), instances["end"].max()
        may_own = (outline.reach_starts < end) & (outline.reach_ends > start)
        start = outline.reach_starts[may_own].min(initial=start)
        return Window.between(start, outline.reach_ends[may_own].max(initial=end))


def _extents_in_slice(instances: Rows, piece: Slice) -> Window:
    named = piece.regions.where(places_among(instances, piece.regions) >= 0)
    return Ownership(piece, named).extents()
