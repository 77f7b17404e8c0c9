"""Kernels that are shorter than the host takes to reach the next launch."""

import pytest

from support.programs import Program
from support.traces import cut_finely, open_events

HOST_NS = 30_000
KERNEL_NS = 3000
IDLE_HOST_NS = HOST_NS - KERNEL_NS


def launch_bound(program):
    with open_events(program.events) as trace:
        rows = trace.report("findings").to_pylist()
    return next((row for row in rows if row["rule"] == "launch_bound"), None)


def dispatch(program, count, host_ns=HOST_NS, pause_ns=0):
    """The GPU pauses for at least `pause_ns` between two kernels."""
    for _ in range(count):
        program.launch(KERNEL_NS, after=program.done[0, 1] + pause_ns)
        program.now += host_ns


@pytest.mark.parametrize("is_cut", [False, True])
def test_gaps_between_queued_kernels_are_not_counted(monkeypatch, is_cut):
    if is_cut:
        cut_finely(monkeypatch, 16, 32)
    program = Program()
    dispatch(program, 100)
    program.launch(2_000_000, name="long")
    dispatch(program, 60, pause_ns=1000)
    found = launch_bound(program)
    assert "the host takes 27.0 us to reach the next launch" in found["text"]
    assert "runs dry 100 times" in found["text"]
    assert found["at_stake_ns"] == 100 * IDLE_HOST_NS


def test_long_gaps_between_the_same_kernels_are_not_at_stake():
    program = Program()
    for _ in range(2):
        dispatch(program, 1, host_ns=2_000_000)
        dispatch(program, 50)
    assert launch_bound(program)["at_stake_ns"] == 99 * IDLE_HOST_NS


def test_a_few_short_gaps_among_many_ops_are_no_slow_dispatch():
    program = Program()
    for _ in range(60):
        program.replay_graph([("k", 1, node * KERNEL_NS, KERNEL_NS) for node in range(10)])
        program.now += 100_000
    assert launch_bound(program) is None


@pytest.mark.parametrize(("launches", "is_told"), [(10, True), (100, False)])
def test_frequent_waits_are_said_to_stand_in_the_way_of_a_graph(launches, is_told):
    program = Program()
    for _ in range(12):
        dispatch(program, launches)
        program.wait_for_stream(1)
    sentence = f"A graph cannot hold a wait, and the host waits 12 times in {12 * launches:,} ops."
    assert (sentence in launch_bound(program)["text"]) == is_told
