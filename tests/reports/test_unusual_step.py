"""One step whose work or waiting outweighs that of the others."""

import shlex

import pytest

from support.programs import Program
from support.traces import cut_finely, open_events

KERNEL_NS = 1_000_000


def steps_with(kernels, name="gemm"):
    """So many kernels in each step. The host is far ahead, so its steps tell nothing."""
    program = Program()
    program.events["regions"] = []
    for number, count in enumerate(kernels, 7):
        start = program.now
        for _ in range(count):
            program.launch(KERNEL_NS, name=name)
        program.now = start + 100_000
        step = {"name": f"ProfilerStep#{number}", "start_ns": start, "end_ns": program.now}
        program.events["regions"].append(step | {"thread": 1})
    return program.events


def unusual_steps(trace, **options):
    findings = trace.report("findings", **options).to_pylist()
    return [row for row in findings if row["rule"] == "unusual_step"]


@pytest.mark.parametrize("is_cut", [False, True])
def test_it_is_named_and_the_command_picks_a_usual_one(monkeypatch, is_cut):
    if is_cut:
        cut_finely(monkeypatch, 4, 8)
    with open_events(steps_with([2, 3, 20, 4, 3])) as trace:
        (found,) = unusual_steps(trace)
        usual = shlex.split(found["command"])[-1].removeprefix("--owned-by=")
        (kernel,) = trace.report("kernels", owned_by=usual).to_pylist()
    assert found["text"].startswith(
        "`ProfilerStep#9` computes for 20.0 ms, and the median of 5 steps for 3.00 ms."
    )
    assert found["at_stake_ns"] == 17 * KERNEL_NS
    assert kernel["count"] == 3


@pytest.mark.parametrize(
    "kernels",
    [
        pytest.param([3, 3, 3, 3], id="even"),
        pytest.param([2, 2, 20, 2, 2, 20], id="recurring"),
        pytest.param([2, 20], id="too few"),
        pytest.param([0, 0, 20], id="others launch nothing"),
        pytest.param([4, *[1] * 40], id="small beside the whole"),
    ],
)
def test_it_must_stand_alone_and_matter(kernels):
    with open_events(steps_with(kernels)) as trace:
        assert not unusual_steps(trace)


def test_a_step_between_two_that_a_window_cuts_is_not_unusual():
    with open_events(steps_with([10, 10, 10])) as trace:
        assert not unusual_steps(trace, start="9ms", end="21ms")


def test_waiting_for_another_rank_is_no_extra_work():
    with open_events(steps_with([20, 2, 2], "ncclDevKernel_AllReduce")) as trace:
        assert not unusual_steps(trace)


def test_its_process_is_named_among_several():
    events = {}
    for process, kernels in ((11, [3, 3, 3]), (12, [3, 30, 3])):
        for table, rows in steps_with(kernels).items():
            events.setdefault(table, []).extend(row | {"process": process} for row in rows)
    with open_events(events) as trace:
        (found,) = unusual_steps(trace)
    assert found["text"].startswith("`ProfilerStep#8` in process 12 computes for 30.0 ms")


def steps_that_pause(pauses_ms, gpus=(0,)):
    """Each step's host pauses before and after its kernels, for a pair of `pauses_ms`."""
    program = Program()
    program.events["regions"] = []
    for number, (before, after) in enumerate(pauses_ms, 7):
        start = program.now
        program.now += before * KERNEL_NS
        for gpu in gpus:
            program.launch(KERNEL_NS, gpu=gpu)
        program.now = max(program.done.values()) + after * KERNEL_NS
        step = {"name": f"ProfilerStep#{number}", "start_ns": start, "end_ns": program.now}
        program.events["regions"].append(step | {"thread": 1})
    return program.events


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize("pause", [(20, 1), (0, 21)])
def test_a_step_in_which_the_host_stalls_is_named(monkeypatch, is_cut, pause):
    if is_cut:
        cut_finely(monkeypatch, 2, 2)
    with open_events(steps_that_pause([(0, 1), (0, 1), pause, (0, 1), (0, 1)])) as trace:
        (found,) = unusual_steps(trace)
    assert found["text"].startswith(
        "`ProfilerStep#9` leaves the GPU waiting for the host for 21.0 ms, and the median of 5 "
        "steps for 1.00 ms."
    )
    assert found["at_stake_ns"] == 20 * KERNEL_NS


def test_a_stall_counts_for_each_gpu():
    with open_events(steps_that_pause([(0, 0), (0, 20), (0, 0)], gpus=(0, 1))) as trace:
        (found,) = unusual_steps(trace)
    assert found["at_stake_ns"] == pytest.approx(40 * KERNEL_NS, rel=0.001)


@pytest.mark.parametrize(
    "pauses_ms",
    [
        pytest.param([(5, 5)] * 3, id="only the middle step's lie wholly in the span"),
        pytest.param([(0, 20), (0, 0)] * 3, id="recurring"),
    ],
)
def test_stalls_that_recur_are_not_unusual(pauses_ms):
    with open_events(steps_that_pause(pauses_ms)) as trace:
        assert not unusual_steps(trace)
