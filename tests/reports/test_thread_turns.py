"""Threads that take turns, or that may, in `critical_path` and `what_if`."""

import random
from functools import partial

import pytest

from support.programs import Program, assert_predicts_a_rerun
from support.seeds import seeds
from support.traces import drawn_events, open_events


def warns(events, report="what_if"):
    with open_events(events) as trace:
        notes = trace.aggregate([report]).notes
    return any(note.code == "unrecorded_waits" and "future" in note.message for note in notes)


DOUBTFUL = {
    "the launching thread is silent": """
        calls  1  a.............b.....
        calls  2  ..SSSSSSSSSS........
        stream 1  .aaaaaaaaaa....bbbbb
    """,
    "the helper copies the result": """
        calls  1  a.............b.....
        calls  2  .mSSSSSSSSSS........
        stream 1  .aaaaaaaaam....bbbbb
    """,
    "the launching thread is a step ahead": """
        calls  1  ab............c.....
        calls  2  ..SSSSSSSSSS........
        stream 1  .aaaaaaaaaabbbbbbccc
    """,
    "the two take short turns": """
        calls  1  c.............bSSSSS
        calls  2  .aSSSSSSSSSS........
        stream 1  .caaaaaaaaa....bbbb.
    """,
}
CLEAR = {
    "the launching thread waits itself": """
        calls  1  a.SSSSSSSSSSS.b.....
        calls  2  ..SSSSSSSSSS........
        stream 1  .aaaaaaaaaa....bbbbb
    """,
    "the launching thread goes on": """
        calls  1  a..c...d..e...b.....
        calls  2  ..SSSSSSSSSS........
        stream 1  .aaaaaaaaaacde.bbbbb
    """,
    "nothing is launched afterwards": """
        calls  1  ab..................
        calls  2  ..SSSSSSSSSSSSSSSSSS
        stream 1  .aaaaaaaaaabbbbbbbbb
    """,
    "the wait is short": """
        calls  1  a.............b.....
        calls  2  ...........S........
        stream 1  .aaaaaaaaaa....bbbbb
    """,
    "the thread that waits launches next": """
        calls  1  a.................b.
        calls  2  .cSSSSSSSSSS..d.....
        stream 1  .aaaa..............b
        stream 2  ..ccccccccc....ddd..
    """,
    "the two take long turns": """
        calls  1  a.c.d.e.............b.f.g.h.
        calls  2  .......S.S.S.SSSSS..........
        stream 1  .a.c.d.eeeeeeeeee....b.f.g.h
    """,
}


@pytest.mark.parametrize("report", ["critical_path", "what_if"])
@pytest.mark.parametrize("case", DOUBTFUL | CLEAR)
def test_only_a_wait_that_may_hold_up_a_launch_gets_a_note(case, report):
    events = drawn_events((DOUBTFUL | CLEAR)[case], 100_000)
    assert warns(events, report) == (case in DOUBTFUL)


def requests(threads, kernels):
    """One after another, each on its thread. A request launches its kernels and waits for them."""
    program = Program()
    for thread in threads:
        program.now += 100_000
        for _ in range(kernels):
            program.launch(400_000, thread)
        program.synchronise(thread)
    return program.events


def answers(events):
    with open_events(events) as trace:
        path = trace.report("critical_path").select(["kind", "name", "total_ns"])
        (row,) = trace.report("what_if", scale="kernel:k=0.5").to_pylist()
    return path.to_pylist(), row["predicted_ns"]


@pytest.mark.parametrize("seed", seeds(4))
@pytest.mark.parametrize("pool", [3, 17, 40, 10_000])
def test_long_turns_on_any_number_of_threads_are_like_those_on_one(seed, pool):
    rng = random.Random(seed)
    threads = [rng.randint(1, pool) for _ in range(60)]
    events = requests(threads, kernels=5)
    assert answers(events) == answers(requests([1] * len(threads), kernels=5))
    assert not warns(events)


def test_a_new_thread_follows_what_came_before_it_however_short_its_turn():
    events = requests(range(1, 60), kernels=1)
    assert answers(events) == answers(requests([1] * 59, kernels=1))
    assert not warns(events)


def test_new_threads_that_run_side_by_side_follow_the_main_thread_s_wait():
    picture = """
        calls  1  aSSSSSSSSSS.........
        calls  2  ............b.d.....
        calls  3  .............c.e....
        stream 1  .aaaaaaaaaa..b.d....
        stream 2  ..............c.eeee
    """
    with open_events(drawn_events(picture)) as trace:
        (row,) = trace.report("what_if", scale="kernel:a=0.5").to_pylist()
    assert row["saved_ns"] == 5


