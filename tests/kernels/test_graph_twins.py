"""The kernels of dependencies against slow, obvious twins."""

import random
from functools import cache

import numpy as np
import pytest

from gputrace.model.group_by import order_by_group
from gputrace_kernels import graphs, streams

SEEDS = range(40)


def indexes(values):
    return np.array(values, np.int32)


def longs(values):
    return np.array(values, np.int64)


def random_graph(rng, *, has_circles=False):
    """Edges as (source, target), over nodes that are numbered in no useful order."""
    nodes = rng.sample(range(25), 25)
    pairs = [rng.sample(range(25), 2) for _ in range(rng.randrange(1, 70))]
    return [tuple(nodes[end] for end in (pair if has_circles else sorted(pair))) for pair in pairs]


def ordered(edges):
    sources, targets = map(indexes, zip(*edges, strict=True))
    by_target, offsets = order_by_group(targets, 25)
    stack, cursors, order = np.empty((3, 25), np.int32)
    states = np.zeros(25, np.uint8)
    circles = graphs.order_nodes(offsets, by_target, sources, states, stack, cursors, order)
    return order, offsets, by_target, sources, circles


@pytest.mark.parametrize("seed", SEEDS)
def test_nodes_follow_their_sources_but_for_the_edges_counted(seed):
    edges = random_graph(random.Random(seed), has_circles=seed % 2)
    order, *_, circles = ordered(edges)
    place = order.tolist().index
    assert sorted(order) == list(range(25))
    assert circles == sum(place(source) > place(target) for source, target in edges)
    assert seed % 2 or not circles


@pytest.mark.parametrize("seed", SEEDS)
def test_replay(seed):
    rng = random.Random(seed)
    edges = random_graph(rng)
    slacks, works, kinds = ([rng.randrange(most) for _ in edges] for most in (9, 30, 4))
    factors = [rng.choice((0, 0.25, 1, 3)) for _ in range(25)]

    @cache
    def twin(node):
        candidates = [
            twin(source) - slack + (factors[node] - 1) * work
            for (source, target), slack, work, kind in zip(edges, slacks, works, kinds, strict=True)
            if target == node and kind != 3
        ]
        return max(candidates, default=0)

    shifts = np.zeros(25)
    weights = (longs(slacks), longs(works), np.array(kinds, np.uint8))
    graphs.replay(*ordered(edges)[:4], *weights, 3, np.array(factors, float), shifts)
    assert shifts.tolist() == [twin(node) for node in range(25)]


@pytest.mark.parametrize("seed", SEEDS)
def test_keep_latest_and_walk_back(seed):
    rng = random.Random(seed)
    edges = random_graph(rng, has_circles=seed % 2)
    times = [rng.randrange(9) for _ in edges]
    latest, chosen = np.full(25, -1), np.full(25, -1, np.int32)
    half = len(edges) // 2
    for first, stop in ((0, half), (half, len(edges))):
        targets = indexes([target for _, target in edges[first:stop]])
        graphs.keep_latest(targets, longs(times[first:stop]), first, latest, chosen)
    for node in range(25):
        own = [edge for edge, (_, target) in enumerate(edges) if target == node]
        assert chosen[node] == max(own, key=times.__getitem__, default=-1)

    causes = [edges[edge][0] if edge >= 0 else -1 for edge in chosen]
    twin = [edges[0][1]]
    while causes[twin[-1]] not in (-1, *twin):
        twin.append(causes[twin[-1]])
    path = np.empty(25, np.int32)
    length = graphs.walk_back(twin[0], indexes(causes), np.zeros(25, np.uint8), path)
    assert path[:length].tolist() == twin


@pytest.mark.parametrize("seed", SEEDS)
def test_pass_on_times(seed):
    rng = random.Random(seed)
    edges = sorted((sorted(rng.sample(range(12), 2)) for _ in range(20)), key=lambda edge: edge[1])
    own = [rng.randrange(50) for _ in range(12)]

    def twin(node):
        return max([own[node], *(twin(source) for source, target in edges if target == node)])

    times = longs(own)
    graphs.pass_on_times(*map(indexes, zip(*edges, strict=True)), times)
    assert times.tolist() == [twin(node) for node in range(12)]


