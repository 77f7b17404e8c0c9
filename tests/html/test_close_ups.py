"""The ops that a page holds around a moment are all the ops of a stretch of time."""

from collections import defaultdict
from math import inf
from random import Random

import pytest

from diff.captures import event, trace_of
from gputrace.model.results import tables_of
from gputrace.store import parts
from gputrace.timeline import close_ups
from gputrace.trace import page_results

SIDE = 3


def random_ops(random):
    starts = [random.randint(1, 3000) for _ in range(80)]
    return [
        event(f"k{n}", start, start + random.choice([0, 5, 20, 200]), device=n % 2, stream=n)
        for n, start in enumerate(starts)
    ]


def stretch_around(ops, start, end):
    earlier = sorted((op["end_ns"] for op in ops if op["end_ns"] <= start), reverse=True)
    later = sorted(op["start_ns"] for op in ops if op["start_ns"] >= end)
    return [*earlier, *[-inf] * 9][SIDE], [*later, *[inf] * 9][SIDE]


@pytest.mark.parametrize("seed", range(4))
def test_close_ups_match_a_search_of_every_op(seed, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 7)
    monkeypatch.setattr(close_ups, "OPS_ON_EACH_SIDE", SIDE)
    ops = random_ops(Random(seed))
    reports = tables_of(page_results(trace_of(ops=ops), ["longest_gaps", "activity"]).sections)
    found = defaultdict(list)
    for row in reports["close_ups"].to_pylist():
        found[row["moment"]].append(row)
    assert len(found) == 10
    for number, gap in enumerate(reports["longest_gaps"][:10].to_pylist(), 1):
        own = [op for op in ops if op["device"] == gap["device"]]
        first, last = stretch_around(own, gap["start_ns"], gap["start_ns"] + gap["duration_ns"])
        zero = gap["start_ns"] - gap["at_ns"]
        rows = found[f"longest_gaps-{number}"]
        assert {(row["name"], row["start_ns"] + zero, row["end_ns"] + zero) for row in rows} == {
            (op["name"], op["start_ns"], op["end_ns"])
            for op in own
            if op["end_ns"] > first and op["start_ns"] < last
        }
        edges = [None if abs(time) == inf else time - zero for time in (first, last)]
        assert [rows[0]["from_ns"], rows[0]["to_ns"]] == edges


def test_of_a_crowded_moment_only_the_beginning_is_held(monkeypatch):
    monkeypatch.setattr(close_ups, "OPS_FROM_THE_START", 4)
    ops = [event("edge", at, at + 1, stream=1) for at in (0, 1000)]
    ops += [event("inside", at, at + 10, stream=2) for at in range(1, 900, 10)]
    results = page_results(trace_of(ops=ops), ["longest_gaps", "activity"], by="stream")
    rows = tables_of(results.sections)["close_ups"].to_pylist()
    assert [row["start_ns"] for row in rows] == [0, 1, 11, 21, 31]
    assert rows[0]["to_ns"] == 41
