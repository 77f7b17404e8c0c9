"""Pairing the events of two clocks that differ by an offset, which drifts."""

from gputrace_kernels.arrays import Doubles, Indexes, Longs, OutDoubles, OutLongs
from gputrace_kernels.jit import helper, kernel
from gputrace_kernels.search import seek

NS_PER_DRIFTED_NS = 5000
"""Two clocks part by at most 200 parts in a million."""
NS_PER_USUAL_DRIFT = 50_000
NOISE_NS = 1000
"""Ends that are closer than this are no better evidence."""


@helper
def nearest(others: Longs, low: int, high: int, hint: int, time: int) -> int:
    """Of two that are equally near, the earlier."""
    after = seek(others, low, high, min(max(hint, low), high), time)
    if after == high or (after > low and time - others[after - 1] <= others[after] - time):
        return after - 1
    return after


@kernel
def find_nearest(times: Longs, lows: Longs, highs: Longs, others: Longs, found: OutLongs) -> None:
    """For each time, the place of the nearest in `others[low:high]`, which is sorted and not
    empty."""
    place = 0
    for event in range(len(times)):
        place = nearest(others, lows[event], highs[event], place, times[event])
        found[event] = place


@kernel
def follow_clock(
    times: Longs,
    tolerances: Longs,
    lows: Longs,
    highs: Longs,
    others: Longs,
    other_tolerances: Longs,
    anchor: int,
    anchor_offset: int,
    partners: OutLongs,
    misses: OutLongs,
    offsets: OutLongs,
) -> None:
    """Walk both ways from `anchor`, at which `times` are `anchor_offset` ahead of `others`.

    An event's partner is the nearest in `others[low:high]`, and its miss is how much later than
    that it is. If the miss exceeds the lesser tolerance, and what the clocks can have drifted since
    the last pair, the partner is -1. Else the offset moves by the miss, up to that drift.
    """
    for step in (1, -1):
        offset = anchor_offset
        last_paired = times[anchor]
        place = 0
        event = anchor
        while 0 <= event < len(times):
            time = times[event] - offset
            place = nearest(others, lows[event], highs[event], place, time)
            miss = time - others[place]
            drift = abs(times[event] - last_paired) // NS_PER_DRIFTED_NS
            partners[event] = -1
            if abs(miss) <= min(tolerances[event], other_tolerances[place]) + drift:
                partners[event] = place
                offset += max(-drift, min(drift, miss))
                last_paired = times[event]
            misses[event] = miss
            offsets[event] = offset
            event += step


@kernel
def weigh_offsets(
    times: Longs,
    signatures: Indexes,
    spacings: Doubles,
    lows: Longs,
    highs: Longs,
    others: Longs,
    other_signatures: Indexes,
    earliest: int,
    latest: int,
    anchor: int,
    offsets: Longs,
    odds: OutDoubles,
    counts: OutLongs,
) -> None:
    """Judge each offset by the events 1, 2, 4 and so on from `anchor`, and the first and last.

    Each that falls from `earliest` to `latest` adds to the offset's count. If it agrees with its
    nearest in `others[low:high]`, and is closer than chance, it multiplies the offset's odds by how
    much. Offsets that are in order take constant time each.
    """
    for direction in (-1, 1):
        event = anchor
        distance = 1
        while 0 <= event + direction < len(times):
            event = min(max(anchor + direction * distance, 0), len(times) - 1)
            distance *= 2
            noise = NOISE_NS + abs(times[event] - times[anchor]) // NS_PER_USUAL_DRIFT
            signature = signatures[event]
            place = 0
            for guess in range(len(offsets)):
                time = times[event] - offsets[guess]
                if not earliest <= time <= latest:
                    continue
                counts[guess] += 1
                place = nearest(others, lows[event], highs[event], place, time)
                closeness = spacings[event] / (2 * (abs(time - others[place]) + noise))
                other = other_signatures[place]
                is_unknown = signature == 0 or other == 0
                if closeness > 1 and (is_unknown or other == signature):
                    odds[guess] *= closeness
