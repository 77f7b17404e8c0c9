"""Each sweep kernel against a slow, obvious twin.

The ownership and idle kernels work together, and meet their twin, `support.naive`, in
`tests/reports/test_against_naive.py`. The readers' kernels meet `sqlite3` and `json` in
`tests/readers`.
"""

import random
import re
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from gputrace import intervals
from gputrace.model import arrays, group_by
from gputrace.model.arrays import distinct_values, order_by
from gputrace.model.conventions import with_counters
from gputrace.readers.plumbing.texts import decode_texts, split_counters
from gputrace.timeline.rows import Rows
from gputrace.timeline.window import Window
from gputrace_kernels import grouping, idle, launches, neighbours, nesting, range_unions
from gputrace_kernels import intervals as sweeps
from gputrace_kernels.arrays import FAR, NULL


@pytest.fixture(params=range(25))
def rng(request):
    return random.Random(request.param)


def spans(rng, longest=20):
    """Sorted by start, the longer first."""
    starts = [rng.randrange(-20, 80) for _ in range(rng.randrange(30))]
    return sorted(((s, s + rng.randrange(longest)) for s in starts), key=lambda p: (p[0], -p[1]))


def columns(pairs):
    return longs(start for start, _ in pairs), longs(end for _, end in pairs)


def longs(values):
    return np.array(list(values), np.int64)


def indexes(length, value=0):
    return np.full(length, value, np.int32)


def positions(length):
    return np.arange(length, dtype=np.int32)


def instants(pairs):
    return {t for start, end in pairs for t in range(start, end)}


def test_sorting_is_stable(rng):
    values = [rng.randrange(rng.choice((3, 1000))) for _ in range(rng.randrange(200))]
    cuts = [0, *sorted(rng.choices(range(len(values) + 1), k=3)), len(values)]
    keys, order = longs(values), positions(len(values))
    group_by.sort_within(longs(cuts), keys, order)
    expected = [i for a, b in pairwise(cuts) for i in sorted(range(a, b), key=values.__getitem__)]
    assert (order.tolist(), keys.tolist()) == (expected, [values[i] for i in expected])


def test_taking_stretches(rng, monkeypatch):
    monkeypatch.setattr(arrays, "_FEW_STRETCHES", rng.choice((2, 100)))
    values = [rng.randrange(99) for _ in range(12)]
    places = rng.choice((sorted, list))(rng.sample(range(12), rng.randrange(13)))
    taken = arrays.take_stretches(pa.table({"value": values}), places)
    assert taken["value"].to_pylist() == [values[place] for place in places]


def test_grouping(rng):
    count = rng.randrange(9)
    codes = [rng.randrange(-1, count) for _ in range(rng.randrange(50))]
    order, offsets = group_by.order_by_group(np.array(codes, np.int32), count)
    for code in range(count):
        members = order[offsets[code] : offsets[code + 1]].tolist()
        assert members == [i for i, other in enumerate(codes) if other == code]


def test_numbering_and_adding_by_key(rng):
    values = (NULL, -1, 0, 1, 2**40, 2**62)
    rows = [tuple(rng.choices(values, k=3)) for _ in range(rng.randrange(1, 200))]
    keys = [longs(column) for column in zip(*rows, strict=True)]
    numbers, firsts = group_by.number_rows(keys, len(rows))
    distinct = list(dict.fromkeys(rows))
    assert numbers.tolist() == [distinct.index(row) for row in rows]
    assert firsts.tolist() == [rows.index(row) for row in distinct]
    sums = group_by.sum_by(numbers - 1, np.arange(len(rows)) + 2**53, len(distinct))
    expected = [sum(i + 2**53 for i, row in enumerate(rows) if row == key) for key in distinct]
    assert sums.tolist() == [*expected[1:], 0]
    assert order_by(*keys).tolist() == sorted(range(len(rows)), key=rows.__getitem__)


