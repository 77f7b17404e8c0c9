"""Arithmetic on half-open intervals, sorted by start. Empty intervals take no part."""

from gputrace_kernels.arrays import (
    FAR,
    NULL,
    Bytes,
    Indexes,
    Longs,
    OutBytes,
    OutIndexes,
    OutLongs,
)
from gputrace_kernels.jit import helper, kernel
from gputrace_kernels.search import seek

SHARE_PARTS = 232_792_560
"""Shares are integers, in this many parts of a nanosecond. Every number up to 22 divides it."""

_NEVER = 2**63 - 1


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
def cover_by_group(
    window_starts: Longs,
    window_ends: Longs,
    sums: Longs,
    starts: Longs,
    ends: Longs,
    groups: Indexes,
    reaches: OutLongs,
    totals: OutLongs,
) -> None:
    """Add to each group's total the length of the union of its intervals, within a window.

    `starts` is sorted, and `sums[i]` is the window's length before its i-th interval. `reaches`
    comes as -FAR. Negative groups are left out.
    """
    count = len(window_starts)
    first = 0
    for i in range(len(starts)):
        group, end = groups[i], ends[i]
        if group < 0:
            continue
        start = max(starts[i], reaches[group])
        if start >= end:
            continue
        reaches[group] = end
        first = seek(window_ends, 0, count, first, start + 1)
        if first == count or end <= window_starts[first]:
            continue
        last = seek(window_starts, first, count, first, end) - 1
        before = max(0, start - window_starts[first])
        after = max(0, window_ends[last] - end)
        totals[group] += sums[last + 1] - sums[first] - before - after


@kernel
def covered_before(starts: Longs, ends: Longs, sums: Longs, times: Longs, out: OutLongs) -> None:
    """How much of a union lies before each time, less `FAR`, which keeps that within the range of
    times. `sums[i]` is the length of its first i parts."""
    part = 0
    for i in range(len(times)):
        time = times[i]
        part = seek(ends, 0, len(ends), part, time)
        inside = max(0, time - starts[part]) if part < len(ends) else 0
        out[i] = sums[part] + inside - FAR


@kernel
def touch(starts: Longs, ends: Longs, firsts: Longs, lasts: Longs, touching: OutBytes) -> None:
    """Whether each interval has an instant in a union. An empty one counts as its start."""
    part = 0
    earlier_end = start = end = 0  # Most intervals start before the same part as the last one.
    for i in range(len(firsts)):
        first = firsts[i]
        if not earlier_end <= first < end:
            part = seek(ends, 0, len(ends), part, first + 1)
            earlier_end = ends[part - 1] if part else NULL
            start = starts[part] if part < len(ends) else _NEVER
            end = ends[part] if part < len(ends) else _NEVER
        touching[i] = start < max(lasts[i], first + 1)


@helper
def _share_of(start: int, end: int, running: int) -> tuple[int, int]:
    """One of `running` equal shares of a stretch: nanoseconds, and parts of one.

    It is a difference of two rounded readings, so a stretch that is cut in two gives the same sum.
    """
    if running == 1:
        return end - start, 0
    whole = end // running - start // running
    parts = end % running * SHARE_PARTS // running - start % running * SHARE_PARTS // running
    return whole, parts


@helper
def _pop(heap: OutIndexes, size: int, ends: Longs) -> None:
    """Remove the root, which leaves `size` intervals."""
    last, slot = heap[size], 0
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        if child + 1 < size and ends[heap[child + 1]] < ends[heap[child]]:
            child += 1
        if ends[last] <= ends[heap[child]]:
            break
        heap[slot] = heap[child]
        slot = child
    heap[slot] = last


@helper
def _push(heap: OutIndexes, size: int, ends: Longs, interval: int) -> None:
    slot = size
    while slot and ends[heap[(slot - 1) >> 1]] > ends[interval]:
        heap[slot] = heap[(slot - 1) >> 1]
        slot = (slot - 1) >> 1
    heap[slot] = interval


@kernel
def share_evenly(
    starts: Longs, ends: Longs, heap: OutIndexes, wholes: OutLongs, parts: OutLongs
) -> None:
    """Split each instant evenly among the intervals that cover it. An interval's share is its
    `wholes` of nanoseconds, and fewer than `SHARE_PARTS` of `parts`."""
    running = 0  # The size of the heap, whose root is the running interval that ends first.
    now = 0
    earned_whole = earned_parts = 0  # What an interval that had always run would have by now.
    for i in range(len(starts) + 1):
        arrival = starts[i] if i < len(starts) else FAR
        while running:
            first = heap[0]
            until = min(ends[first], arrival)
            whole, part = _share_of(now, until, running)
            earned_whole += whole
            earned_parts += part
            now = until
            if ends[first] > arrival:
                break
            part = earned_parts - parts[first]
            wholes[first] = earned_whole - wholes[first] + part // SHARE_PARTS
            parts[first] = part % SHARE_PARTS
            running -= 1
            _pop(heap, running, ends)
        if i < len(starts):
            now = arrival
            wholes[i], parts[i] = earned_whole, earned_parts
            _push(heap, running, ends, i)
            running += 1
