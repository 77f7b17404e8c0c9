"""Linking ops to their launches, and checking the order of a stream."""

from gputrace_kernels.arrays import NULL, Indexes, Longs, OutIndexes, OutLongs
from gputrace_kernels.jit import kernel
from gputrace_kernels.search import seek


@kernel
def link(wanted: Longs, correlations: Longs, calls: Indexes, launches: OutIndexes) -> None:
    """For each wanted correlation id, the first call that has it, or -1.

    `correlations` is sorted, and `calls` says whose each one is. Ids 0 and null link nothing.
    """
    count = len(correlations)
    position = 0
    for i in range(len(wanted)):
        launches[i] = -1
        if wanted[i] != 0 and wanted[i] != NULL:
            position = seek(correlations, 0, count, position, wanted[i])
            if position < count and correlations[position] == wanted[i]:
                launches[i] = calls[position]


@kernel
def count_overlaps(
    starts: Longs,
    ends: Longs,
    streams: Indexes,
    tolerance: int,
    many: int,
    leaders: OutIndexes,
    swallowed: OutLongs,
) -> tuple[int, int]:
    """Count the ops that start more than `tolerance` before an earlier op of their stream ends,
    and the ops that wholly cover `many` later ones.

    Ops are sorted by start. Per stream, `leaders` comes as -1 and `swallowed` as 0.
    """
    overlapping = dominant = 0
    for i in range(len(starts)):
        stream = streams[i]
        if starts[i] == ends[i]:
            continue
        leader = leaders[stream]
        if leader >= 0 and starts[i] + tolerance < ends[leader]:
            overlapping += 1
        if leader >= 0 and ends[i] <= ends[leader]:
            swallowed[stream] += 1
            dominant += swallowed[stream] == many
        else:
            leaders[stream] = i
            swallowed[stream] = 0
    return overlapping, dominant