def test_neighbours(rng):
    pairs = spans(rng)
    lanes = [rng.randrange(2) for _ in pairs]
    launched = [rng.choice((NULL, 1, 2)) for _ in pairs]
    start, end = sorted(rng.choices(range(-20, 90), k=2))
    before, after = indexes(2, -1), indexes(2, -1)
    neighbours.find_neighbours(
        *columns(pairs), longs(launched), np.array(lanes, np.int32), start, end, before, after
    )
    for lane in range(2):
        ops = [i for i, (a, b) in enumerate(pairs) if a < b and lanes[i] == lane]
        ended = [i for i in ops if pairs[i][1] <= start]
        later = [i for i in ops if pairs[i][0] >= end]
        assert before[lane] == max(ended, key=lambda i: pairs[i][1], default=-1)
        assert after[lane] == min(
            later, key=lambda i: (pairs[i][0], launched[i] == NULL, launched[i]), default=-1
        )


def test_interval_arithmetic(rng):
    first, second = spans(rng, 8), spans(rng, 8)
    rng.shuffle(first)
    one, other = instants(first), instants(second)
    for (starts, ends), expected in (
        (intervals.union(*columns(first)), one),
        (
            intervals.gaps(*columns(first)),
            set(range(min(one, default=0), max(one, default=0))) - one,
        ),
        (intervals.intersect(*columns(first), *columns(second)), one & other),
        (intervals.subtract(*columns(first), *columns(second)), one - other),
    ):
        assert instants(zip(starts, ends, strict=True)) == expected
        assert (starts < ends).all()
        assert (ends[:-1] < starts[1:]).all()


def test_covered(rng):
    pairs = spans(rng)
    classes = [rng.choice((1, 2, 4)) for _ in pairs]
    chosen = [pair for pair, bit in zip(pairs, classes, strict=True) if bit != 2]
    assert sweeps.covered(*columns(pairs), np.array(classes, np.uint8), 5) == len(instants(chosen))


def test_a_window_s_clock_runs_only_inside_it(rng):
    pairs, times = spans(rng, 6), [rng.randrange(-30, 110) for _ in range(40)]
    clock = Window.union(*columns(pairs)).clock(longs([-100, *times]))
    assert (clock[1:] - clock[0]).tolist() == [
        sum(t < time for t in instants(pairs)) for time in times
    ]


def test_a_window_outside_another(rng):
    own, other = spans(rng, 6), spans(rng, 4)
    left = Window.union(*columns(own)).outside(Window.union(*columns(other)))
    assert (left.starts < left.ends).all()
    assert instants(zip(left.starts, left.ends, strict=True)) == instants(own) - instants(other)


def test_each_group_s_union_within_a_window(rng):
    inside, pairs = spans(rng, longest=5), spans(rng)
    groups = np.array([rng.randrange(-1, 3) for _ in pairs], np.int32)
    totals = Window.union(*columns(inside)).overlap_by_group(*columns(pairs), groups, 3)
    for group, total in enumerate(totals):
        own = [pair for pair, each in zip(pairs, groups, strict=True) if each == group]
        assert total == len(instants(own) & instants(inside))


@pytest.mark.parametrize("in_order", [True, False])
def test_what_touches_a_window(rng, in_order):
    inside, events = spans(rng, 6), spans(rng, 4)
    if not in_order:
        rng.shuffle(events)
    assert Window.union(*columns(inside)).touches(*columns(events)).tolist() == [
        bool({start, *range(start, end)} & instants(inside)) for start, end in events
    ]


def shares_of(pairs):
    wholes, parts = np.empty((2, len(pairs)), np.int64)
    sweeps.share_evenly(*columns(pairs), indexes(len(pairs)), wholes, parts)
    both = zip(wholes.tolist(), parts.tolist(), strict=True)
    return [whole + Fraction(part, sweeps.SHARE_PARTS) for whole, part in both]


def test_even_shares(rng):
    pairs = spans(rng)
    assert shares_of(pairs) == [
        sum(Fraction(1, sum(a <= t < b for a, b in pairs)) for t in range(*pair)) for pair in pairs
    ]


def test_shares_that_must_be_rounded_add_up_across_a_cut(rng):
    pairs = sorted([*spans(rng), *[(-20, 100)] * 23])
    cut = rng.randrange(-20, 100)
    earlier = shares_of([(min(a, cut), min(b, cut)) for a, b in pairs])
    later = shares_of([(max(a, cut), max(b, cut)) for a, b in pairs])
    assert [a + b for a, b in zip(earlier, later, strict=True)] == shares_of(pairs)


