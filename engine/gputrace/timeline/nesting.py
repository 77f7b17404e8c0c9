"""Which range lies inside which."""

from collections.abc import Iterable

import numpy as np

from gputrace.model.arrays import Array, order_by
from gputrace.model.group_by import number_rows, order_by_group, take_or, varies
from gputrace.model.record import record
from gputrace.timeline.rows import Rows
from gputrace.timeline.texts import Texts
from gputrace.timeline.thread_ids import OnThreads, join_threads, threads_of
from gputrace_kernels import nesting

MAX_PATH_DEPTH = 100
"""Ranges nested deeper count only through their ancestors: a path's text grows with its depth."""


def nesting_order(events: Rows) -> Array:
    """The places of events that are sorted by start, with the longer first on a tie."""
    starts, ends = events["start"], events["end"]
    if np.count_nonzero((starts[1:] == starts[:-1]) & (ends[1:] > ends[:-1])):
        return order_by(starts, -ends).astype(np.int32)
    return np.arange(len(events), dtype=np.int32)


def by_thread(events: Rows, threads: Array) -> dict[int, Array]:
    """The places of each thread's events, in nesting order."""
    if not events:
        return {}
    order = nesting_order(events)
    if not varies(threads):
        return {int(threads[0]): order}
    split = Rows.of(place=order).split_by(threads.take(order))
    return {thread: rows["place"] for thread, rows in split.items()}


def _nesting_orders(ranges: Rows) -> Iterable[Array]:
    """Of sets of ranges, in each of which only those of one thread touch."""
    (threads,) = join_threads(OnThreads.of(ranges, threads_of(ranges)))
    return by_thread(ranges, threads).values()


def innermost_open(events: Rows, order: Array, times: Array) -> Array:
    """For each of the sorted `times`, the innermost of the events in `order` open then, or -1."""
    stack = np.empty(len(order), np.int32)
    found = np.empty(len(times), np.int32)
    nesting.innermost(order, events["start"], events["end"], times, stack, found)
    return found


def innermost_at(ranges: Rows, moments: Rows) -> Array:
    """For each moment, the innermost range open on its `thread`, or -1. Both are in time order."""
    found = np.full(len(moments), -1, np.int32)
    if not ranges:
        return found
    threads, asking = join_threads(OnThreads.of(ranges), OnThreads.starts_of(moments))
    for thread, order in by_thread(ranges, threads).items():
        places = np.flatnonzero(asking == thread)
        found[places] = innermost_open(ranges, order, moments["start"][places])
    return found


def outermost(ranges: Rows) -> Rows:
    """Those that lie in no other of their thread."""
    is_outermost = np.ones(len(ranges), np.bool_)
    for order in _nesting_orders(ranges):
        ends = ranges["end"][order]
        is_outermost[order[1:]] = ends[1:] > np.maximum.accumulate(ends)[:-1]
    return ranges.where(is_outermost)


def outermost_calls(calls: Rows) -> Rows:
    """Without the driver's calls inside the runtime's."""
    return outermost(as_ranges(calls))


def as_ranges(events: Rows) -> Rows:
    """Calls or frames, as ranges that each belong to one thread."""
    ranges = events.shallow_copy()
    ranges["any_thread"] = np.zeros(len(events), np.int8)
    return ranges


def parents_of(ranges: Rows) -> Array:
    """For each range, the innermost other one on its thread that wholly holds it, or -1."""
    parents, depths, stack = np.empty((3, len(ranges)), np.int32)
    for order in _nesting_orders(ranges):
        nesting.find_parents(order, ranges["end"], len(ranges), stack, parents, depths)
    found: Array = parents
    return found


@record
class Paths:
    """A tree of names. Parents come before their children."""

    of_range: Array
    """Each range's path, or -1 if it is too deep."""
    parents: Array
    names: Texts
    levels: Array

    def texts(self, separator: str = " > ") -> Texts:
        texts: list[str] = []
        names = self.names.to_list()
        for parent, name in zip(self.parents.tolist(), names, strict=True):
            texts.append(f"{texts[parent]}{separator}{name}" if parent >= 0 else str(name))
        return Texts.of(texts)


def find_paths(
    ranges: Rows, names: Texts, *, fold_deeper: bool = False, deepest: int = MAX_PATH_DEPTH
) -> Paths:
    """With `fold_deeper`, ranges that are too deep take the path of their deepest ancestor."""
    parents, depths, stack = np.empty((3, len(ranges)), np.int32)
    for order in _nesting_orders(ranges):
        nesting.find_parents(order, ranges["end"], deepest, stack, parents, depths)
    order, offsets = order_by_group(depths, deepest + 1)
    of_range = np.full(len(ranges), -1, np.int32)
    examples = np.empty(0, np.int32)  # A range that has each path.
    for level in range(min(deepest, depths.max(initial=-1) + 1)):
        places = order[offsets[level] : offsets[level + 1]]
        above = np.where(parents[places] < 0, -1, of_range[parents[places]])
        numbers, firsts = number_rows([above, names.codes[places]], len(places))
        of_range[places] = len(examples) + numbers
        examples = np.append(examples, places[firsts])
    if fold_deeper:
        deeper = order[offsets[deepest] :]
        of_range[deeper] = of_range[parents[deeper]]
    parent_paths = take_or(of_range, parents[examples], -1)
    return Paths(of_range, parent_paths, names[examples], depths[examples])
