"""Launch calls that return only when their kernel has ended."""

import pytest

from support.programs import Program, assert_predicts_a_rerun
from support.traces import cut_finely, open_events

KERNEL_NS = 200_000
HOST_NS = 50_000
PAIRS = 20


def blocking(length, clock_error_ns=0):
    program = Program()
    for _ in range(PAIRS):
        for kernel_ns in (length, length // 20):
            program.launch_and_block(kernel_ns, clock_error_ns)
            program.now += HOST_NS
    return program.events


def aggregate(events, report):
    with open_events(events) as trace:
        result = trace.aggregate([report])
    return result.reports[report].to_pylist(), {note.code: note.count for note in result.notes}


@pytest.mark.parametrize("clock_error_ns", [0, 6000])
@pytest.mark.parametrize("factor", [0.25, 3])
def test_what_if_predicts_a_rerun(factor, clock_error_ns):
    assert_predicts_a_rerun(lambda length: blocking(length, clock_error_ns), KERNEL_NS, factor)


def test_the_path_gives_the_time_to_the_kernels():
    (leading, *_), _ = aggregate(blocking(KERNEL_NS), "critical_path")
    assert (leading["kind"], leading["total_ns"]) == ("compute", PAIRS * 210_000)


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_note_and_the_first_finding_say_so(monkeypatch, is_cut):
    if is_cut:
        cut_finely(monkeypatch, 4, 8)
    findings, notes = aggregate(blocking(KERNEL_NS), "findings")
    assert findings[0]["rule"] == "synchronous_launches"
    assert "CUDA_LAUNCH_BLOCKING" in findings[0]["text"]
    assert notes["blocking_launches"] == PAIRS


def test_kernels_that_are_all_alike_are_not_called_tiny():
    program = Program()
    for _ in range(60):
        program.launch_and_block(KERNEL_NS)
        program.now += HOST_NS
    findings, _ = aggregate(program.events, "findings")
    assert [row["rule"] for row in findings] == ["synchronous_launches", "host_starves_gpu"]


def short_kernels_inside_their_calls(program):
    for _ in range(60):
        program.launch_and_block(3000)


def a_thread_that_sometimes_loses_its_core(program):
    for _ in range(10):
        program.launch_and_block(KERNEL_NS)
        program.launch(KERNEL_NS)
        program.synchronise()


def a_full_queue(program):
    for _ in range(60):
        program.launch(KERNEL_NS, after=program.now + 10 * KERNEL_NS)
        program.events["calls"][-1]["end_ns"] += KERNEL_NS
        program.now += KERNEL_NS


@pytest.mark.parametrize(
    "run", [short_kernels_inside_their_calls, a_thread_that_sometimes_loses_its_core, a_full_queue]
)
def test_other_long_launches_do_not_pass_for_it(run):
    program = Program()
    run(program)
    _, notes = aggregate(program.events, "kernels")
    assert "blocking_launches" not in notes
