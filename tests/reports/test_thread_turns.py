"""Threads that take turns, or that may, in `critical_path` and `what_if`."""

import random

import pytest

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
        calls  1  ..............bSSSSS
        calls  2  aSSSSSSSSSSS........
        stream 1  .aaaaaaaaaa....bbbb.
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
    events = {"ops": [], "calls": []}
    now = 1000

    def call(name, length, thread):
        nonlocal now
        event = {"name": name, "start_ns": now, "end_ns": now + length, "thread": thread}
        events["calls"].append(event | {"correlation": len(events["calls"]) + 1})
        now += length + 1000

    for thread in threads:
        now += 100_000
        done = 0
        for _ in range(kernels):
            call("cudaLaunchKernel", 4000, thread)
            start = max(now, done)
            done = start + 400_000
            op = {"name": "k", "start_ns": start, "end_ns": done, "device": 0, "stream": 1}
            events["ops"].append(op | {"correlation": len(events["calls"])})
        call("cudaStreamSynchronize", done + 3000 - now, thread)
    return events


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


def test_short_turns_on_many_threads_are_not_linked_and_get_a_note():
    events = requests(range(1, 60), kernels=1)
    path, _ = answers(events)
    assert path[0]["kind"] == "host"
    assert warns(events)
