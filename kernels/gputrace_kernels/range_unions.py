"""Owned time without visiting the owned ops, for traces nested too deeply to visit them all."""

from gputrace_kernels.arrays import FAR, Indexes, Longs, OutBytes, OutIndexes, OutLongs, Table
from gputrace_kernels.jit import helper, kernel
from gputrace_kernels.ownership import hull

_MIXED = -2


@kernel
def find_separable(
    offsets: Longs,
    lows: Longs,
    highs: Indexes,
    distinct: int,
    ops: Indexes,
    starts: Longs,
    ends: Longs,
    tree: Table,
    separable: OutBytes,
) -> None:
    """Mark the groups whose claims share no op and no time, so that their lengths just add up.

    No op stands twice among the first `distinct` positions.
    """
    for group in range(len(offsets) - 1):
        first, stop = offsets[group], offsets[group + 1]
        apart = stop - first <= 1 or highs[stop - 1] <= distinct
        reach = -FAR
        for claim in range(first, stop):
            start, end = hull(ops, starts, ends, tree, lows[claim], highs[claim])
            apart &= start >= reach
            reach = max(reach, end)
        separable[group] = apart


@helper
def _credit(credits: OutLongs, position: int, length: int) -> None:
    position += 1
    while position < len(credits):
        credits[position] += length
        position += position & -position


@helper
def _credited_before(credits: OutLongs, position: int) -> int:
    total = 0
    while position > 0:
        total += credits[position]
        position &= position - 1
    return total


@kernel
def union_lengths(
    firsts: Longs,
    lasts: Longs,
    times: Longs,
    lows: Longs,
    highs: Longs,
    painters: OutIndexes,
    credits: OutLongs,
    stack: OutLongs,
    lengths: OutLongs,
) -> None:
    """For each query, the length of the union of the intervals at positions [low, high).

    Interval i is `times[firsts[i]]` to `times[lasts[i]]`. Queries are sorted by `highs`. Each
    interval in turn paints over the earlier ones, and a Fenwick tree (`credits`, zeroed, one longer
    than `firsts`) holds how much of each still shows. `painters` is a segment tree over `times`,
    four times as long and filled with -1. `stack` has 400 places.
    """
    painted = 0
    for query in range(len(lows)):
        while painted < highs[query]:
            first, last = firsts[painted], lasts[painted]
            stack[0], stack[1], stack[2] = 1, 0, len(times) - 1
            depth = 3 if first < last else 0
            while depth:
                depth -= 3
                node, left, right = stack[depth], stack[depth + 1], stack[depth + 2]
                if right <= first or last <= left:
                    continue
                painter = painters[node]
                within = first <= left and right <= last
                painters[node] = painted if within else _MIXED
                if painter != _MIXED and within:
                    if painter >= 0:
                        _credit(credits, painter, times[left] - times[right])
                    continue
                if painter != _MIXED:
                    painters[2 * node] = painters[2 * node + 1] = painter
                middle = (left + right) >> 1
                stack[depth], stack[depth + 1], stack[depth + 2] = 2 * node, left, middle
                stack[depth + 3], stack[depth + 4], stack[depth + 5] = 2 * node + 1, middle, right
                depth += 6
            _credit(credits, painted, times[last] - times[first])
            painted += 1
        lengths[query] = _credited_before(credits, painted) - _credited_before(credits, lows[query])
