"""One source, narrowed by the options, and the way to sweep it."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from gputrace.errors import UsageError
from gputrace.model.arrays import Array, distinct_values
from gputrace.model.groupings import Grouping
from gputrace.model.options import ReportOptions
from gputrace.runtime.machine import Machine
from gputrace.runtime.processes import map_groups_in_children, most_children
from gputrace.runtime.sql import Sql
from gputrace.runtime.threads import Workers
from gputrace.store.store import Store
from gputrace.store.views import relations_for_many_queries
from gputrace.timeline import cuts
from gputrace.timeline.faults import Faults
from gputrace.timeline.gaps import CAUSES
from gputrace.timeline.instances import Instances, find_region, no_instances
from gputrace.timeline.outline import Bounds, Outline
from gputrace.timeline.ownership import Ownership
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.scope import Owners, Scope
from gputrace.timeline.slices import Slice, lane_columns
from gputrace.timeline.source import processes_of
from gputrace.timeline.window import ALL_TIME, Window
from gputrace_kernels.arrays import FAR

Result = TypeVar("Result")

WORTH_A_THREAD = 20_000
"""A process with fewer events is swept in the caller's thread."""

SMALL_PROCESSES_WORTH_FORKING = 64


class Selection:
    """Threads may share it only for different processes, each of which has its `scope_of`."""

    def __init__(
        self,
        store: Store,
        options: ReportOptions,
        machine: Machine,
        workers: Workers,
        faults: Mapping[int | None, Faults],
        *,
        is_only_source: bool = False,
    ) -> None:
        """`options.by` holds every grouping that will be asked for."""
        self.store = store
        self.options = options
        self.is_only_source = is_only_source
        self.all_processes = processes_of(store, machine.resources, faults)
        self.processes = [process for process in self.all_processes if process.has_timeline]
        self._machine = machine
        self._workers = workers
        self._lane = lane_columns(options.keys)
        self._outlines: dict[Process | Owners, Outline] = {}
        self._scopes: dict[Process, Scope] = {}
        self._regions: dict[str, Instances] = {}
        self._work_within: dict[Process, Counter[str]] = {}
        self._relations = cache(partial(relations_for_many_queries, store, machine.database))
        self._answers: dict[object, pa.Table] = {}

    @property
    def processes_with_ops(self) -> list[Process]:
        return [process for process in self.processes if process.runs["ops"]]

    def grouped_by(self, by: Grouping) -> Self:
        return self._with(self.options.grouped_by(by))

    def over_all_time(self) -> Self:
        return self._with(self.options.over_all_time())

    def sweep(
        self, measure: Callable[[Slice], Result], processes: Iterable[Process] | None = None
    ) -> Iterator[Result]:
        """`measure` of each slice, in order. With `device`, only of the processes that use it."""
        chosen = self.processes if processes is None else processes
        return self._measured(measure, self.slices(chosen))

    def slices(self, processes: Iterable[Process]) -> Iterator[Slice]:
        """Each reads its events when it is first asked for them."""
        for process in processes:
            yield from self._slices(process, self.scope_of(process))

    def selects(self, piece: Slice) -> bool:
        """False for a slice of a process that does not use `device`."""
        return self.options.device is None or bool(piece.ops)

    def sweep_by_process(
        self, measure: Callable[[Slice], Result], processes: Iterable[Process]
    ) -> Iterator[tuple[Process, list[Result]]]:
        results = self.sweep(lambda piece: (piece.process, measure(piece)), processes)
        for process, own in groupby(results, key=lambda result: result[0]):
            yield process, [measured for _, measured in own]

    def workers_for(self, process: Process) -> Workers:
        """The threads that sweeps use, or only the caller's for a small process."""
        return Workers(1) if process.size < WORTH_A_THREAD else self._workers

    @property
    def children(self) -> int:
        """How many forked processes may share the work. Several sources share the cores already,
        and have threads at work that must not fork."""
        return most_children(self._machine.resources) if self.is_only_source else 1

    def for_processes(
        self,
        function: Callable[[Sequence[Process]], Iterable[Result]],
        processes: Sequence[Process],
    ) -> Iterator[Result]:
        """`function` of the processes. Many small ones are given to it in groups, in children."""
        count = len(processes)
        are_small = all(process.size < WORTH_A_THREAD for process in processes)
        if self.children < 2 or not are_small or count < SMALL_PROCESSES_WORTH_FORKING:
            yield from function(processes)
            return
        for process in processes:
            self.scope_of(process)  # It may need the threads, which a child does not have.
        yield from map_groups_in_children(function, processes, self.children)

    def runs_reaching(self, process: Process, hull: Window) -> Sequence[int]:
        """The numbers of the runs whose ops may reach into one interval, from their launch on."""
        if hull.is_everything or cuts.is_one_slice(process):
            return range(len(process.runs["ops"]))
        reaching = self._outline(process).reaching(hull.starts[0], hull.ends[0])
        return list(np.flatnonzero(reaching).tolist())

    def devices_of(self, process: Process) -> Array:
        """Those with ops, whatever is selected."""
        if cuts.is_one_slice(process):
            return process.once("devices", _devices_of_small_process)
        return self._outline(process).devices

    def bounds(self) -> Bounds | None:
        """None if some events are left out, or a process is too small to have an outline."""
        processes = self.processes_with_ops
        if self.options.narrowed or any(map(cuts.is_one_slice, processes)):
            return None
        parts = [self._outline(process).bounds for process in processes]
        return Bounds(
            span_ns=sum(part.span_ns for part in parts),
            least_busy_ns=sum(part.least_busy_ns for part in parts),
            kernel_ns=sum(part.kernel_ns for part in parts),
        )

    @property
    def threads(self) -> int:
        return self._workers.threads

    @property
    def memory_for_events(self) -> int:
        return self._machine.resources.event_memory

    @property
    def scratch(self) -> Path:
        return self._machine.scratch

    def scope_of(self, process: Process) -> Scope:
        if not self.options.windowed:
            return Scope()
        if process not in self._scopes:
            self._scopes[process] = self._find_scope(process)
        return self._scopes[process]

    def find_region(self, name: str) -> Instances:
        """As `within` and `owned_by` take it."""
        if name not in self._regions:
            self._regions[name] = find_region(self.processes, name, self.options)
        return self._regions[name]

    def work_within(self) -> Counter[str]:
        """The `busy_ns` in the extents of `within`, and the `own_ns` of it that they own."""
        for process in self.processes:
            self.scope_of(process)
        return sum(self._work_within.values(), Counter())

    def time_around_ops(self) -> Counter[str]:
        """The `window_ns` of processes with ops, and the `outside_ns` of it that lies before the
        first selected op or after the last."""
        totals: Counter[str] = Counter()
        for process in self.processes:
            scope = self.scope_of(process)
            ops = next(self._slices(process, scope)).ops  # Any slice has the first and the last.
            if ops:
                spanned = scope.window.cut(ops["start"].min(), ops["end"].max())
                totals["window_ns"] += scope.window.length
                totals["outside_ns"] += scope.window.length - spanned.length
        return totals

    def batches(self, sql: Sql, /, **values: Any) -> Iterator[pa.Table]:
        """Run SQL over the store's views."""
        self.store.check_not_replaced()
        database = self._machine.database
        yield from database.batches(sql, self._relations(), self.options.parameters | values)
        self.store.check_not_replaced()

    def query(self, sql: Sql, /, **values: Any) -> pa.Table:
        """Like `batches`, as one table."""
        return pa.concat_tables(self.batches(sql, **values))

    def shared_query(self, sql: Sql, /, **values: Any) -> pa.Table:
        """Like `query`, for a small result that several reports need. It is kept by the SQL and
        its parameters, so any relation among `values` must be the same each time."""
        given = self.options.parameters | values
        key = sql.text, *(given[name] for name in sql.parameters)
        if key not in self._answers:
            self._answers[key] = self.query(sql, **values)
        return self._answers[key]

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
            return [measure(piece)] if self.selects(piece) else []

        def is_small(piece: Slice) -> bool:
            return piece.process.size < WORTH_A_THREAD

        for results in self._workers.map(if_selected, slices, is_small):
            yield from results

    def _slices(self, process: Process, scope: Scope) -> Iterator[Slice]:
        """There is at least one, so that every lane gets its row."""
        new_slice = partial(Slice, process, self.options, self.store.manifest.zero_ns, scope)
        if cuts.is_one_slice(process):
            yield new_slice()
            return
        whole = self._outline(process)
        outline = whole if scope.owners is None else self._owned_outline(process, scope.owners)
        if not scope.counting:
            yield new_slice(-FAR, -FAR, outline)
            return
        first, last = int(scope.counting.starts[0]), int(scope.counting.ends[-1])
        times = cuts.find_cuts(process, whole, self._machine.resources)
        edges = np.array([first, *(time for time in times if first < time < last), last])
        numbers = np.flatnonzero(scope.counting.overlap(edges[:-1], edges[1:]))
        for done, number in enumerate(numbers):
            self._machine.progress("aggregating", done, len(numbers))
            yield new_slice(int(edges[number]), int(edges[number + 1]), outline)

    def _outline(self, process: Process) -> Outline:
        if process not in self._outlines:
            self._outlines[process] = Outline.of(self.store, process, self._lane, self._workers)
        return self._outlines[process]

    def _owned_outline(self, process: Process, owners: Owners) -> Outline:
        if owners not in self._outlines:
            whole = self._outline(process)
            self._outlines[owners] = whole.narrowed(owners.ops, *owners.hull, self._workers)
        return self._outlines[owners]

    def _find_scope(self, process: Process) -> Scope:
        options = self.options
        start = self._on_own_clock(options.start, -FAR)
        window = Window.between(start, self._on_own_clock(options.end, FAR))
        if options.within is not None:
            instances = self._instances(process, options.within)
            found = self._sweep_reach(process, instances, window, _extents)
            window = Window.joining([extents for extents, _ in found]).inside(window)
            self._work_within[process] = sum((work for _, work in found), Counter())
        if options.owned_by is None:
            return Scope(window, window)
        instances = self._instances(process, options.owned_by)
        stretches = Window.joining(self._sweep_reach(process, instances, window, _stretches))
        counting = self._reach(process, instances).inside(window)
        owners = Owners(process, instances, options.attribute)
        return Scope(stretches.inside(window), counting, owners)

    def _on_own_clock(self, time: int | None, default: int) -> int:
        return default if time is None else max(-FAR, min(FAR, self.store.manifest.zero_ns + time))

    def _instances(self, process: Process, name: str) -> Rows:
        return self.find_region(name).get(process) or no_instances()

    def _sweep_reach(
        self,
        process: Process,
        instances: Rows,
        window: Window,
        measure: Callable[[Slice, Rows], Result],
    ) -> list[Result]:
        """`measure` of the slices that `instances` bear on, with those that bear on each."""
        if not instances:
            return []
        reach = self._reach(process, instances).inside(window)
        slices = self._slices(process, Scope(reach, reach))
        return list(self._measured(lambda piece: measure(piece, piece.among(instances)), slices))

    def _reach(self, process: Process, instances: Rows) -> Window:
        """A stretch of time that holds their extents, and their stretches."""
        if not instances:
            return Window.between(0, 0)
        if cuts.is_one_slice(process):
            return ALL_TIME
        outline = self._outline(process)
        start, end = instances["start"].min(), instances["end"].max()
        may_own = outline.reaching(start, end)
        start = outline.reach_starts[may_own].min(initial=start)
        return Window.between(start, outline.reach_ends[may_own].max(initial=end + 1))


def _devices_of_small_process(process: Process) -> Array:
    return distinct_values(np.concatenate([ops["device"] for ops in process.scan("ops")]))


def _extents(piece: Slice, instances: Rows) -> tuple[Window, Counter[str]]:
    ownership = Ownership(piece, instances)
    sums = ownership.measure(np.zeros(len(instances), np.int32), 1)
    idle = sum(int(sums[cause][0]) for cause in CAUSES)
    own = int(sums["kernel_ns"][0] + sums["data_ns"][0])
    return ownership.extents(), Counter(own_ns=own, busy_ns=int(sums["region_ns"][0]) - idle)


def _stretches(piece: Slice, instances: Rows) -> Window:
    return Ownership(piece, instances).stretches()
