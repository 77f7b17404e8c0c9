"""Linking ops to their launches, and checking the order of a stream."""

from gputrace_kernels.arrays import NULL, Indexes, Longs, OutIndexes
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
def find_leaders(
    starts: Longs, ends: Longs, streams: Indexes, current: OutIndexes, leaders: OutIndexes
) -> None:
    """Give each op the earlier op of its stream that ends last, or -1. Empty ops take no part.

    Ops are sorted by start. `current` has a place for each stream, and comes as -1.
    """
    for op in range(len(starts)):
        leaders[op] = -1
        if starts[op] == ends[op]:
            continue
        leader = leaders[op] = current[streams[op]]
        if leader < 0 or ends[op] > ends[leader]:
            current[streams[op]] = op
