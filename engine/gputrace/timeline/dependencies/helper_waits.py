"""Waits for the GPU by a *helper*, which is a thread that launches no kernel.

    main      launch                    launch
    helper           WAIT...........
    GPU              kernel.........           kernel

The main thread may have waited for the helper, as for a future, or it may have worked. Both leave
the same calls, so the graph takes it for work, and the reports say that they are in doubt.
"""

import numpy as np

from gputrace.model.arrays import Array, distinct_values, is_among, order_by
from gputrace.model.tables import Kind
from gputrace.timeline.dependencies.work import Work
from gputrace.timeline.rows import Rows
from gputrace.timeline.window import Window


def silent_time(work: Work, moments: Rows, waits: Rows, takers: Array, run: Window) -> int:
    """In the ends of helpers' `waits`, while no other thread launched or waited. The `takers` are
    the moments that already follow a hand-over."""
    is_kernel = work.ops["kind"] == Kind.KERNEL
    launching = distinct_values(work.ops["launch_thread"][is_kernel])
    waits = waits.where(~is_among(waits["thread"], launching))
    if not waits:
        return 0
    places = np.flatnonzero(is_among(moments["thread"], launching))
    places = places[order_by(moments["start"][places])]
    following = moments["start"][places].searchsorted(waits["end"])
    is_between = (following > 0) & (following < len(places))
    waits, following = waits.where(is_between), following[is_between]
    reaches = np.maximum.accumulate(moments["finish"][places])
    silences = Rows.of(start=np.maximum(waits["start"], reaches[following - 1]), end=waits["end"])
    is_doubtful = (silences["start"] < silences["end"]) & ~is_among(places[following], takers)
    return Window.of_events(silences.where(is_doubtful)).inside(run).length
