"""Which range lies inside which."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gputrace.model.arrays import Array
from gputrace.timeline.events import Rows
from gputrace_kernels import nesting
from gputrace_kernels.arrays import NULL

MAX_PATH_DEPTH = 100
"""Ranges nested deeper count only through their ancestors: a path's text grows with its depth."""


def nesting_order(ranges: Rows) -> Array:
    """Positions by start, the longer first on a tie."""
    space = ranges.space
    order, starts = space.positions(len(ranges)), space.copy(ranges["start"])
    space.sort(starts, order)
    new_start = space.where(space.compute(np.not_equal, starts[1:], starts[:-1]))
    if len(new_start) + 1 < len(ranges):
        offsets = space.full(len(new_start) + 2, 0)
        np.add(new_start, 1, out=offsets[1:-1])
        offsets[-1] = len(ranges)
        space.sort(space.compute(lambda places: -ranges["end"][places], order), order, offsets)
    return order


def by_thread(ranges: Rows) -> Iterator[tuple[int, Array]]:
    """Each thread, and the positions of its ranges in nesting order."""
    space, order = ranges.space, nesting_order(ranges)
    threads = Rows(space, {"start": order, "thread": space.take(ranges["thread"], order)})
    for thread, rows in threads.split("thread"):
        yield NULL if thread is None else thread, rows["start"]


def innermost_open(ranges: Rows, order: Array, times: Array) -> Array:
    """For each of the sorted `times`, the innermost of the ranges in `order` open then, or -1."""
    space = ranges.space
    stack, found = space.empty(len(order), np.int32), space.empty(len(times), np.int32)
    nesting.innermost(order, ranges["start"], ranges["end"], times, stack, found)
    return found


@dataclass(frozen=True)
class Paths:
    """A tree of names. Parents come before their children."""

    of_range: Array
    """Each range's path, or -1 if it is too deep."""
    parents: Array
    names: Array
    levels: Array

    def texts(self, names: list[str]) -> list[str]:
        texts: list[str] = []
        for parent, name in zip(self.parents.tolist(), self.names.tolist(), strict=True):
            texts.append(f"{texts[parent]} > {names[name]}" if parent >= 0 else names[name])
        return texts


def find_paths(ranges: Rows, *, fold_deeper: bool = False) -> Paths:
    """With `fold_deeper`, ranges that are too deep take the path of their deepest ancestor."""
    space = ranges.space
    parents, depths, stack = (space.empty(len(ranges), np.int32) for _ in range(3))
    for _, order in by_thread(ranges):
        nesting.find_parents(order, ranges["end"], MAX_PATH_DEPTH, stack, parents, depths)
    order, offsets = space.group(depths, MAX_PATH_DEPTH + 1)
    of_range = space.full(len(ranges), -1, np.int32)
    keys, count = [], 0

    def parent_and_name(places: Array) -> Array:
        above = np.where(parents[places] < 0, -1, of_range[parents[places]])
        key: Array = above.astype(np.int64) << 32 | ranges["group"][places]
        return key

    for level in range(MAX_PATH_DEPTH):
        places = order[offsets[level] : offsets[level + 1]]
        distinct, codes = space.encode(space.compute(parent_and_name, places))
        codes += count
        of_range[places] = codes
        keys.append(distinct)
        count += len(distinct)
    if fold_deeper:
        deeper = order[offsets[MAX_PATH_DEPTH] :]
        of_range[deeper] = of_range[parents[deeper]]
    joined = np.concatenate(keys)
    levels = np.repeat(np.arange(MAX_PATH_DEPTH), [len(level) for level in keys])
    return Paths(of_range, joined >> 32, joined & 0xFFFFFFFF, levels)
