"""Grouping and sorting arrays."""

from collections.abc import Sequence

import numpy as np

from gputrace.model.arrays import Array
from gputrace_kernels import grouping, sorting


def number_rows(columns: Sequence[Array], length: int) -> tuple[Array, Array]:
    """A number for each row, shared by equal rows; and the first row that has each number."""
    varying = [column for column in columns if length and not (column == column[0]).all()]
    if not varying:
        return np.zeros(length, np.int32), np.zeros(min(1, length), np.int32)
    table = np.empty((len(varying), length), np.int64)
    for place, column in enumerate(varying):
        table[place] = column
    slots = np.full(1 << (length * 3 // 2).bit_length(), -1, np.int32)
    numbers = np.empty(length, np.int32)
    firsts = np.empty(length, np.int32)
    count = grouping.number_rows(table, slots, numbers, firsts)
    return numbers, firsts[:count]


def sum_by(groups: Array, values: Array, count: int) -> Array:
    """Exact, which `np.bincount` is not. Negative groups are left out."""
    totals = np.zeros(count, np.int64)
    grouping.add_by_group(groups, np.ascontiguousarray(values, np.int64), totals)
    return totals


def order_by_group(groups: Array, count: int) -> tuple[Array, Array]:
    """Positions ordered by group, and the offset of each group. Negative groups are left out."""
    order = np.empty(len(groups), np.int32)
    offsets = np.zeros(count + 1, np.int64)
    sorting.order_by_group(groups, offsets, order)
    return order[: offsets[-1]], offsets


def sort_within(offsets: Array, keys: Array, payload: Array) -> None:
    """Sort `keys` in place between each two offsets, taking `payload` along."""
    spare_keys = np.empty_like(keys)
    spare_payload = np.empty_like(payload)
    sorting.sort_segments(keys, payload, offsets, spare_keys, spare_payload)


def take_or(values: Array, places: Array, missing: int) -> Array:
    """`values[places]`, with `missing` where a place is -1."""
    taken: Array = np.append(values, values.dtype.type(missing)).take(places)
    return taken
