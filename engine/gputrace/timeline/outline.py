"""What a slice must know of the ops outside it. One pass over a process finds it, and it is kept.

An op *reaches* from its launch to its end. A slice needs every op that reaches into it, and on each
device (or stream) the op before it and the op after it, which bound the gaps that cross its edges:

                        |     slice     |
    host          a  b  |    c          |
    GPU    xx       aaaa|aa   cc        |   bbb
           before                           in flight, and after

If the op before has no launch, it also needs the last that has one: a gap that ends in a migration
takes its thread from that op.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, Array, distinct_values, to_arrow, to_numpy
from gputrace.model.group_by import number_rows
from gputrace.model.record import record
from gputrace.model.tables import Kind
from gputrace.runtime.limits import MOST_SMALL_RESULTS
from gputrace.runtime.threads import Workers, lazy
from gputrace.store.derived import find_derived, keep_derived
from gputrace.store.store import Store
from gputrace.timeline.process import LAUNCH_COLUMNS, Process, issue_times, joined
from gputrace.timeline.rows import Rows
from gputrace.timeline.stored import no_rows, unknowns
from gputrace.timeline.window import Window
from gputrace_kernels.arrays import FAR
from gputrace_kernels.neighbours import find_neighbours

_OUTLINE_COLUMNS = (
    "id",
    "start",
    "end",
    "name_id",
    "base_name_id",
    "mangled_name_id",
    "device",
    "stream",
    "kind",
    "direction",
    "bytes",
    "migration_cause",
    *LAUNCH_COLUMNS,
)
"""An op outside a slice counts in no figure of it, so its other columns may be unknown."""


@record
class Bounds:
    """What is known of all ops before any slice is swept, summed over devices."""

    span_ns: int
    least_busy_ns: int
    kernel_ns: int
    """The summed durations."""


class Outline:
    """For each run of ops: their reach and totals, and the first and last op of each lane."""

    def __init__(
        self, runs: int, ops_of_run: Callable[[int], Rows], lane: Sequence[str], table: pa.Table
    ) -> None:
        self._ops_of_run = ops_of_run
        self._lane = lane
        columns = {name: to_numpy(table[name]) for name in table.column_names}
        self._ends = Rows(len(table), partial(_column_or_unknown, columns, len(table)))
        self.reach_starts = np.full(runs, FAR)
        self.reach_starts[columns["run"]] = columns["reach_start"]
        self.reach_ends = np.full(runs, -FAR)
        self.reach_ends[columns["run"]] = columns["reach_end"]

    @classmethod
    def of(cls, store: Store, process: Process, lane: Sequence[str], workers: Workers) -> "Outline":
        """`lane` names the columns of the finest lanes in which gaps will be sought."""
        key = ("outline", process.id, tuple(lane))
        runs = len(process.runs["ops"])
        table = find_derived(store, key)
        if table is None:
            table = _outline_of_runs(process.ops_of_run, lane, range(runs), workers)
            keep_derived(store, key, table)
        return cls(runs, process.ops_of_run, lane, table)

    def narrowed(
        self, pick: Callable[[Rows], Rows], start: int, end: int, workers: Workers
    ) -> "Outline":
        """Of the ops that `pick` gives, which all reach into a stretch of time."""

        def ops_of_run(number: int) -> Rows:
            return pick(self._ops_of_run(number))

        numbers = np.flatnonzero(self.reaching(start, end)).tolist()
        table = _outline_of_runs(ops_of_run, self._lane, numbers, workers)
        return Outline(len(self.reach_starts), ops_of_run, self._lane, table)

    @property
    def devices(self) -> Array:
        return distinct_values(self._ends["device"])

    @lazy
    def bounds(self) -> Bounds:
        lasting = self._ends.where(self._ends["start"] < self._ends["end"])
        spans = [int(ops["end"].max() - ops["start"].min()) for ops in lasting.split("device")]
        _, firsts = number_rows([self._ends["run"]], len(self._ends))
        return Bounds(
            span_ns=sum(spans),
            least_busy_ns=sum(self._ends["busy_of_run"][firsts].tolist()),
            kernel_ns=sum(self._ends["kernels_of_run"][firsts].tolist()),
        )

    def reaching(self, start: int, end: int) -> Array:
        """Whether each run reaches into a stretch of time."""
        reaching: Array = (self.reach_starts < end) & (self.reach_ends > start)
        return reaching

    def ops_for(self, start: int, end: int) -> Rows:
        """In order: the ops that reach into a slice, its neighbours, and each lane's first and
        last op."""
        return joined("ops", self._pieces(start, end))

    def near(self, ops: Rows, start: int, end: int) -> Array:
        """Whether each op reaches into a slice, or is one of its neighbours."""
        reach_starts, reach_ends = _reaches(ops)
        reaching: Array = (reach_starts < end) & (reach_ends > start)
        return reaching | _neighbours(ops, self._lane, start, end)

    def _pieces(self, start: int, end: int) -> Iterator[Rows]:
        is_end = _first_and_last(self._ends, self._lane)
        is_end |= _neighbours(self._ends, self._lane, start, end)
        chosen = np.flatnonzero(is_end)
        runs = self._ends["run"][chosen]
        given = 0
        for number in np.flatnonzero(self.reaching(start, end)).tolist():
            first, stop = runs.searchsorted([number, number + 1])
            if given < first:
                yield self._ends.take(chosen[given:first])
            given = stop
            ops = self._ops_of_run(number)
            if start <= self.reach_starts[number] and self.reach_ends[number] <= end:
                yield ops
                continue
            needed = self.near(ops, start, end)
            needed[self._ends["row"][chosen[first:stop]]] = True
            yield from ops.pieces_where(needed)
        if given < len(chosen):
            yield self._ends.take(chosen[given:])


_NO_OPS = pa.schema(dict.fromkeys(("run", "reach_start", "reach_end"), pa.int64())).empty_table()


def _outline_of_runs(
    ops_of_run: Callable[[int], Rows], lane: Sequence[str], numbers: Sequence[int], workers: Workers
) -> pa.Table:
    tables = workers.map(lambda number: _outline_of_run(ops_of_run(number), lane, number), numbers)
    outline = next(tables, _NO_OPS)
    while few := list(islice(tables, MOST_SMALL_RESULTS)):
        outline = pa.concat_tables([outline, *few]).combine_chunks()
    return outline


def _outline_of_run(ops: Rows, lane: Sequence[str], number: int) -> pa.Table:
    rows = np.flatnonzero(_first_and_last(ops, lane))
    reach_starts, reach_ends = _reaches(ops)
    columns = {name: ops[name][rows] for name in _OUTLINE_COLUMNS}
    columns["row"] = rows
    columns["run"] = np.full(len(rows), number)
    columns["reach_start"] = np.full(len(rows), reach_starts.min(initial=FAR))
    columns["reach_end"] = np.full(len(rows), reach_ends.max(initial=-FAR))
    columns["busy_of_run"] = np.full(len(rows), _busy_until_last_start(ops))
    kernel_times = (ops["end"] - ops["start"]) * (ops["kind"] == Kind.KERNEL)
    columns["kernels_of_run"] = np.full(len(rows), kernel_times.sum())
    return pa.table({name: to_arrow(values) for name, values in columns.items()})


def _busy_until_last_start(ops: Rows) -> int:
    """No later run has begun by then, so no time is counted twice."""
    last_start = ops["start"].max(initial=-FAR)
    return sum(
        Window.union(own["start"], np.minimum(own["end"], last_start)).length
        for own in ops.split("device")
    )


def _reaches(ops: Rows) -> tuple[Array, Array]:
    """Where clocks disagree, an op may even end before its launch."""
    launches = issue_times(ops)
    ends = np.maximum(ops["end"], np.maximum(launches, ops["start"]) + 1)
    return np.minimum(launches, ops["start"]), ends


def _first_and_last(ops: Rows, lane: Sequence[str]) -> Array:
    chosen = _neighbours(ops, lane, FAR, -FAR)
    _, firsts = number_rows([ops[name] for name in lane], len(ops))
    chosen[firsts] = True  # A lane may have only empty ops.
    return chosen


def _neighbours(ops: Rows, lane: Sequence[str], start: int, end: int) -> Array:
    before, after = _before_and_after(ops, lane, start, end)
    chosen = np.zeros(len(ops), np.bool_)
    chosen[before] = True
    chosen[after] = True
    if (ops["launch_start"][before] == NULL).any():
        launched = ops.shallow_copy()  # The others become empty, and so take no part.
        launched["end"] = np.where(ops["launch_start"] == NULL, ops["start"], ops["end"])
        launched_before, _ = _before_and_after(launched, lane, start, end)
        chosen[launched_before] = True
    return chosen


def _before_and_after(ops: Rows, lane: Sequence[str], start: int, end: int) -> tuple[Array, Array]:
    lanes, firsts = number_rows([ops[name] for name in lane], len(ops))
    before, after = np.full((2, len(firsts)), -1, np.int32)
    find_neighbours(ops["start"], ops["end"], ops["launch_start"], lanes, start, end, before, after)
    return before[before >= 0], after[after >= 0]


def _column_or_unknown(columns: dict[str, Array], length: int, name: str) -> Array:
    if name in columns:
        return columns[name]
    return unknowns(no_rows("ops")[name].dtype, length)