def test_linking(rng):
    ids = sorted(rng.choices((NULL, *range(12)), k=15))
    wanted = rng.choices((NULL, *range(14)), k=30)
    found = indexes(30)
    launches.link(longs(wanted), longs(ids), positions(15), found)
    assert found.tolist() == [ids.index(w) if w in ids and w > 0 else -1 for w in wanted]


def test_an_op_s_launch_is_the_head_of_the_last_chain_before_it(rng):
    calls = [(rng.randrange(1, 4), start, end) for start, end in spans(rng, longest=8)]
    ops = [(rng.randrange(5), rng.randrange(-30, 90)) for _ in range(20)]
    cut = rng.randrange(len(calls) + 1)
    earlier_reaches, linked = np.full(len(ops), NULL), [None] * len(ops)
    for batch in (calls[:cut], calls[cut:]):
        batch = sorted(batch, key=lambda call: call[0])
        ids, starts, ends = (longs(call[place] for call in batch) for place in range(3))
        heads, reaches, found = indexes(len(batch)), longs(ends), indexes(len(ops))
        launches.chain_calls(ids, starts, ends, heads, reaches)
        launches.link_launches(*columns(ops), ids, starts, heads, reaches, earlier_reaches, found)
        linked = [batch[new] if new >= 0 else old for old, new in zip(linked, found, strict=True)]
    for (id, start), launch in zip(ops, linked, strict=True):
        own = [call for call in calls if call[0] == id]
        firsts = [c for n, c in enumerate(own) if all(other[2] <= c[1] for other in own[:n])]
        in_time = [call for call in firsts if call[1] <= start]
        assert launch == (in_time[-1] if in_time else next(iter(firsts), None))


def test_the_completion_clock(rng):
    issued = spans(rng, longest=40)
    issues, ends = columns(issued)
    times = longs(rng.randrange(-30, 130) for _ in range(40))
    done = np.empty_like(times)
    launches.complete(issues, np.maximum.accumulate(ends), times, done)
    assert done.tolist() == [max([t, *(end for at, end in issued if at < t)]) for t in times]


def test_leaders(rng):
    pairs = spans(rng, 40)
    streams = [rng.randrange(2) for _ in pairs]
    found = indexes(len(pairs))
    launches.find_leaders(*columns(pairs), np.array(streams, np.int32), indexes(2, -1), found)
    lasting = [i for i, (start, end) in enumerate(pairs) if start < end]
    for i, leader in enumerate(found):
        earlier = [j for j in lasting if j < i and i in lasting and streams[j] == streams[i]]
        assert leader == max(earlier, key=lambda j: pairs[j][1], default=-1)


def test_gaps_are_all_that_no_op_covers(rng):
    pairs = spans(rng, 6)
    edges, unlinked = np.empty((len(pairs) + 1, idle.EDGES), np.int64), longs([NULL] * len(pairs))
    count = idle.find_gaps(
        *columns(pairs), unlinked, unlinked, indexes(len(edges)), indexes(len(edges)), edges
    )
    assert (edges[0, 0], edges[count - 1, -1]) == (-FAR, FAR)
    found = instants(np.clip(edges[:count, [0, -1]], -30, 110))
    assert found == set(range(-30, 110)) - instants(pairs)


def test_union_lengths_of_stretches(rng):
    pairs = [*spans(rng), (0, 1)]
    rng.shuffle(pairs)
    queries = sorted(
        (sorted(rng.sample(range(len(pairs) + 1), 2)) for _ in range(20)), key=lambda q: q[1]
    )
    times, codes = np.unique(np.append(*columns(pairs)), return_inverse=True)
    scratch = indexes(4 * len(times), -1), longs([0] * (len(pairs) + 1)), longs([0] * 400)
    lengths = longs([0] * 20)
    range_unions.union_lengths(*np.split(codes, 2), times, *columns(queries), *scratch, lengths)
    assert lengths.tolist() == [len(instants(pairs[low:high])) for low, high in queries]


