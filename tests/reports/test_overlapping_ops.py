"""Ops of one launch that overlap: early starts on a stream, and the branches of a graph."""

from functools import partial

import pytest

from support.programs import Program, assert_predicts_a_rerun
from support.traces import open_events

STEPS = range(10)
LONG = 600_000
SHORT = 50_000
HIDDEN = 400_000
PAUSE = 1500


def replays(nodes):
    program = Program()
    for _ in STEPS:
        program.replay_graph(nodes)
    return program.events


def early_starts(long=LONG, short=SHORT):
    """Each kernel is let in when the one before begins its own work."""
    nodes = []
    start = done = 0
    for name, length in [("long", long), ("short", short)] * 3:
        nodes.append((name, 1, start, done + length - start))
        start = done + PAUSE
        done += length
    return replays(nodes)


def branches(streams, long=LONG, hidden=HIDDEN):
    """The hidden one has two kernels."""
    own, other = streams
    fork = SHORT + PAUSE
    half = hidden // 2
    return replays(
        [
            ("first", own, 0, SHORT),
            ("long", own, fork, long),
            ("hidden", other, fork + PAUSE, half),
            ("hidden", other, fork + 2 * PAUSE + half, half),
        ]
    )


def path_times(events):
    with open_events(events) as trace:
        rows = trace.report("critical_path").to_pylist()
    return {row["name"]: row["total_ns"] for row in rows if row["kind"] == "compute"}


def test_a_kernel_that_starts_early_is_not_charged_for_its_wait():
    count = 3 * len(STEPS)
    assert path_times(early_starts()) == {"long": count * LONG, "short": count * SHORT}


@pytest.mark.parametrize("factor", [0.25, 3])
def test_only_its_own_work_is_scaled(factor):
    assert_predicts_a_rerun(lambda length: early_starts(short=length), SHORT, factor, "short")
    assert_predicts_a_rerun(lambda length: early_starts(long=length), LONG, factor, "long")


def test_shares_of_kernels_that_start_early_are_in_doubt():
    with open_events(early_starts()) as trace:
        assert "early_starts" in {note.code for note in trace.aggregate(["kernels"]).notes}


@pytest.mark.parametrize("streams", [(1, 2), (1, 1)])
def test_a_graph_ends_with_its_last_branch(streams):
    run = partial(branches, streams)
    assert_predicts_a_rerun(lambda length: run(long=length), LONG, 0.25, "long")
    assert_predicts_a_rerun(lambda length: run(hidden=length), HIDDEN, 3, "hidden")


def test_a_branch_that_outlasts_another_of_its_stream_did_not_wait_for_it():
    run = partial(branches, (1, 1), hidden=LONG + HIDDEN // 2)
    assert "long" not in path_times(run())
    assert_predicts_a_rerun(lambda length: run(long=length), LONG, 0.25, "long")


def test_with_no_stream_on_record_overlapping_ops_ran_side_by_side():
    nodes = [("first", None, 0, LONG), ("second", None, SHORT, LONG)]
    assert path_times(replays(nodes))["second"] == len(STEPS) * LONG
