"""Idle time and its causes.

A gap is five *edges*, in order. The four stretches between them are its host, launch, queued and
unknown parts. The edges of all gaps together are one sorted array.
"""

from gputrace_kernels.arrays import (
    FAR,
    NULL,
    Indexes,
    Longs,
    OutIndexes,
    OutLongs,
    OutTable,
    Table,
)
from gputrace_kernels.jit import kernel
from gputrace_kernels.search import seek

CAUSES = 4
EDGES = CAUSES + 1


@kernel
def find_gaps(
    starts: Longs,
    ends: Longs,
    launch_starts: Longs,
    launch_ends: Longs,
    before: OutIndexes,
    after: OutIndexes,
    edges: OutTable,
) -> int:
    """Find the gaps among ops sorted by start, and return how many there are.

    The first gap runs from the far past to the first op and the last from the last op to the far
    future; `before` or `after` is -1 there. With no op at all they are one. A launch start of NULL
    means that there is no launch.
    """
    count = 0
    reach, leader = -FAR, -1
    for i in range(len(starts)):
        if starts[i] == ends[i]:
            continue
        if starts[i] > reach:
            first, rival = i, i + 1
            while rival < len(starts) and starts[rival] == starts[i]:
                candidate = ends[rival] > starts[rival] and launch_starts[rival] != NULL
                if candidate and (
                    launch_starts[first] == NULL or launch_starts[rival] < launch_starts[first]
                ):
                    first = rival
                rival += 1
            linked = launch_starts[first] != NULL
            before[count], after[count] = leader, first
            edges[count, 0] = reach
            edges[count, 1] = min(max(launch_starts[first], reach), starts[i]) if linked else reach
            edges[count, 2] = min(max(launch_ends[first], reach), starts[i]) if linked else reach
            edges[count, 3] = starts[i] if linked else reach
            edges[count, 4] = starts[i]
            count += 1
        if ends[i] > reach:
            reach, leader = ends[i], i
    before[count], after[count] = leader, -1
    edges[count, 0] = reach
    for edge in range(1, EDGES):
        edges[count, edge] = FAR
    return count + 1


@kernel
def sum_causes(edges: Table, sums: OutTable) -> None:
    """`sums[g]` becomes the idle time of each cause in the gaps before g; it has one more row."""
    for cause in range(CAUSES):
        sums[0, cause] = 0
    for gap in range(len(edges)):
        for cause in range(CAUSES):
            sums[gap + 1, cause] = sums[gap, cause] + edges[gap, cause + 1] - edges[gap, cause]


@kernel
def measure_extents(
    starts: Longs,
    ends: Longs,
    groups: Indexes,
    latest: int,
    edges: Longs,
    sums: Table,
    reaches: OutLongs,
    totals: OutTable,
) -> None:
    """Add to each group's row of `totals` the idle time of each cause within the union of its
    intervals, and then the length of that union.

    `starts` is sorted. `edges` is flat, and covers all time. `reaches` comes as the earliest time
    that counts, and `latest` is the last.
    """
    position = 0
    last = len(edges) - 1
    for i in range(len(starts)):
        group, end = groups[i], min(ends[i], latest)
        if group < 0:
            continue
        start = max(starts[i], reaches[group])
        if start >= end:
            continue
        reaches[group] = end
        totals[group, CAUSES] += end - start
        position = seek(edges, 0, last, position, start)
        final = seek(edges, position, last, position, end)
        if final == position:  # Most ranges are short, and cross no edge.
            if position % EDGES:
                totals[group, position % EDGES - 1] += end - start
            continue
        first_gap, final_gap = position // EDGES, final // EDGES
        for cause in range(CAUSES):
            low, high = edges[final_gap * EDGES + cause], edges[final_gap * EDGES + cause + 1]
            until_end = sums[final_gap, cause] + min(max(end, low), high) - low
            low, high = edges[first_gap * EDGES + cause], edges[first_gap * EDGES + cause + 1]
            until_start = sums[first_gap, cause] + min(max(start, low), high) - low
            totals[group, cause] += until_end - until_start
