"""The ops on either side of a slice of time, which bound the gaps that cross its edges."""

from gputrace_kernels.arrays import NULL, Indexes, Longs, OutIndexes
from gputrace_kernels.jit import kernel


@kernel
def find_neighbours(
    starts: Longs,
    ends: Longs,
    launch_starts: Longs,
    lanes: Indexes,
    start: int,
    end: int,
    before: OutIndexes,
    after: OutIndexes,
) -> None:
    """For each lane, the last op to end by `start`, and the first to start from `end` on.

    Ops are sorted by start, and empty ones take no part. Ties go as in `idle.find_gaps`. `before`
    and `after` come as -1.
    """
    for op in range(len(starts)):
        if starts[op] == ends[op]:
            continue
        lane = lanes[op]
        if ends[op] <= start and (before[lane] < 0 or ends[op] > ends[before[lane]]):
            before[lane] = op
        if starts[op] < end:
            continue
        rival = after[lane]
        if rival < 0:
            after[lane] = op
        elif starts[op] == starts[rival] and launch_starts[op] != NULL:
            launched_first = launch_starts[op] < launch_starts[rival]
            if launched_first or launch_starts[rival] == NULL:
                after[lane] = op