def random_ops(rng):
    starts = sorted(rng.randrange(100) for _ in range(40))
    ends = [start + rng.randrange(12) for start in starts]
    return starts, ends, [rng.randrange(3) for _ in starts]


def previous_twin(op, ends, lanes, limits):
    earlier = [other for other in range(op) if lanes[other] == lanes[op]]
    last = max(earlier, key=lambda other: (ends[other], other), default=-1)
    if last < 0 or ends[last] <= limits[op]:
        return last
    return previous_twin(last, ends, lanes, limits)


@pytest.mark.parametrize("seed", SEEDS)
def test_order_streams(seed):
    starts, ends, lanes = random_ops(random.Random(seed))
    limits = [ends[op] if lanes[op] else starts[op] for op in range(40)]
    previous = np.empty(40, np.int32)
    furthest = np.full(3, -1, np.int32)
    streams.order_streams(longs(ends), longs(limits), indexes(lanes), furthest, previous)
    assert previous.tolist() == [previous_twin(op, ends, lanes, limits) for op in range(40)]


@pytest.mark.parametrize("seed", SEEDS)
def test_guess_awaited(seed):
    rng = random.Random(seed)
    starts, ends, lanes = random_ops(rng)
    issues = [start - rng.randrange(20) for start in starts]
    by_issue = sorted(range(40), key=issues.__getitem__)
    previous = [previous_twin(op, ends, lanes, ends) for op in range(40)]
    waiters = sorted(rng.choices(range(40), k=25), key=issues.__getitem__)
    times = [issues[op] for op in waiters]
    free_times = [starts[op] - rng.randrange(9) for op in waiters]
    kinds = [rng.randrange(2) if lane else None for lane in lanes]  # Lane 0 has no collectives.
    sent_before = [
        max((other for other in range(op) if (lanes[other], kinds[other]) == key), default=-1)
        if key[1] is not None
        else streams.NO_COLLECTIVE
        for op, key in enumerate(zip(lanes, kinds, strict=True))
    ]

    twin, done = [], {lane: {-1} for lane in range(3)}
    for waiter, time, free_time in zip(waiters, times, free_times, strict=True):
        offers, awaited_so_far = {}, done[lanes[waiter]]
        for lane in sorted({0, 1, 2} - {lanes[waiter]}):
            chain = [op for op in by_issue if lanes[op] == lane and issues[op] < time][-1:]
            while chain and previous[chain[-1]] >= 0:
                chain.append(previous[chain[-1]])
            ended = [op for op in chain[: streams.MOST_STEPS_BACK] if ends[op] <= starts[waiter]]
            if not ended:
                continue
            op = ended[0]
            pending = [other for other in chain[chain.index(op) :] if other not in awaited_so_far]
            in_turn = [other for other in pending if sent_before[other] in awaited_so_far]
            if ends[op] > free_time:
                merit = (2, ends[op])
            elif in_turn:
                op = max(in_turn, key=sent_before.__getitem__)
                merit = (1, issues[op])
            else:
                merit = (int(op == chain[0]), issues[op])
            if op not in awaited_so_far:
                offers[op] = merit
        twin.append(max(offers, key=offers.get, default=-1))
        awaited_so_far.add(twin[-1])

    awaited = np.empty(25, np.int32)
    streams.guess_awaited(
        indexes(waiters),
        longs(times),
        longs(free_times),
        indexes(by_issue),
        *map(longs, (issues, starts, ends)),
        indexes(lanes),
        indexes(previous),
        indexes(sent_before),
        np.full(3, -1, np.int32),
        np.zeros(40, np.int64),
        awaited,
    )
    assert awaited.tolist() == twin
