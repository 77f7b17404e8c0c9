"""The gaps among a set of ops, and why each is there."""

import numpy as np

from gputrace.model.arrays import Array
from gputrace.timeline.events import Rows
from gputrace.timeline.nesting import innermost_open
from gputrace.timeline.view import View
from gputrace.timeline.window import Window
from gputrace_kernels import idle

CAUSES = ("idle_host_ns", "idle_launch_ns", "idle_queued_ns", "idle_unknown_ns")


def find_gaps(ops: Rows) -> tuple[Array, Array, Array]:
    """The edges of each gap, and the ops before and after it; see `gputrace_kernels.idle`."""
    space, room = ops.space, len(ops) + 1
    before, after = space.empty(room, np.int32), space.empty(room, np.int32)
    edges = space.empty((room, idle.EDGES))
    times = ops["start"], ops["end"], ops["launch_start"], ops["launch_end"]
    count = idle.find_gaps(*times, before, after, edges)
    return edges[:count], before[:count], after[:count]


def explain_gaps(view: View, ops: Rows) -> Rows:
    """The gaps between `ops` that reach into the window.

    Each has `start` and `end` (whole), `before` and `after` (places in `ops`), the launching
    `thread`, and `wait_id`: the name of the waiting call that it began in, or -1. Its `length`,
    the `CAUSES`, `idle_sync_ns` and `idle_alloc_ns` are clipped to the window.
    """
    space = view.space
    edges, before, after = (array[1:-1] for array in find_gaps(ops))
    clocked = view.window.clock(edges)
    columns = {"start": edges[:, 0], "end": edges[:, -1], "before": before, "after": after}
    columns["length"] = space.compute(np.subtract, clocked[:, -1], clocked[:, 0])
    for edge, cause in enumerate(CAUSES):
        columns[cause] = space.compute(np.subtract, clocked[:, edge + 1], clocked[:, edge])
    columns["thread"] = space.take(ops["launch_thread"], after)
    gaps = Rows(space, columns)
    _add_host_calls(view, gaps, clocked)
    if not view.options.windowed:
        return gaps
    return gaps.where(space.compute(lambda lengths: lengths > 0, gaps["length"]))


def _add_host_calls(view: View, gaps: Rows, clocked: Array) -> None:
    space, clock = view.space, view.window.clock
    sync, alloc = space.full(len(gaps), 0), space.full(len(gaps), 0)
    wait_ids = space.full(len(gaps), -1, np.int32)
    gaps["idle_sync_ns"], gaps["idle_alloc_ns"], gaps["wait_id"] = sync, alloc, wait_ids
    hosted = space.where(space.compute(lambda time: time > 0, gaps["idle_host_ns"]))
    host = Rows(space, {"start": clocked[:, 0], "end": clocked[:, 1], "thread": gaps["thread"]})
    host["raw_start"], host["place"] = gaps["start"], space.positions(len(gaps))
    for thread, parts in host.take(hosted).split("thread"):
        if thread not in view.blocking_calls:
            continue
        waits, blocking = view.blocking_calls[thread]
        waiting, blocked = (
            Window(space, clock(calls["start"]), clock(calls["end"])).overlap(
                parts["start"], parts["end"]
            )
            for calls in (waits, blocking)
        )
        sync[parts["place"]] = waiting
        blocked -= waiting  # An allocation that waits inside counts as waiting.
        alloc[parts["place"]] = blocked
        found = innermost_open(waits, space.positions(len(waits)), parts["raw_start"])
        wait_ids[parts["place"]] = space.take(waits["name_id"], found, -1)
