"""Arithmetic on half-open intervals, sorted by start. Empty intervals take no part."""

from gputrace_kernels.arrays import (
    FAR,
    Bytes,
    Longs,
    OutFloats,
    OutIndexes,
    OutLongs,
)
from gputrace_kernels.jit import kernel
from gputrace_kernels.search import seek


@kernel
def union(starts: Longs, ends: Longs, out_starts: OutLongs, out_ends: OutLongs) -> int:
    """Join intervals that overlap or touch, and return how many are left. May work in place."""
    count = 0
    for i in range(len(starts)):
        start, end = starts[i], ends[i]
        if start >= end:
            continue
        if count and start <= out_ends[count - 1]:
            out_ends[count - 1] = max(out_ends[count - 1], end)
        else:
            out_starts[count], out_ends[count] = start, end
            count += 1
    return count


@kernel
def intersect(
    starts: Longs,
    ends: Longs,
    other_starts: Longs,
    other_ends: Longs,
    out_starts: OutLongs,
    out_ends: OutLongs,
) -> int:
    """The intervals common to two unions. Returns how many there are."""
    count = i = j = 0
    while i < len(starts) and j < len(other_starts):
        start, end = max(starts[i], other_starts[j]), min(ends[i], other_ends[j])
        if start < end:
            out_starts[count], out_ends[count] = start, end
            count += 1
        if ends[i] == end:
            i += 1
        else:
            j += 1
    return count


@kernel
def covered(starts: Longs, ends: Longs, classes: Bytes, wanted: int) -> int:
    """The length of the union of the intervals whose class shares a bit with `wanted`."""
    length = 0
    reach = -FAR
    for i in range(len(starts)):
        if classes[i] & wanted and ends[i] > reach:
            length += ends[i] - max(starts[i], reach)
            reach = ends[i]
    return length


@kernel
def covered_before(starts: Longs, ends: Longs, sums: Longs, times: Longs, out: OutLongs) -> None:
    """How much of a union lies before each time. `sums[i]` is the length of its first i parts."""
    part = 0
    for i in range(len(times)):
        time = times[i]
        part = seek(ends, 0, len(ends), part, time)
        inside = max(0, time - starts[part]) if part < len(ends) else 0
        out[i] = sums[part] + inside


@kernel
def share_evenly(starts: Longs, ends: Longs, heap: OutIndexes, shares: OutFloats) -> None:
    """Split each instant evenly among the intervals that cover it."""
    running = 0  # The size of the heap, whose root is the running interval that ends first.
    now = 0
    earned = 0.0  # What an interval running since the last idle instant would have by now.
    for i in range(len(starts) + 1):
        arrival = starts[i] if i < len(starts) else FAR
        while running and ends[heap[0]] <= arrival:
            done = heap[0]
            earned += (ends[done] - now) / running
            now = ends[done]
            shares[done] = earned - shares[done]
            running -= 1
            last, slot = heap[running], 0
            while 2 * slot + 1 < running:
                child = 2 * slot + 1
                if child + 1 < running and ends[heap[child + 1]] < ends[heap[child]]:
                    child += 1
                if ends[last] <= ends[heap[child]]:
                    break
                heap[slot] = heap[child]
                slot = child
            heap[slot] = last
        if i == len(starts):
            break
        earned = earned + (arrival - now) / running if running else 0.0
        now = arrival
        shares[i] = earned
        slot = running
        while slot and ends[heap[(slot - 1) >> 1]] > ends[i]:
            heap[slot] = heap[(slot - 1) >> 1]
            slot = (slot - 1) >> 1
        heap[slot] = i
        running += 1
