"""The gaps among a set of ops, and why each is there."""

import numpy as np

from gputrace.model import conventions
from gputrace.model.arrays import Array
from gputrace.model.group_by import take_or
from gputrace.model.groupings import Keys
from gputrace.timeline.nesting import innermost_open
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.window import Window
from gputrace_kernels import idle

CAUSES = ("idle_host_ns", "idle_launch_ns", "idle_queued_ns", "idle_unknown_ns")


def find_gaps(ops: Rows) -> tuple[Array, Array, Array]:
    """The edges of each gap, and the ops before and after it; see `gputrace_kernels.idle`."""
    before, after = np.empty((2, len(ops) + 1), np.int32)
    edges = np.empty((len(ops) + 1, idle.EDGES), np.int64)
    count = idle.find_gaps(
        ops["start"], ops["end"], ops["launch_start"], ops["launch_end"], before, after, edges
    )
    return edges[:count], before[:count], after[:count]


def explain_gaps(piece: Slice, keys: Keys) -> Rows:
    """The gaps that reach into the slice, lane by lane.

    Each has `start` and `end` (whole), `before` and `after` (places in the slice's ops),
    the launching `thread`, and `wait_id`: the name of the waiting call that it began in, or -1.
    Its `length` is clipped to the window, and it is `counted` in the first slice that it reaches.
    The `CAUSES`, `idle_sync_ns` and `idle_alloc_ns` are clipped to the slice.
    """
    blocking = piece.names.named(
        piece.calls, f"{conventions.WAITING_CALL}|{conventions.ALLOCATING_CALL}"
    ).split_by_thread()
    lanes = []
    for ops in piece.lanes(keys):
        gaps = _gaps_of_lane(piece, ops)
        _add_host_calls(piece, gaps, blocking)
        lanes.append(gaps)
    return Rows.concat(lanes) if lanes else Rows(0)


def _gaps_of_lane(piece: Slice, ops: Rows) -> Rows:
    edges, before, after = (array[1:-1] for array in find_gaps(ops))
    in_window = piece.window.clock(edges)
    in_slice = piece.stopped_outside(in_window)
    gaps = Rows.of(
        start=edges[:, 0],
        end=edges[:, -1],
        before=ops["place"][before],
        after=ops["place"][after],
        thread=ops["launch_thread"][after],
        length=in_window[:, -1] - in_window[:, 0],
        counted=in_window[:, 0] >= piece.edges[0],
        has_host_time=in_window[:, 1] > in_window[:, 0],
        host_start=in_slice[:, 0],
        host_end=in_slice[:, 1],
    )
    for edge, cause in enumerate(CAUSES):
        gaps[cause] = in_slice[:, edge + 1] - in_slice[:, edge]
    return gaps.where(in_slice[:, -1] > in_slice[:, 0])


def _add_host_calls(piece: Slice, gaps: Rows, blocking: dict[int, Rows]) -> None:
    """`blocking` has each thread's waiting and allocating calls."""
    gaps["place"] = np.arange(len(gaps))
    gaps["idle_sync_ns"] = np.zeros(len(gaps), np.int64)
    gaps["idle_alloc_ns"] = np.zeros(len(gaps), np.int64)
    gaps["wait_id"] = np.full(len(gaps), -1, np.int32)
    for thread, own in gaps.where(gaps["has_host_time"]).split_by_thread().items():
        if thread not in blocking:
            continue
        waits = piece.names.named(blocking[thread], conventions.WAITING_CALL)
        waiting = _time_inside(piece, own, waits)
        gaps["idle_sync_ns"][own["place"]] = waiting
        # An allocation that waits inside counts as waiting.
        gaps["idle_alloc_ns"][own["place"]] = _time_inside(piece, own, blocking[thread]) - waiting
        order = np.arange(len(waits), dtype=np.int32)
        found = innermost_open(waits, order, np.ascontiguousarray(own["start"]))
        gaps["wait_id"][own["place"]] = take_or(waits["name_id"], found, -1)


def _time_inside(piece: Slice, gaps: Rows, calls: Rows) -> Array:
    inside = Window.union(piece.clock(calls["start"]), piece.clock(calls["end"]))
    return inside.overlap(gaps["host_start"], gaps["host_end"])