def test_innermost(rng):
    pairs, times = spans(rng), sorted(rng.choices(range(-30, 110), k=40))
    found = indexes(40)
    nesting.innermost(
        positions(len(pairs)), *columns(pairs), longs(times), indexes(len(pairs)), found
    )
    open_then = ([i for i, (a, b) in enumerate(pairs) if a <= t < b] for t in times)
    assert found.tolist() == [max(candidates, default=-1) for candidates in open_then]


def test_parents(rng):
    pairs = spans(rng, 50)
    stack, parents, depths = (indexes(len(pairs)) for _ in range(3))
    nesting.find_parents(positions(len(pairs)), columns(pairs)[1], 100, stack, parents, depths)
    holders = ([j for j in range(i) if pairs[j][1] >= end] for i, (_, end) in enumerate(pairs))
    assert parents.tolist() == [max(candidates, default=-1) for candidates in holders]
    assert depths.tolist() == [depths[parent] + 1 if parent >= 0 else 0 for parent in parents]


def test_what_occupies_a_gap(rng):
    pairs, gaps = (
        spans(rng),
        [(start, start + rng.randrange(1, 15)) for start in range(-20, 90, 15)],
    )
    found = indexes(len(gaps), -1)
    order = positions(len(pairs))
    nesting.occupy_gaps(order, *columns(pairs), *columns(gaps), longs([0] * len(gaps)), found)
    for gap, occupant in zip(gaps, found, strict=True):
        overlaps = [len(instants([gap]) & instants([pair])) for pair in pairs]
        most = [i for i, overlap in enumerate(overlaps) if 2 * overlap > gap[1] - gap[0]]
        assert occupant == (
            most[-1] if most else overlaps.index(max(overlaps)) if any(overlaps) else -1
        )


def test_lifted_counters_go_back_exactly(rng):
    words = ("add", ", op_id = ", ", seq = ", "group_id = ", "0", "7", "123", "9" * 19, "{1}", "é")
    names = ["".join(rng.choices(words, k=rng.randrange(8))) for _ in range(60)]
    patterns, lifted = split_counters(pa.array(names))
    for i, name in enumerate(names):
        numbers = []

        def lift(found, numbers=numbers):
            numbers.append(int(found[2]))
            return f"{found[1]}{{{len(numbers)}}}"

        number = r"(, op_id = |, seq = )(0|[1-9]\d{0,17})(?!\d)"
        expected = name if "{" in name else re.sub(number, lift, name, count=2)
        assert patterns[i].as_py().decode() == expected
        assert [value for value in lifted[:, i] if value != NULL] == numbers
    assert with_counters(decode_texts(patterns), *lifted).to_pylist() == names


def test_numbering_more_rows_than_the_small_table_holds():
    values = np.random.default_rng(0).integers(0, 9000, 20_000)
    numbers, firsts = group_by.number_rows([values], len(values))
    seen = {}
    assert numbers.tolist() == [seen.setdefault(value, len(seen)) for value in values.tolist()]
    assert values[firsts].tolist() == list(seen)


def test_taking_what_was_found(rng):
    values = [rng.randrange(100) for _ in range(rng.randrange(1, 9))]
    places = [rng.randrange(-1, len(values)) for _ in range(20)]
    taken = np.full(len(places), NULL)
    grouping.take_found(np.array(values), np.array(places, np.int32), taken)
    assert taken.tolist() == [values[place] if place >= 0 else NULL for place in places]


def test_distinct_values(rng):
    values = [rng.choice((NULL, -1, 0, 3, FAR)) for _ in range(rng.randrange(8))]
    assert distinct_values(longs(values)).tolist() == sorted(set(values))


def test_chosen_rows_are_the_same_in_pieces(rng):
    share = rng.random()
    mask = np.array([rng.random() < share for _ in range(rng.randrange(150))], np.bool_)
    pieces = Rows.of(place=np.arange(len(mask))).pieces_where(mask)
    places = [place for piece in pieces for place in piece["place"].tolist()]
    assert places == [place for place, is_chosen in enumerate(mask) if is_chosen]
