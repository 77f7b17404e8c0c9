"""A set of intervals, used as a clock that runs only inside them.

On that clock, whatever lies outside has no length. So any sweep is clipped to a window just by
giving it the window's times.
"""

import numpy as np

from gputrace.model.arrays import Array
from gputrace.timeline.workspace import Workspace
from gputrace_kernels import intervals
from gputrace_kernels.arrays import FAR


class Window:
    def __init__(self, space: Workspace, starts: Array, ends: Array) -> None:
        """The union of intervals that are sorted by start."""
        self._space = space
        self.starts, self.ends = space.empty(len(starts)), space.empty(len(starts))
        count = intervals.union(starts, ends, self.starts, self.ends)
        self.starts, self.ends = self.starts[:count], self.ends[:count]
        self._sums = space.empty(count + 1)
        self._sums[0] = 0
        np.cumsum(space.compute(np.subtract, self.ends, self.starts), out=self._sums[1:])
        self._everything = count == 1 and self._sums[1] == 2 * FAR

    @classmethod
    def between(cls, space: Workspace, start: int = -FAR, end: int = FAR) -> "Window":
        return cls(space, np.array([start]), np.array([end]))

    def cut(self, start: int, end: int) -> "Window":
        """The part between two times."""
        starts = self._space.compute(lambda times: np.maximum(times, start), self.starts)
        ends = self._space.compute(lambda times: np.minimum(times, end), self.ends)
        return Window(self._space, starts, ends)

    def clock(self, times: Array) -> Array:
        """Times on this window's clock; only their differences mean anything."""
        if self._everything:
            return times
        flat = np.ascontiguousarray(times).reshape(-1)
        result = self._space.empty(len(flat))
        intervals.covered_before(self.starts, self.ends, self._sums, flat, result)
        result -= FAR  # Keeps them within the range of times.
        return result.reshape(times.shape)

    def overlap(self, starts: Array, ends: Array) -> Array:
        """How much of each interval lies inside."""
        return self._space.compute(lambda a, b: self.clock(b) - self.clock(a), starts, ends)

    def holds(self, times: Array) -> Array:
        if self._everything:
            return self._space.full(len(times), True, np.bool_)
        return self._space.compute(lambda t: self.clock(t + 1) > self.clock(t), times)
