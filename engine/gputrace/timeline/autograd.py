"""Which host events are done for another thread: by PyTorch's autograd engine, or JAX's workers."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gputrace.model import conventions
from gputrace.model.arrays import Array
from gputrace.model.group_by import take_or
from gputrace.timeline.nesting import innermost_at
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.thread_ids import threads_of
from gputrace.timeline.window import Window
from gputrace_kernels.arrays import FAR


def from_autograd(
    process: Process,
    events: Rows,
    ranges_of: Callable[[str], Rows] | None = None,
    *,
    threads: str = conventions.AUTOGRAD_THREAD,
) -> Array:
    """`events` have a `thread`, and are sorted by `start`. All that is done on `threads` counts.

    `ranges_of` gives at least the ranges of a table that are open at those starts. Without it,
    they are read from the process.
    """
    names = process.names
    marked = np.zeros(len(events), np.bool_)
    for thread in names.threads_named(process.id, threads):
        marked |= events["thread"] == thread
    if marked.all():
        return marked
    if ranges_of is None:
        ranges_of = partial(process.events_in, window=Window.of_instants(events["start"]))
    for engine in _engine_ranges(process, ranges_of):
        on_threads = engine.shallow_copy()
        on_threads["thread"] = threads_of(engine)
        marked |= innermost_at(on_threads, events) >= 0
    return marked


def last_backward_ends(process: Process, ranges: Rows) -> Array:
    """For each range, when the engine's last work that starts in it ends; else its own start."""
    window = Window.of_events(ranges)
    ends = ranges["start"].copy()
    for engine in _engine_ranges(process, partial(process.events_in, window=window)):
        last = engine["start"].searchsorted(ranges["end"]) - 1
        is_inside = take_or(engine["start"], last, -FAR) > ranges["start"]
        ends[is_inside] = np.maximum(ends[is_inside], engine["end"][last[is_inside]])
    return ends


def _engine_ranges(process: Process, ranges_of: Callable[[str], Rows]) -> list[Rows]:
    names = process.names
    if names.any_matches(conventions.AUTOGRAD_OPERATOR):
        # Under emit_nvtx, operators are NVTX ranges.
        tables = map(ranges_of, ("operators", "regions"))
        return [names.named(ranges, conventions.AUTOGRAD_OPERATOR) for ranges in tables]
    if not process.runs["operators"]:
        return []
    operators = ranges_of("operators")  # An older PyTorch has no operator for the engine itself.
    return [operators.where(operators["backward"] == 1)]
