"""Which ops are an optimiser's own.

Given a closure, as by Lightning or for L-BFGS, its step first runs the forward and backward pass:

    Optimizer.step   |forward   backward   update|
"""

from functools import partial

import numpy as np

from gputrace.model.arrays import Array, is_among
from gputrace.model.frameworks import OPTIMIZER_RANGE
from gputrace.model.group_by import number_rows
from gputrace.timeline.autograd import last_backward_ends
from gputrace.timeline.names import searcher
from gputrace.timeline.operators import open_at_launch
from gputrace.timeline.process import Process
from gputrace.timeline.slices import Slice
from gputrace.timeline.window import ALL_TIME


def from_optimizer(piece: Slice) -> Array:
    """For each op."""
    return _in_table(piece, "regions") | _in_table(piece, "operators")


def _in_table(piece: Slice, table: str) -> Array:
    process = piece.process
    ranges = piece.names.named(piece.all_ranges(table), OPTIMIZER_RANGE)
    if not ranges:
        return np.zeros(len(piece.ops), np.bool_)
    updates_from = last_backward_ends(process, ranges)
    # Lightning stops its capture in the closure, before the backward pass.
    with_closure = process.once(f"closures in {table}", partial(_names_with_closure, table))
    is_cut = (updates_from == ranges["start"]) & is_among(ranges["name_id"], with_closure)
    updates_from[is_cut] = ranges["end"][is_cut]
    places = open_at_launch(piece, ranges)
    is_own: Array = (places >= 0) & (piece.ops["launch_start"] >= updates_from[places])
    return is_own


def _names_with_closure(table: str, process: Process) -> Array:
    """The ids of those whose first range holds a backward pass."""
    columns = ("start", "end", "name_id")
    ranges = process.copy_events(table, ALL_TIME, columns, searcher(OPTIMIZER_RANGE))
    _, places = number_rows([ranges["name_id"]], len(ranges))
    firsts = ranges.take(np.sort(places))
    ids: Array = firsts["name_id"][last_backward_ends(process, firsts) > firsts["start"]]
    return ids