def test_short_turns_in_a_pool_are_not_linked_and_get_a_note():
    events = requests([*range(1, 21)] * 5, kernels=1)
    path, _ = answers(events)
    assert path[0]["kind"] == "host"
    assert warns(events)


def data_parallel(steps, gpus, kernel_ns):
    """Each step makes a thread for each GPU's forward pass, which is busier than the main thread.
    The engine has a thread for each GPU too."""
    program = Program()

    def launch(threads, count):
        for _ in range(count):
            for gpu, thread in enumerate(threads):
                program.launch(kernel_ns, thread, gpu)

    engines = range(2, 2 + gpus)
    for step in range(steps):
        launch([1], 1)
        launch([100 + gpus * step + gpu for gpu in range(gpus)], 60)
        launch([1], 1)
        backward = {"name": "autograd::engine::evaluate_function: X", "start_ns": program.now}
        launch(engines, 60)
        for thread in engines:
            program.events["operators"].append(backward | {"end_ns": program.now, "thread": thread})
        launch([1], 1)
        program.synchronise()
    return program.events


@pytest.mark.parametrize(("steps", "gpus"), [(3, 2), (10, 1), (5, 4), (30, 4)])
def test_the_prediction_for_data_parallel_is_a_rerun_s(steps, gpus):
    assert_predicts_a_rerun(partial(data_parallel, steps, gpus), 400_000, 0.5)


def prefetching(kernel_ns, stream, waits):
    """A second thread uploads a batch in each step, as one that fills a short queue does."""
    program = Program()
    for _ in range(30):
        program.now += 300_000
        program.call("cudaMemcpyAsync", thread=2)
        copy = {"name": "Memcpy HtoD", "kind": "copy", "device": 0, "stream": stream}
        copy |= {"start_ns": program.now, "end_ns": program.now + 100_000}
        program.events["ops"].append(copy | {"correlation": len(program.events["calls"])})
        if waits:
            program.call("cudaStreamSynchronize", thread=2, length=103_000)
        program.now += 200_000
        for _ in range(20):
            program.launch(kernel_ns)
        program.synchronise()
    return program.events


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("stream", [1, 2])
def test_a_thread_that_prefetches_keeps_up_with_faster_steps(stream, waits):
    assert_predicts_a_rerun(partial(prefetching, stream=stream, waits=waits), 400_000, 0.5)


def test_a_thread_that_launches_as_much_as_another_keeps_its_own_pace():
    picture = """
        calls  1  aSSSSS.cSSSSS.......
        calls  2  .b.......d........e.
        stream 1  .aaaaa..ccccc.......
        stream 2  ..b.......d........e
    """
    with open_events(drawn_events(picture)) as trace:
        (row,) = trace.report("what_if", scale="kernel:[ac]=0.5").to_pylist()
    assert row["saved_ns"] == 0


def at_a_barrier(kernel_ns, steps=20, meets=True):
    """A thread for each GPU. Unless it `meets` the slower one, the faster works for as long."""
    rng = random.Random(1)
    program = Program()
    starts = {1: 1000, 2: 1000}
    for _ in range(steps):
        for thread, name, length in ((1, "k", kernel_ns), (2, "short", 200_000)):
            program.now = starts[thread]
            length = round(length * rng.uniform(0.9, 1.1))
            program.launch(length, thread, thread, name=name)
            program.synchronise(thread, thread)
            starts[thread] = program.now
        if meets:
            last = max(starts.values())
            starts = {1: last, 2: last + rng.randrange(3000, 6000)}
        else:
            starts[2] += 900_000
    return program.events


def test_threads_that_meet_at_a_barrier_gain_together():
    assert_predicts_a_rerun(at_a_barrier, 1_000_000, 0.4)
    assert not warns(at_a_barrier(1_000_000))


def test_a_thread_that_works_as_long_as_another_waits_is_not_linked():
    assert_predicts_a_rerun(partial(at_a_barrier, meets=False), 1_000_000, 0.4)


def test_too_few_meetings_to_be_sure_get_a_note():
    assert warns(at_a_barrier(1_000_000, steps=5))


def test_a_thread_that_awaits_a_helper_s_future_in_each_step_follows_it():
    def run(kernel_ns):
        rng = random.Random(1)
        program = Program()
        for _ in range(20):
            program.launch(round(kernel_ns * rng.uniform(0.9, 1.1)))
            program.synchronise(thread=2)
            program.now += 50_000
        return program.events

    assert_predicts_a_rerun(run, 1_000_000, 0.5)
    assert not warns(run(1_000_000))
