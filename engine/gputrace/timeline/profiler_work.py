"""The part of a gap in which the profiler held the program up.

    GPU        aaaaaa                        bbbbbb
    host           launch.................
    profiler          flush of its buffer

The profiler's threads may also work beside a program that goes on launching. So a piece of its work
counts only in the gap in which it ends.
"""

import numpy as np

from gputrace.model.arrays import Array
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.window import Window
from gputrace_kernels.arrays import FAR


def held_by_profiler(piece: Slice, gaps: Rows, first: str, last: str) -> Array:
    """Of the slice's time between these two of the `EDGES` of each gap."""
    resumed = gaps["unknown_start"]
    needed = Window.between(int(gaps["start"].min()), int(resumed.max()))
    work = piece.process.events_in("profiler_work", needed)
    if not work:
        return np.zeros(len(gaps), np.int64)
    ends = np.append(-FAR, np.sort(work["end"]))
    last_ends = ends[ends.searchsorted(resumed, "right") - 1]
    working = Window.of_events(work).inside(piece.own_time)
    return working.overlap(gaps[first], np.clip(last_ends, gaps[first], gaps[last]))
