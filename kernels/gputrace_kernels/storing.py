"""What every event passes through on its way into a store.

With NumPy each of these is several passes, and threads wait for Python's lock after every one.
"""

from gputrace_kernels.arrays import FAR, GREATEST, NULL, Longs, OutBytes, OutLongs
from gputrace_kernels.jit import kernel


@kernel
def find_durations(
    starts: Longs,
    ends: Longs,
    limit: int,
    may_be_at_zero: int,
    durations: OutLongs,
    timed: OutBytes,
) -> tuple[int, int]:
    """Mark the events whose times are in order, within `limit` of zero, and not both zero.
    Returns their number, and their first start or else `limit`."""
    count = 0
    first_start = limit
    for row in range(len(starts)):
        start, end = starts[row], ends[row]
        is_timed = (-limit < start) & (start <= end) & (end < limit)
        is_timed &= (start | end | may_be_at_zero) != 0
        timed[row] = is_timed
        durations[row] = end - start if is_timed else 0
        count += is_timed
        first_start = min(first_start, start if is_timed else limit)
    return count, first_start


@kernel
def find_bounds(starts: Longs, durations: Longs, correlations: Longs) -> tuple[int, int, int]:
    """The last end; and the least and greatest of the ids that can link, or else 1 and 0."""
    last_end = -FAR
    for row in range(len(starts)):
        last_end = max(last_end, starts[row] + durations[row])
    least, greatest = GREATEST, NULL
    for row in range(len(correlations)):
        id = correlations[row]
        can_link = (id != 0) & (id != NULL)
        least = min(least, id if can_link else GREATEST)
        greatest = max(greatest, id if can_link else NULL)
    if greatest == NULL:
        return last_end, 1, 0
    return last_end, least, greatest
