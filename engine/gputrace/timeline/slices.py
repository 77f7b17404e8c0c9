"""A stretch of one process's time, with every event that bears on it.

A slice is swept like any window: unions are clipped to it, and statistics take the events that
start in it. So the figures of slices add up, and slices can be swept in any order.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar, cast

import numpy as np

from gputrace.model.arrays import NULL, Array, order_by
from gputrace.model.groupings import STREAM, Keys
from gputrace.model.options import ReportOptions
from gputrace.runtime.threads import lazy
from gputrace.timeline.autograd import from_autograd
from gputrace.timeline.names import Names
from gputrace.timeline.op_labels import classes_of, styled_names
from gputrace.timeline.outline import Outline
from gputrace.timeline.process import Process, issue_times, joined
from gputrace.timeline.rows import Rows
from gputrace.timeline.scope import Scope
from gputrace.timeline.texts import Texts
from gputrace.timeline.window import ALL_TIME, Window
from gputrace_kernels import intervals
from gputrace_kernels.arrays import FAR
from gputrace_kernels.launches import complete

Value = TypeVar("Value")


def lane_columns(keys: Keys) -> tuple[str, ...]:
    """A lane is what is swept as one: a device, or under `--by stream` a stream."""
    return ("device", "stream") if STREAM in keys else ("device",)


@dataclass(eq=False)
class Slice:
    process: Process
    options: ReportOptions
    zero_ns: int
    scope: Scope
    """All that the options select in the process, in this slice and others."""
    start: int = -FAR
    end: int = FAR
    outline: Outline | None = None
    """None if the slice is the whole process."""
    _shared: dict[object, object] = field(default_factory=dict)

    def once(self, key: object, compute: Callable[[], Value]) -> Value:
        """Something that several sweeps need. It must not refer to the slice, or the two would stay
        in memory until the garbage collector ran."""
        if key not in self._shared:
            self._shared[key] = compute()
        return cast(Value, self._shared[key])

    def between(self, start: int, end: int) -> "Slice":
        """The same selection, with other edges."""
        return replace(self, start=start, end=end, _shared={})

    def on_all_devices(self) -> "Slice":
        """With those that `device` leaves out."""
        if self.options.device is None:
            return self
        return replace(self, options=replace(self.options, device=None), _shared={})

    @property
    def names(self) -> Names:
        return self.process.names

    @property
    def window(self) -> Window:
        return self.scope.window

    def clock(self, times: Array) -> Array:
        """The window's clock, which here stands still outside the slice."""
        return self.stopped_outside(self.window.clock(times))

    def stopped_outside(self, clocked: Array) -> Array:
        """Times on the window's clock, on the slice's."""
        if self.outline is None:
            return clocked
        stopped: Array = clocked.clip(*self.edges)
        return stopped

    def holds(self, times: Array) -> Array:
        """Whether events that start at these times count in the slice's statistics."""
        if self.outline is None:
            return self.scope.counting.holds(times)
        inside: Array = (self.start <= times) & (times < self.end)
        if not self.scope.counting.is_everything:
            inside &= self.scope.counting.holds(times)
        return inside

    @lazy
    def own_time(self) -> Window:
        """The part of the window that lies in the slice."""
        return self.window.cut(self.start, self.end)

    @lazy
    def edges(self) -> Array:
        """The slice's start and end, on the window's clock."""
        return self.window.clock(np.array([self.start, self.end]))

    @lazy
    def ops(self) -> Rows:
        """By start, with their launches and their `place` here. Some lie outside the slice."""
        if self.outline is None:
            numbers = range(len(self.process.runs["ops"]))
            ops = joined("ops", [self.process.ops_of_run(number) for number in numbers])
            ops = self.scope.owners.ops(ops) if self.scope.owners else ops
        else:
            ops = self.outline.ops_for(self.start, self.end)
        if self.options.device is not None:
            ops = ops.where(ops["device"] == self.options.device)
        placed = ops.shallow_copy()
        placed["place"] = np.arange(len(ops))
        return placed

    @lazy
    def counted(self) -> Array:
        """Whether each op starts in the slice."""
        return self.holds(self.ops["start"])

    @lazy
    def op_clocks(self) -> tuple[Array, Array]:
        """The ops' starts and ends, on the slice's clock."""
        return self.clock(self.ops["start"]), self.clock(self.ops["end"])

    @lazy
    def busy_time(self) -> Window:
        """The part of `own_time` in which any op ran."""
        return Window.of_events(self.ops).inside(self.own_time)

    @lazy
    def issued(self) -> Rows:
        """The ops in the order in which they were asked for, which they were at `issue`."""
        order = order_by(self._issues)
        ops = self.ops.take(order)
        ops["issue"] = self._issues.take(order)
        return ops

    @lazy
    def launches(self) -> Rows:
        """By `start`, with `thread` and `op` (its place), for each op that has a launch."""
        ops = self.issued.where(self.issued["launch_start"] != NULL)
        return Rows.of(start=ops["issue"], thread=ops["launch_thread"], op=ops["place"])

    @lazy
    def from_autograd(self) -> Array:
        """Whether each of the `launches` is made for another thread."""
        return from_autograd(self.process, self.launches, self.all_ranges)

    @lazy
    def shares_regions(self) -> Array:
        """Whether the regions of other threads count for each op."""
        shares = np.full(len(self.ops), self.options.attribute == "process")
        if self.options.attribute == "auto":
            shares[self.launches["op"]] = self.from_autograd
        return shares

    def done(self, times: Array) -> Array:
        """The completion clock: when all that was asked for before each time had run. It is right
        once it is stopped outside the slice."""
        done = np.empty(len(times), np.int64)
        complete(self.issued["issue"], self._issued_reaches, times, done)
        return done

    @lazy
    def devices(self) -> list[Rows]:
        return list(self.ops.split("device"))

    def lanes(self, keys: Keys) -> list[Rows]:
        return list(self.ops.split(*lane_columns(keys))) if STREAM in keys else self.devices

    @lazy
    def calls(self) -> Rows:
        """By start: those in the slice, and those open where a gap that reaches into it begins."""
        needed = self._around(np.minimum(self.ops["end"], self.start))
        calls = self.process.events_in("calls", needed)
        return self.scope.owners.calls(calls) if self.scope.owners else calls

    def host_calls(self, table: str) -> Rows:
        """The `os_calls` or `mpi_calls` that have an instant in the slice, by start."""
        calls = self.process.events_in(table, Window.between(self.start, self.end))
        return self.scope.owners.calls(calls) if self.scope.owners else calls

    @lazy
    def regions(self) -> Rows:
        """By start: those in the slice, and those open when any of its ops was asked for."""
        return self._selected(self.all_ranges("regions"))

    @lazy
    def operators(self) -> Rows:
        """Chosen like `regions`."""
        return self._selected(self.all_ranges("operators"))

    def ranges(self, table: str) -> Rows:
        return self.regions if table == "regions" else self.operators

    def among(self, instances: Rows) -> Rows:
        """Chosen like `regions`, from the instances of `gputrace.timeline.instances`."""
        needed = self._around_issues
        if not needed:
            return instances.take(np.empty(0, np.int64))
        first = instances["reach"].searchsorted(needed.starts[0])
        stop = instances["start"].searchsorted(needed.ends[-1])
        near = instances.take(np.arange(first, stop))
        return self._selected(near.where(needed.touches(near["start"], near["end"])))

    @lazy
    def op_names(self) -> Texts:
        """In the style that the options ask for."""
        return styled_names(self.ops, self.names, self.options)

    @lazy
    def classes(self) -> Array:
        return classes_of(self.ops, self.names, self.options)

    @lazy
    def shares(self) -> tuple[Array, Array]:
        """Each op's even share of the time that it ran: nanoseconds, and `SHARE_PARTS` of one."""
        starts, ends = self.op_clocks
        shares = np.empty((2, len(starts)), np.int64)
        for ops in self.devices:
            places = ops["place"]
            found = np.empty((2, len(ops)), np.int64)
            heap = np.empty(len(ops), np.int32)
            intervals.share_evenly(starts.take(places), ends.take(places), heap, *found)
            for of_all, of_device in zip(shares, found, strict=True):
                of_all.put(places, of_device)
        return shares[0], shares[1]

    def span(self, ops: Rows) -> int:
        """The part of the slice from a lane's first op to its last."""
        lasting = ops.where(ops["start"] < ops["end"])
        if not lasting:
            return 0
        first, last = self.clock(np.array([lasting["start"][0], lasting["end"].max()]))
        return int(last - first)

    @lazy
    def _issues(self) -> Array:
        return issue_times(self.ops)

    @lazy
    def _is_near(self) -> Array:
        assert self.outline is not None
        return self.outline.near(self.ops, self.start, self.end)

    @lazy
    def _issued_reaches(self) -> Array:
        ops = self.issued
        return np.maximum.accumulate(np.where(ops["start"] < ops["end"], ops["end"], -FAR))

    def _selected(self, ranges: Rows) -> Rows:
        return self.scope.owners.ranges(ranges) if self.scope.owners else ranges

    def all_ranges(self, table: str) -> Rows:
        """Like `ranges`, but with those that `owned_by` leaves out."""
        return self.once(table, partial(self.process.events_in, table, self._around_issues))

    @lazy
    def _around_issues(self) -> Window:
        return self._around(self._issues)

    def _around(self, moments: Array) -> Window:
        """The slice, and a moment for each op that bears on it."""
        if self.outline is None:
            return ALL_TIME
        outside = moments[self._is_near & ((moments < self.start) | (moments >= self.end))]
        # A range that ends just as the slice starts can still hold an empty one that lies in it.
        starts = np.append(outside, max(-FAR, self.start - 1))
        return Window.union(starts, np.append(outside + 1, self.end))
