"""The kernels that pair two clocks' events, against slow twins."""

import random

import numpy as np
import pytest

from gputrace_kernels.clocks import (
    NOISE_NS,
    NS_PER_DRIFTED_NS,
    NS_PER_USUAL_DRIFT,
    find_nearest,
    follow_clock,
    weigh_offsets,
)

SEEDS = range(100)


def slow_nearest(time, low, high, others):
    """Of two that are equally near, the earlier."""
    return min(others[low:high], key=lambda other: (abs(time - other), other))


def slow_follow(own, others, anchor, anchor_offset):
    """By event: its partner's place, its miss and the offset. All times differ."""
    results = {}
    for events in (range(anchor, len(own)), range(anchor, -1, -1)):
        offset, last_paired = anchor_offset, own[anchor][0]
        for event in events:
            time, tolerance, low, high = own[event]
            place = min(range(low, high), key=lambda each: abs(time - offset - others[each][0]))
            miss = time - offset - others[place][0]
            drift = abs(time - last_paired) // NS_PER_DRIFTED_NS
            if abs(miss) > min(tolerance, others[place][1]) + drift:
                place = -1
            else:
                offset += sorted([-drift, miss, drift])[1]
                last_paired = time
            results[event] = (place, miss, offset)
    return [results[event] for event in range(len(own))]


def slow_weigh(own, others, bounds, anchor, offset):
    """The odds and the count. All times differ."""
    distances = {sign * 2**power for power in range(10) for sign in (-1, 1)}
    sample = {0, len(own) - 1} | {n for n in range(len(own)) if n - anchor in distances}
    odds, count = 1, 0
    for time, signature, spacing, low, high in (own[n] for n in sample - {anchor}):
        if not bounds[0] <= time - offset <= bounds[1]:
            continue
        count += 1
        other, other_signature = min(others[low:high], key=lambda o: abs(time - offset - o[0]))
        drift = abs(time - own[anchor][0]) // NS_PER_USUAL_DRIFT
        if len({signature, other_signature} - {0}) < 2:
            odds *= max(1, spacing / (2 * (abs(time - offset - other) + drift + NOISE_NS)))
    return odds, count


def columns(rows):
    return [np.array(column, np.int64) for column in zip(*rows, strict=True)]


def sorted_groups(dice, draw_times):
    """Times that are sorted within each group, and each group's bounds."""
    times, bounds = [], []
    for _ in range(dice.randint(1, 3)):
        group = sorted(draw_times(dice.randint(1, 20)))
        bounds.append((len(times), len(times) + len(group)))
        times += group
    return times, bounds


@pytest.mark.parametrize("seed", SEEDS)
def test_find_nearest(seed):
    dice = random.Random(seed)
    others, bounds = sorted_groups(dice, lambda count: dice.choices(range(40), k=count))
    events = [(dice.randrange(-5, 45), *dice.choice(bounds)) for _ in range(30)]
    found = np.empty(len(events), np.int64)
    find_nearest(*columns(events), np.array(others), found)
    for place, (time, low, high) in zip(found, events, strict=True):
        assert low <= place < high
        assert others[place] == slow_nearest(time, low, high, others)


@pytest.mark.parametrize("seed", SEEDS)
def test_follow_clock(seed):
    dice = random.Random(seed)
    times, bounds = sorted_groups(dice, lambda count: dice.sample(range(0, 10**6, 1000), count))
    others = [(time, dice.randrange(60)) for time in times]
    offset = dice.randrange(-(10**18), 10**18)
    own = []
    for low, high in dice.choices(bounds, k=dice.randint(1, 30)):
        miss = dice.choice([dice.randint(-60, 60), dice.randint(-5000, 5000)])
        own.append((dice.choice(times[low:high]) + offset + miss, dice.randrange(60), low, high))
    own.sort()
    anchor = dice.randrange(len(own))
    results = np.empty((3, len(own)), np.int64)
    follow_clock(*columns(own), *columns(others), anchor, offset, *results)
    assert list(map(tuple, results.T.tolist())) == slow_follow(own, others, anchor, offset)


@pytest.mark.parametrize("seed", SEEDS)
def test_weigh_offsets(seed):
    dice = random.Random(seed)
    times, groups = sorted_groups(dice, lambda count: dice.sample(range(0, 10**6, 1000), count))
    others = [(time, dice.randrange(3)) for time in times]
    own = sorted(
        (dice.randrange(10**6), dice.randrange(3), dice.randrange(1, 10**6), *group)
        for group in dice.choices(groups, k=dice.randint(1, 40))
    )
    bounds = sorted(dice.sample(range(10**6), 2))
    anchor = dice.randrange(len(own))
    offsets = np.array(dice.sample(range(-(10**5), 10**5), 10))
    odds, counts = np.ones(len(offsets)), np.zeros(len(offsets), np.int64)
    ends, signatures, spacings, lows, highs = columns(own)
    events = (ends, signatures.astype(np.int32), spacings.astype(float), lows, highs)
    other_ends, other_signatures = columns(others)
    partners = (other_ends, other_signatures.astype(np.int32))
    weigh_offsets(*events, *partners, *bounds, anchor, offsets, odds, counts)
    expected = [slow_weigh(own, others, bounds, anchor, offset) for offset in offsets.tolist()]
    assert odds.tolist() == pytest.approx([each for each, _ in expected])
    assert counts.tolist() == [count for _, count in expected]
