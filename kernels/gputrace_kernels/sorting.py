"""Sorts that NumPy lacks: of many short stretches at once, and by counting."""

from gputrace_kernels.arrays import Indexes, Longs, OutIndexes, OutLongs
from gputrace_kernels.jit import kernel, large_helper
from gputrace_kernels.search import seek

_FEW_GROUPS = 4
"""A pass for each of these is quicker than counters that each row must wait for."""


@large_helper
def sort_slice(
    keys: OutLongs,
    payload: OutIndexes,
    low: int,
    high: int,
    spare_keys: OutLongs,
    spare_payload: OutIndexes,
) -> bool:
    """Merge sort of `keys[low:high]`, taking `payload` along. Returns whether anything moved."""
    moved = False
    width = 1
    while width < high - low:
        middle = low + width
        while middle < high:
            if keys[middle - 1] > keys[middle]:
                moved = True
                target = seek(keys, middle - width, middle, middle - 1, keys[middle] + 1)
                displaced = middle - target
                for i in range(displaced):
                    spare_keys[i] = keys[target + i]
                    spare_payload[i] = payload[target + i]
                left, right, stop = 0, middle, min(high, middle + width)
                while left < displaced:
                    if right < stop and keys[right] < spare_keys[left]:
                        keys[target], payload[target] = keys[right], payload[right]
                        right += 1
                    else:
                        keys[target], payload[target] = spare_keys[left], spare_payload[left]
                        left += 1
                    target += 1
            middle += 2 * width
        width *= 2
    return moved


@kernel
def sort_segments(
    keys: OutLongs,
    payload: OutIndexes,
    offsets: Longs,
    spare_keys: OutLongs,
    spare_payload: OutIndexes,
) -> bool:
    """Sort each stretch between two offsets. Returns whether anything moved."""
    moved = False
    for i in range(len(offsets) - 1):
        moved |= sort_slice(keys, payload, offsets[i], offsets[i + 1], spare_keys, spare_payload)
    return moved


@kernel
def order_by_group(groups: Indexes, offsets: OutLongs, order: OutIndexes) -> None:
    """Counting sort: `order[offsets[g]:offsets[g + 1]]` lists the members of group g.

    `offsets` comes zeroed, one longer than the number of groups, and `order` has a place to spare.
    A negative group is left out.
    """
    if len(offsets) - 1 <= _FEW_GROUPS:
        position = 0
        for group in range(len(offsets) - 1):
            for i in range(len(groups)):
                order[position] = i
                position += groups[i] == group
            offsets[group + 1] = position
        return
    for group in groups:
        if group >= 0:
            offsets[group + 1] += 1
    position = 0
    for group in range(1, len(offsets)):
        size = offsets[group]
        offsets[group] = position
        position += size
    for i in range(len(groups)):
        if groups[i] >= 0:
            order[offsets[groups[i] + 1]] = i
            offsets[groups[i] + 1] += 1
