"""The regions or operators of one process, as arrays in the store's order."""

import numpy as np

from gputrace.model.arrays import Array
from gputrace.timeline import names
from gputrace.timeline.events import Rows
from gputrace.timeline.nesting import by_thread, innermost_open
from gputrace.timeline.view import View
from gputrace.timeline.workspace import Workspace
from gputrace_kernels.arrays import NULL

ANY_THREAD = NULL + 1
"""The thread of a range that owns the launches of every thread."""


class Ranges(Rows):
    def __init__(self, space: Workspace, columns: dict[str, Array], table: str) -> None:
        super().__init__(space, columns)
        self.table = table


def load_ranges(view: View, table: str) -> Ranges:
    """Fresh `start`, `end`, `name_id` and `thread` arrays, which the caller may overwrite."""
    columns = view.timeline.load(table, ("start", "end", "name_id", "thread", "any_thread"))
    np.copyto(columns["thread"], ANY_THREAD, where=columns.pop("any_thread").view(np.bool_))
    return Ranges(view.space, columns, table)


def launches_by_thread(ops: Rows) -> dict[int, Rows]:
    """The linked ops of each launching thread, by launch time; `op` is their place in `ops`."""
    launches = launches_in_order(ops, ops.space.compute(lambda call: call >= 0, ops["launch"]))
    return {NULL if thread is None else thread: rows for thread, rows in launches.split("thread")}


def launches_in_order(ops: Rows, chosen: Array) -> Rows:
    """`start`, `thread` and `op` for the launches of the chosen ops, by launch time."""
    space = ops.space
    places = space.where(chosen)
    times = space.take(ops["launch_start"], places)
    space.sort(times, places)
    threads = space.take(ops["launch_thread"], places)
    return Rows(space, {"start": times, "thread": threads, "op": places})


def from_autograd(view: View, launches: dict[int, Rows], **loaded: Rows) -> Array:
    """Whether PyTorch's autograd engine launched each op. `loaded` spares reading a table again."""
    marked = view.space.full(len(view.ops), False, np.bool_)
    named = view.names.autograd_threads(view.process)
    for thread in launches.keys() & named:
        marked[launches[thread]["op"]] = True
    is_autograd = view.names.starting_with(names.AUTOGRAD_OPERATOR)
    if launches.keys() <= named or not is_autograd.any():
        return marked
    for table in ("operators", "regions"):  # Under emit_nvtx, operators are NVTX ranges.
        ranges = loaded.get(table) or load_ranges(view, table)
        ranges = ranges.where(view.space.take(is_autograd, ranges["name_id"]))
        for thread, order in by_thread(ranges):
            if thread in launches:
                inside = innermost_open(ranges, order, launches[thread]["start"]) >= 0
                marked[launches[thread]["op"][inside]] = True
    return marked
