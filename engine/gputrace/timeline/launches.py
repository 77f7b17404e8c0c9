"""The launches of a slice's ops, by thread and time."""

import numpy as np

from gputrace.model import conventions
from gputrace.model.arrays import NULL, Array, order_by
from gputrace.timeline.nesting import by_thread, innermost_open, threads_of
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice


def launches_in_order(ops: Rows) -> Rows:
    """`start`, `thread` and `op` (its place in the slice) for each op that has a launch."""
    ops = ops.where(ops["launch_start"] != NULL)
    ops = ops.take(order_by(ops["launch_start"]))
    return Rows.of(start=ops["launch_start"], thread=ops["launch_thread"], op=ops["place"])


def from_autograd(piece: Slice, launches: dict[int, Rows]) -> Array:
    """Whether PyTorch's autograd engine launched each op, given the launches of each thread."""
    marked = np.zeros(len(piece.ops), np.bool_)
    named = piece.names.autograd_threads.get(piece.process.id, set())
    for thread in launches.keys() & named:
        marked[launches[thread]["op"]] = True
    if launches.keys() <= named or not piece.names.has_autograd_operators:
        return marked
    for ranges in (piece.operators, piece.regions):  # Under emit_nvtx, operators are NVTX ranges.
        engine = piece.names.named(ranges, conventions.AUTOGRAD_OPERATOR)
        for thread, order in by_thread(engine, threads_of(engine)).items():
            if thread in launches:
                inside = innermost_open(engine, order, launches[thread]["start"]) >= 0
                marked[launches[thread]["op"][inside]] = True
    return marked
