"""Grouping and sorting arrays."""

from collections.abc import Sequence

import numpy as np

from gputrace.model.arrays import Array
from gputrace_kernels import grouping, sorting

_FEW_SLOTS = 1 << 13
"""Most columns have few distinct values, and a table for those stays in the nearest cache."""
_FEW_ROWS = 256
"""Hashing a column of these takes less time than asking whether it varies."""


def number_rows(columns: Sequence[Array], length: int) -> tuple[Array, Array]:
    """A number for each row, shared by equal rows; and the first row that has each number."""
    varying = columns if length < _FEW_ROWS else list(filter(varies, columns))
    if not varying or not length:
        return np.zeros(length, np.int32), np.zeros(min(1, length), np.int32)
    table = np.asarray(varying[0][np.newaxis] if len(varying) == 1 else varying, np.int64, "C")
    numbers = np.empty(length, np.int32)
    firsts = np.empty(length, np.int32)
    most_slots = 2 << length.bit_length()
    slots = np.empty(min(_FEW_SLOTS, most_slots), np.int32)
    count = grouping.number_rows(table, slots, numbers, firsts)
    if count < 0:
        count = grouping.number_rows(table, np.empty(most_slots, np.int32), numbers, firsts)
    return numbers, firsts[:count].copy()


def varies(column: Array) -> bool:
    """Of a column that is not empty."""
    return bool(column[0] != column[-1] or np.count_nonzero(column != column[0]))


def sum_by(groups: Array, values: Array, count: int) -> Array:
    """Exact, which `np.bincount` is not. Negative groups are left out."""
    totals = np.zeros(count, np.int64)
    groups = groups.astype(np.int32, copy=False)
    grouping.add_by_group(groups, np.ascontiguousarray(values, np.int64), totals)
    return totals


def order_by_group(groups: Array, count: int) -> tuple[Array, Array]:
    """Positions ordered by group, and the offset of each group. Negative groups are left out."""
    order = np.empty(len(groups) + 1, np.int32)
    offsets = np.zeros(count + 1, np.int64)
    sorting.order_by_group(groups, offsets, order)
    return order[: offsets[-1]], offsets


def sort_within(offsets: Array, keys: Array, payload: Array) -> None:
    """Sort `keys` in place between each two offsets, taking `payload` along."""
    spare_keys = np.empty_like(keys)
    spare_payload = np.empty_like(payload)
    sorting.sort_segments(keys, payload, offsets, spare_keys, spare_payload)


def expand_ranges(firsts: Array, stops: Array) -> tuple[Array, Array]:
    """For each integer of each `range(first, stop)`: the number of its range, and itself."""
    counts = stops - firsts
    numbers = np.repeat(np.arange(len(counts)), counts)
    offsets = np.cumsum(counts) - counts
    return numbers, np.arange(len(numbers)) + (firsts - offsets)[numbers]


def take_or(values: Array, places: Array, missing: int) -> Array:
    """`values[places]`, with `missing` where a place is -1."""
    if not len(values):
        return np.full(places.shape, missing, values.dtype)
    taken: Array = values.take(places)
    taken[places < 0] = missing
    return taken
