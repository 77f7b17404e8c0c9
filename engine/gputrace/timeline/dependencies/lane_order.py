"""Which op each follows on its lane, where a profiler shows some to overlap.

A lane is in order, or holds branches:

    in order    aaaaaaaa          b was let in early, as by programmatic dependent launch.
                 bbbbbbbbb        It waits, and its own work begins at the end of a.

    branches    aaaaaaaa          A graph's branches have one stream id, or no stream is on record.
                 bbb cccccc       None of these waits for a.
"""

import numpy as np

from gputrace.model.arrays import NULL, Array
from gputrace.timeline.rows import Rows
from gputrace.timeline.symptoms import ROUNDING_NS, are_branches, find_overlaps
from gputrace_kernels.streams import order_streams


def previous_ops(ops: Rows, lanes: Array, lane_count: int) -> Array:
    """-1 for an op that follows none."""
    limits = ops["end"]
    if (has_branches := _have_branches(ops, lanes, lane_count)).any():
        at_starts = np.minimum(ops["start"] + ROUNDING_NS, ops["end"])
        limits = np.where(has_branches[lanes], at_starts, limits)
    previous = np.empty(len(ops), np.int32)
    order_streams(ops["end"], limits, lanes, np.full(lane_count, -1, np.int32), previous)
    return previous


def _have_branches(ops: Rows, lanes: Array, lane_count: int) -> Array:
    _, leader_ends, overlapping = find_overlaps(ops, lanes, lane_count)
    inside = overlapping[ops["end"][overlapping] < leader_ends[overlapping]]
    found = are_branches(
        np.bincount(lanes[inside], minlength=lane_count),
        np.bincount(lanes[overlapping], minlength=lane_count),
    )
    found[lanes[overlapping[ops["stream"][overlapping] == NULL]]] = True
    return found
