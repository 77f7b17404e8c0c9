"""Work that waits for several streams: by events, by calls, or as the default stream does."""

from functools import partial

import pytest

from support.programs import Program, assert_predicts_a_rerun
from support.traces import open_events

STEPS = range(20)
LONG = 600_000
HIDDEN = 400_000
SIGNAL = 1000


def branches(program, lengths, after=0):
    """Each on a stream of its own. Gives the time at which an op can follow them."""
    ends = [
        program.launch(length, stream=stream, name=name, after=after)
        for stream, (name, length) in enumerate(lengths.items(), 2)
    ]
    return max(ends) + SIGNAL


def fork_and_join(**lengths):
    program = Program()
    joined = 0
    for _ in STEPS:
        forked = program.launch(100_000, after=joined) + SIGNAL
        ends = []
        for stream, (name, length) in enumerate(lengths.items(), 2):
            program.call("cudaStreamWaitEvent")
            ends.append(program.launch(length, stream=stream, name=name, after=forked))
        joined = max(ends) + SIGNAL
        for _ in lengths:
            program.call("cudaStreamWaitEvent")
    return program.events


def kernel_on_the_default_stream(**lengths):
    program = Program()
    forked = 0
    for _ in STEPS:
        forked = program.launch(100_000, after=branches(program, lengths, forked)) + SIGNAL
    return program.events


def copy_on_the_default_stream(direction, **lengths):
    program = Program()
    for _ in STEPS:
        program.copy(direction, 50_000, after=branches(program, lengths))
        program.now += 50_000
    return program.events


def calls_in_turn(order, **lengths):
    program = Program()
    for _ in STEPS:
        branches(program, lengths)
        for stream in order:
            program.wait_for_stream(stream)
        program.now += 50_000
    return program.events


PROGRAMS = {
    "calls": partial(calls_in_turn, (2, 3)),
    "calls reversed": partial(calls_in_turn, (3, 2)),
    "calls, long last": lambda long, hidden: calls_in_turn((3, 2), hidden=hidden, long=long),
    "events": fork_and_join,
    "kernel": kernel_on_the_default_stream,
    "download": partial(copy_on_the_default_stream, "DtoH"),
    "upload": partial(copy_on_the_default_stream, "HtoD"),
}


def path_of(events):
    with open_events(events) as trace:
        return trace.report("critical_path").to_pylist()


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_path_takes_the_longest_branch(program):
    leading, *others = path_of(PROGRAMS[program](long=LONG, hidden=HIDDEN))
    assert (leading["name"], leading["total_ns"]) == ("long", len(STEPS) * LONG)
    assert ("compute", "hidden") not in [(row["kind"], row["name"]) for row in others]


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_shorter_branch_gains_until_it_is_hidden(program):
    def run(length):
        return PROGRAMS[program](long=length, hidden=HIDDEN)

    assert_predicts_a_rerun(run, LONG, 0.25, "long")


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_hidden_branch_that_grows_comes_to_count(program):
    def run(length):
        return PROGRAMS[program](long=LONG, hidden=length)

    assert_predicts_a_rerun(run, HIDDEN, 3, "hidden")


@pytest.mark.parametrize(("calls", "side_thread"), [(1, 1), (2, 2)])
def test_a_stream_is_not_awaited_by_one_call_or_by_another_thread(calls, side_thread):
    def run(length):
        program = Program()
        for _ in STEPS:
            program.launch(HIDDEN, side_thread, stream=3, name="hidden")
            for _ in range(5):
                program.launch(length // 5)
            for _ in range(calls):
                program.wait_for_stream(1)
            program.now += 500_000
        return program.events

    assert_predicts_a_rerun(run, LONG, 0.25)


def test_a_stream_that_overlaps_others_is_not_the_default_one():
    def run(length):
        program = Program()
        for _ in STEPS:
            program.launch(100_000)
            long = program.launch(LONG, stream=2, name="long")
            program.launch(length, stream=3, name="hidden")
            program.launch(100_000, after=long + SIGNAL)
            program.synchronise()
        return program.events

    assert_predicts_a_rerun(run, HIDDEN, 2, "hidden")


@pytest.mark.parametrize(("direction", "kind"), [("DtoH", "compute"), ("HtoD", "call")])
def test_on_a_busy_gpu_a_late_upload_may_be_staging_but_a_download_waits(direction, kind):
    program = Program()
    program.launch(LONG + 10_000, stream=3, name="other")
    awaited = program.launch(LONG, stream=2, name="long")
    program.copy(direction, 50_000, after=awaited + SIGNAL)
    assert path_of(program.events)[0]["kind"] == kind


def test_a_wait_for_another_gpu_is_found_though_the_next_launch_is_not_the_waiter():
    def run(length):
        program = Program()
        marked = 0
        for _ in STEPS:
            program.launch(10_000, name="follower", after=marked)
            marked = program.launch(length, gpu=1) + SIGNAL
            program.call("cudaStreamWaitEvent")
            program.launch(length, gpu=1)
        return program.events

    assert_predicts_a_rerun(run, LONG, 0.5)
