"""Grouping rows of integers. A query for each slice would cost more to plan than to run."""

import numpy as np

from gputrace_kernels.arrays import Indexes, Longs, OutIndexes, OutLongs, Table
from gputrace_kernels.jit import kernel

_MIXER = 0x9E3779B97F4A7C15 - 2**64


@kernel
def number_rows(columns: Table, slots: OutIndexes, numbers: OutIndexes, firsts: OutIndexes) -> int:
    """Number the distinct rows as they first appear, and return how many there are.

    `firsts` gets the first row with each number. `slots` is a hash table: it comes as -1, and its
    length is a power of two above the number of rows.
    """
    count = 0
    mask = len(slots) - 1
    for row in range(len(numbers)):
        mixed = 0
        for column in range(len(columns)):
            mixed = (mixed ^ columns[column, row]) * _MIXER
            mixed ^= (mixed >> 32) & 0xFFFFFFFF
        slot = mixed & mask
        while True:
            other = slots[np.uint64(slot)]
            if other < 0:
                slots[slot] = firsts[count] = row
                numbers[row] = count
                count += 1
                break
            equal = True
            for column in range(len(columns)):
                equal &= columns[column, np.uint64(other)] == columns[column, row]
            if equal:
                numbers[row] = numbers[np.uint64(other)]
                break
            slot = (slot + 1) & mask
    return count


@kernel
def add_by_group(groups: Indexes, values: Longs, totals: OutLongs) -> None:
    """Add each value to the total of its group. A negative group is left out."""
    for row in range(len(groups)):
        if groups[row] >= 0:
            totals[np.uint64(groups[row])] += values[row]
