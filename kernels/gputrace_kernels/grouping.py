"""Grouping rows of integers. A query for each slice would cost more to plan than to run."""

from gputrace_kernels.arrays import Indexes, Longs, OutIndexes, OutLongs, Table
from gputrace_kernels.jit import kernel
from gputrace_kernels.words import mixed


@kernel
def number_rows(columns: Table, slots: OutIndexes, numbers: OutIndexes, firsts: OutIndexes) -> int:
    """Number the distinct rows as they first appear, and return how many there are.

    `firsts` gets the first row with each number. `slots` is room for a hash table, and its length
    is a power of two. If it gets half full, the answer is -1.
    """
    for slot in range(len(slots)):
        slots[slot] = -1
    count = 0
    mask = len(slots) - 1
    for row in range(len(numbers)):
        digest = mixed(0, columns[0, row])  # Outside the loop, which would halve the speed for one.
        for column in range(1, len(columns)):
            digest = mixed(digest, columns[column, row])
        slot = (digest >> 32) & mask
        while True:
            other = slots[slot]
            if other < 0:
                if 2 * count > mask:
                    return -1
                slots[slot] = firsts[count] = row
                numbers[row] = count
                count += 1
                break
            equal = columns[0, other] == columns[0, row]
            for column in range(1, len(columns)):
                equal &= columns[column, other] == columns[column, row]
            if equal:
                numbers[row] = numbers[other]
                break
            slot = (slot + 1) & mask
    return count


@kernel
def add_by_group(groups: Indexes, values: Longs, totals: OutLongs) -> None:
    """Add each value to the total of its group. A negative group is left out."""
    for row in range(len(groups)):
        if groups[row] >= 0:
            totals[groups[row]] += values[row]


@kernel
def take_found(values: Longs, places: Indexes, taken: OutLongs) -> None:
    """`taken` becomes `values[places]`, and stays as it is where a place is negative."""
    for row in range(len(places)):
        if places[row] >= 0:
            taken[row] = values[places[row]]
