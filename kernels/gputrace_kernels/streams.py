"""What ops wait for: the op before them on their stream, and ops of other streams."""

from gputrace_kernels.arrays import Indexes, Longs, OutIndexes, OutLongs
from gputrace_kernels.jit import helper, kernel

NO_COLLECTIVE = -2
LANE_BITS = 63
MOST_COLLECTIVES_AHEAD = 128
MOST_STEPS_BACK = 8


@kernel
def order_streams(
    ends: Longs, limits: Longs, lanes: Indexes, furthest: OutIndexes, previous: OutIndexes
) -> None:
    """For each op, the earlier one of its lane that ends last, or -1. If that one ends after the
    op's limit, the op ran beside it, and follows what it followed.

    Ops are sorted by start. `furthest` comes as -1 for each lane.
    """
    for op in range(len(ends)):
        last = furthest[lanes[op]]
        if last < 0 or ends[last] <= limits[op]:
            previous[op] = last
        else:
            previous[op] = previous[last]
        if last < 0 or ends[last] <= ends[op]:
            furthest[lanes[op]] = op


@helper
def _last_ended(op: int, time: int, ends: Longs, previous: Indexes) -> int:
    """`op`, or else one of the few before it on its lane, that ended by `time`; or -1."""
    for _ in range(MOST_STEPS_BACK):
        if op < 0 or ends[op] <= time:
            return op
        op = previous[op]
    return -1


@helper
def _next_in_turn(
    newest: int, lane_bit: int, previous: Indexes, sent_before: Indexes, awaited_by: OutLongs
) -> int:
    """A collective up to `newest` on its lane whose turn it is, or -1. Of several kinds, it is of
    the one that was awaited last."""
    op = newest
    found = -1
    for _ in range(MOST_COLLECTIVES_AHEAD):
        if op < 0 or sent_before[op] == NO_COLLECTIVE:
            break
        earlier = sent_before[op]
        is_next = earlier < 0 or awaited_by[earlier] & lane_bit != 0
        is_better = found < 0 or earlier > sent_before[found]
        if is_next and is_better and awaited_by[op] & lane_bit == 0:
            found = op
        op = previous[op]
    return found


@kernel
def guess_awaited(
    waiters: Indexes,
    wait_times: Longs,
    free_times: Longs,
    by_issue: Indexes,
    issues: Longs,
    starts: Longs,
    ends: Longs,
    lanes: Indexes,
    previous: Indexes,
    sent_before: Indexes,
    latest: OutIndexes,
    awaited_by: OutLongs,
    awaited: OutIndexes,
) -> None:
    """For each call that makes an op wait for another lane, the op that it likely awaits, or -1.

    Calls are sorted by time. Each other lane offers its last op that was issued before the call and
    ended before the waiter began, unless the waiter's lane has awaited it already. The best offer
    is the last to end after the waiter's `free_time`, since that explains a delay. Next comes a
    lane's latest op or a collective in its turn, and then the one issued last.

    Programs launch collectives ahead, and wait for those of one kind in turn. So with no delay to
    explain, a lane offers one that is not awaited yet, while the one `sent_before` it is. That
    is -1 for the first of a kind, and `NO_COLLECTIVE` for other ops.

    `latest` comes as -1 for each lane. `awaited_by` comes as 0, and gets a bit for each lane.
    """
    issued = 0
    for call in range(len(waiters)):
        while issued < len(by_issue) and issues[by_issue[issued]] < wait_times[call]:
            op = by_issue[issued]
            latest[lanes[op]] = op
            issued += 1
        waiter = waiters[call]
        lane_bit = 1 << (lanes[waiter] % LANE_BITS)
        best, best_rank, best_time = -1, -1, 0
        for lane in range(len(latest)):
            if lane == lanes[waiter]:
                continue
            offer = _last_ended(latest[lane], starts[waiter], ends, previous)
            if offer < 0:
                continue
            in_turn = _next_in_turn(offer, lane_bit, previous, sent_before, awaited_by)
            if ends[offer] > free_times[call]:
                rank, time = 2, ends[offer]
            elif in_turn >= 0:
                offer = in_turn
                rank, time = 1, issues[offer]
            elif offer == latest[lane]:
                rank, time = 1, issues[offer]
            else:
                rank, time = 0, issues[offer]
            if awaited_by[offer] & lane_bit != 0:
                continue
            if rank > best_rank or (rank == best_rank and time > best_time):
                best, best_rank, best_time = offer, rank, time
        awaited[call] = best
        if best >= 0:
            awaited_by[best] |= lane_bit
