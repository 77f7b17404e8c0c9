"""A set of intervals, used as a clock that runs only inside them.

On that clock, whatever lies outside has no length. So any sweep is clipped to a window just by
giving it the window's times.
"""

from collections.abc import Sequence

import numpy as np

from gputrace.model.arrays import Array, is_ascending, order_by
from gputrace.runtime.threads import lazy
from gputrace.timeline.rows import Rows
from gputrace_kernels import intervals
from gputrace_kernels.arrays import FAR


class Window:
    def __init__(self, starts: Array, ends: Array) -> None:
        """Of intervals that are sorted, apart and not empty."""
        self.starts = starts
        self.ends = ends
        self.is_everything = len(starts) == 1 and starts[0] == -FAR and ends[0] == FAR

    @lazy
    def _sums(self) -> Array:
        """Its length before each interval, and in all."""
        sums = np.zeros(len(self.starts) + 1, np.int64)
        np.add.accumulate(self.ends - self.starts, out=sums[1:])
        return sums

    @property
    def length(self) -> int:
        return int(self._sums[-1])

    def __bool__(self) -> bool:
        return len(self.starts) > 0

    @classmethod
    def between(cls, start: int, end: int) -> "Window":
        count = 1 if start < end else 0
        return cls(np.full(count, start, np.int64), np.full(count, end, np.int64))

    @classmethod
    def union(cls, starts: Array, ends: Array) -> "Window":
        """Of any intervals."""
        if not len(starts):
            return NO_TIME
        if not is_ascending(starts):
            order = order_by(starts)
            starts, ends = starts.take(order), ends.take(order)
        starts, ends = np.ascontiguousarray(starts), np.ascontiguousarray(ends)
        joined_starts, joined_ends = np.empty_like(starts), np.empty_like(ends)
        count = intervals.union(starts, ends, joined_starts, joined_ends)
        return cls(joined_starts[:count], joined_ends[:count])

    @classmethod
    def of_events(cls, events: Rows) -> "Window":
        """They have a `start` and an `end`."""
        return cls.union(events["start"], events["end"])

    @classmethod
    def of_instants(cls, times: Array) -> "Window":
        return cls.union(times, times + 1)

    @classmethod
    def joining(cls, windows: Sequence["Window"]) -> "Window":
        starts = np.concatenate([np.empty(0, np.int64), *(each.starts for each in windows)])
        ends = np.concatenate([np.empty(0, np.int64), *(each.ends for each in windows)])
        return cls.union(starts, ends)

    def inside(self, other: "Window") -> "Window":
        if other.is_everything or not self:
            return self
        starts, ends = np.empty((2, len(self.starts) + len(other.starts)), np.int64)
        count = intervals.intersect(self.starts, self.ends, other.starts, other.ends, starts, ends)
        return Window(starts[:count], ends[:count])

    def outside(self, other: "Window") -> "Window":
        """`other` has a start and an end."""
        return self.inside(Window(np.append(-FAR, other.ends), np.append(other.starts, FAR)))

    def cut(self, start: int, end: int) -> "Window":
        """The part between two times."""
        starts = np.maximum(self.starts, start)
        ends = np.minimum(self.ends, end)
        return Window(starts[starts < ends], ends[starts < ends])

    def clock(self, times: Array) -> Array:
        """Times on this window's clock; only their differences mean anything."""
        if self.is_everything or not times.size:
            return times
        flat = np.ascontiguousarray(times).reshape(-1)
        result = np.empty(len(flat), np.int64)
        intervals.covered_before(self.starts, self.ends, self._sums, flat, result)
        return result.reshape(times.shape)

    def overlap(self, starts: Array, ends: Array) -> Array:
        """How much of each interval lies inside."""
        lengths: Array = self.clock(ends) - self.clock(starts)
        return lengths

    def overlap_by_group(self, starts: Array, ends: Array, groups: Array, count: int) -> Array:
        """How much of the union of each group's intervals lies inside. `starts` is sorted."""
        totals = np.zeros(count, np.int64)
        reaches = np.full(count, -FAR)
        intervals.cover_by_group(
            self.starts, self.ends, self._sums, starts, ends, groups, reaches, totals
        )
        return totals

    def touches(self, starts: Array, ends: Array) -> Array:
        """Whether each interval has an instant inside. An empty one counts as its start."""
        touching = np.empty(len(starts), np.uint8)
        intervals.touch(self.starts, self.ends, starts, ends, touching)
        return touching.view(np.bool_)

    def holds(self, times: Array) -> Array:
        if self.is_everything:
            return np.ones(len(times), np.bool_)
        return self.touches(times, times)


ALL_TIME = Window.between(-FAR, FAR)
NO_TIME = Window.between(0, 0)
