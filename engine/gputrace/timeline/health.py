"""What a capture cannot support. Runs once, at conversion."""

from collections import Counter

import numpy as np

from gputrace.model.tables import FIRST_UNIFIED_DIRECTION
from gputrace.timeline import names
from gputrace.timeline.events import Rows
from gputrace.timeline.view import View
from gputrace.timeline.window import Window
from gputrace_kernels.arrays import NULL
from gputrace_kernels.launches import count_overlaps

ROUNDING_NS = 1000
"""Profilers that round to microseconds make neighbours overlap by up to this much."""

DOMINATED_OPS = 10
"""An op that covers this many later ones of its stream is not believable."""


def check_health(view: View) -> Counter[str]:
    """Counts by note code."""
    space, ops = view.space, view.ops
    unlinked = space.compute(
        lambda calls, directions: (calls < 0) & (directions < FIRST_UNIFIED_DIRECTION),
        ops["launch"],
        ops["direction"],
    )
    early = space.compute(
        lambda starts, launches: starts + ROUNDING_NS < launches, ops["start"], ops["launch_start"]
    )
    counts = Counter(
        unlinked_ops=int(np.count_nonzero(unlinked)),
        clock_skew=int(np.count_nonzero(early)),
        launches_without_work=_launches_without_work(view),
    )
    for _, on_device in view.devices:
        overlapping, dominant = _overlaps(on_device)
        counts.update(stream_overlap=overlapping, dominant_event=dominant)
    return counts


def _overlaps(ops: Rows) -> tuple[int, int]:
    space = ops.space
    if ops["stream"].min() == NULL:  # With no stream on record, overlap is no surprise.
        ops = ops.where(space.compute(lambda streams: streams != NULL, ops["stream"]))
    streams, codes = space.encode(ops["stream"])
    state = np.full(len(streams), -1, np.int32), np.zeros(len(streams), np.int64)
    return count_overlaps(ops["start"], ops["end"], codes, ROUNDING_NS, DOMINATED_OPS, *state)


def _launches_without_work(view: View) -> int:
    """Graph launches that own no op, and kernel launches that have no excuse for owning none."""
    space, calls = view.space, view.timeline.calls
    launches = view.named(calls, names.LAUNCHING_CALL)
    has_work = space.full(len(calls) + 1, False, np.bool_)
    has_work[view.ops["launch"]] = True
    has_work[-1] = False
    worked = space.take(has_work, view.timeline.find_calls(launches["correlation"]))
    if worked.all():
        return 0
    working, idle = launches.where(worked), launches.where(space.compute(np.logical_not, worked))
    # A runtime call and the driver call inside it may have different ids, and one op between them.
    nested = Window(space, working["start"], working["end"]).overlap(idle["start"], idle["end"])
    idle = idle.where(nested == 0)
    graphs = len(view.named(idle, names.GRAPH_LAUNCH))
    if not working or view.named(calls, names.GRAPH_CAPTURE):  # Captured launches run nothing.
        return graphs
    # The work of the last launches may not have run before the capture stopped.
    last = working["start"][-1]
    early = idle.where(idle["start"] < last)
    return graphs + len(early) - len(view.named(early, names.GRAPH_LAUNCH))
