"""Loops that poll, in `critical_path` and `what_if`."""

import random

import pytest

from support.programs import Program
from support.seeds import seeds
from support.traces import drawn_events, open_events

CALLS = {"Q": "cudaEventQuery", "P": "cudaStreamQuery", "R": "cudaEventRecord"}
TICK_NS = 100_000


def opened(picture, tick_ns=TICK_NS):
    events = drawn_events(picture, tick_ns)
    for call in events["calls"]:
        call["name"] = CALLS.get(chr(call["correlation"]), call["name"])
    return open_events(events)


def saved(picture, scale, tick_ns=TICK_NS):
    with opened(picture, tick_ns) as trace:
        (row,) = trace.report("what_if", scale=scale).to_pylist()
    return row["saved_ns"] / tick_ns


def warns(picture, report="what_if"):
    with opened(picture) as trace:
        notes = trace.aggregate([report]).notes
    return any(note.code == "unrecorded_waits" and "polling" in note.message for note in notes)


WAITING = """
    calls  1  aRQ.Q.Q.Q.Q.Q.Q.Q.Qb....
    stream 1  .aaaaaaaaaaaaaaaaa..bbbb
"""
WORKING = """
    calls  1  aRQ.Q.Q.Q.Q.Q.Q.Q.Qb....
    stream 1  .aaaaaaaa...........bbbb
"""


@pytest.mark.parametrize("poll", "QP")
def test_a_loop_that_stops_with_its_op_waited_for_it(poll):
    picture = WAITING.replace("Q", poll)
    with opened(picture) as trace:
        rows = trace.report("critical_path").to_pylist()
    assert (rows[0]["name"], rows[0]["total_ns"]) == ("a", 17 * TICK_NS)
    assert saved(picture, "kernel:a=0.5") == 8.5
    assert saved(picture, "kernel:a=2") == -17
    assert saved(picture, "host=0.5") < 2
    assert not warns(picture)


def test_a_loop_that_goes_on_is_work_and_gets_a_note():
    assert saved(WORKING, "kernel:a=0.5") == 0
    assert saved(WORKING, "host=0.5") == 10
    assert warns(WORKING)
    assert warns(WORKING, "critical_path")


def test_a_short_loop_is_an_allocator_s():
    assert saved(WAITING, "kernel:a=0.5", tick_ns=1000) == 0


def test_an_op_that_was_not_marked_ends_with_the_loop_by_chance():
    picture = """
        calls  1  aRcQ.Q.Q.Q.Q.Q.Q.Q.Qb....
        stream 1  .aaaa................bbbb
        stream 2  ...cccccccccccccccc......
    """
    assert saved(picture, "kernel:c=0.5") == 0


def test_a_loop_may_wait_for_the_step_before():
    picture = """
        calls  1  aRcRQ.Q.Q.Q.Q.Q.Q.Qb.......
        stream 1  .aaaaaaaaaaaaaaaaacccc.....
        stream 2  ....................bbbbbbb
    """
    assert saved(picture, "kernel:a=0.5") == 8.5
    assert saved(picture, "kernel:c=0.5") == 0


def test_work_between_a_stray_poll_and_the_loop_is_no_waiting():
    picture = """
        calls  1  aRQ...........Q.Q.Q.Q.Q...........Qb....
        stream 1  .aaaaaaaaaaaaaaaaaaaaa..............bbbb
    """
    assert saved(picture, "kernel:a=0") == 9


@pytest.mark.parametrize(
    ("own_calls", "other_calls", "expected"),
    [
        ("a.Q.Q.Q.Q.Q.b.......", "....................", True),
        ("a.Q.......Q.b.......", "....................", False),
        ("a.Q.Q.c.Q.Q.b.......", "....................", False),
        ("a...........b.......", "..Q.Q.Q.Q.Q.........", False),
        ("ab.Q.Q.Q.Q.Q........", "....................", False),
    ],
)
def test_only_a_loop_that_may_delay_a_launch_gets_a_note(own_calls, other_calls, expected):
    picture = f"""
        calls  1  {own_calls}
        calls  2  {other_calls}
        stream 1  .aaa...c.....bbbbbbb
    """
    for report in ("critical_path", "what_if"):
        assert warns(picture, report) == expected


def program(kernel_ns, pause_ns, host_ns):
    """Each step works on the host, launches a kernel, and polls its event until that is done."""
    steps = Program()
    for length in kernel_ns:
        steps.now += host_ns
        steps.launch(length)
        steps.call("cudaEventRecord")
        while steps.now < steps.done[0, 1]:
            steps.call("cudaEventQuery")
            steps.now += pause_ns
        steps.call("cudaEventQuery")
    return steps.events


@pytest.mark.parametrize("seed", seeds(8))
def test_the_prediction_is_a_rerun_s_to_within_a_pause_for_each_step(seed):
    rng = random.Random(seed)
    kernel_ns = [rng.randrange(1_000_000, 3_000_000) for _ in range(6)]
    pause_ns, host_ns = rng.choice((500, 10_000, 100_000)), rng.randrange(2_000_000)
    factor = rng.choice((0.25, 0.5, 2))
    with open_events(program(kernel_ns, pause_ns, host_ns)) as trace:
        (row,) = trace.report("what_if", scale=f"kernel:k={factor}").to_pylist()
        assert len(trace.sql("from calls where name = 'cudaEventQuery'")) > len(kernel_ns)
    scaled = [int(length * factor) for length in kernel_ns]
    with open_events(program(scaled, pause_ns, host_ns)) as trace:
        (rerun,) = trace.report("what_if", scale="host=1").to_pylist()
    assert abs(row["predicted_ns"] - rerun["run_ns"]) <= len(kernel_ns) * (pause_ns + 2100)
