"""Capture-health notes: each on a trace that deserves it, and none on a healthy one."""

import pytest

import gputrace
from support.traces import open_events

US = 1000


def op(start, end, correlation=1):
    return {
        "start_ns": start * US,
        "end_ns": end * US,
        "name": "k",
        "stream": 7,
        "correlation": correlation,
    }


def call(start, correlation=1, name="cudaLaunchKernel"):
    return {
        "start_ns": start * US,
        "end_ns": start * US + 500,
        "name": name,
        "correlation": correlation,
    }


@pytest.mark.parametrize(
    ("ops", "calls", "expected"),
    [
        ([op(5, 9)], [call(1)], {}),
        ([op(5, 9), op(9, 5), op(0, 0)], [call(1)], {"untimed_events": 2}),
        ([op(5, 9), op(10, 12, 0)], [call(1), call(2, 0, "cudaFree")], {"unlinked_ops": 1}),
        ([op(5, 9)], [call(8)], {"clock_skew": 1}),
        ([op(5, 200), op(195, 400)], [call(1)], {"stream_overlap": 1}),
        ([op(5, 20), op(10, 25)], [call(1)], {"stream_overlap": 1, "early_starts": 1}),
        ([op(5, 20), op(10, 15)], [call(1)], {"stream_overlap": 1}),
        (
            [op(5, 99), *(op(t, t + 1) for t in range(10, 30))],
            [call(1)],
            {"stream_overlap": 20, "dominant_event": 1},
        ),
        ([op(5, 9)], [call(1), call(2, 2, "cudaGraphLaunch")], {"launches_without_work": 1}),
        ([op(5, 9)], [call(1, 2), call(2)], {"launches_without_work": 1}),
        ([op(5, 9)], [call(1), call(2, 2)], {}),  # The capture stopped before it ran.
        ([op(5, 9)], [call(1, 3, "cudaStreamBeginCapture"), call(2, 2), call(3)], {}),
        ([], [call(1)], {"no_gpu_work": 1}),
        (
            [op(5, 9000), *(op(t, t + 1) for t in range(9000, 9020))],
            [call(1)],
            {"dominant_event": 1},
        ),
        ([op(10**7 + t, 10**7 + t + 1) for t in (0, 5, 9)], [call(1)], {"clock_skew": 3}),
        ([op(0, 10**9), op(10**9 - 9, 10**9 - 5)], [call(10**9 - 10)], {"untimed_events": 1}),
        ([op(0, 10**15), op(0, 10**15 + 1), op(5, 9)], [call(1)], {"untimed_events": 2}),
        ([op(0, 10**7), op(10**7, 10**7 + 5)], [call(0)], {}),  # It did start at 0.
    ],
)
def test_notes(ops, calls, expected):
    trace = open_events({"ops": ops, "calls": calls})
    assert {note.code: note.count for note in trace.notes} == expected


@pytest.mark.parametrize(
    ("ops", "calls", "advice"),
    [
        ([op(5, 9)], [], "holds no API calls"),
        ([op(5, 9)], [call(1, 2, "cudaFree")], "none has the correlation id"),
        ([op(2, 5, 7), op(5, 9)], [call(3)], "before the capture began"),
        ([op(5, 9), op(50, 59, 7)], [call(3)], "lost these calls"),
    ],
)
def test_advice_on_unlinked_ops_fits_the_trace(ops, calls, advice):
    (note,) = open_events({"ops": ops, "calls": calls}).notes
    assert advice in note.message


def test_a_doubtful_figure_is_marked_where_it_is_shown():
    trace = open_events(
        {"ops": [op(5, 9), op(20, 22)], "calls": [call(1), call(9, 2, "hipGraphLaunch")]}
    )
    text = str(trace.aggregate("devices"))
    assert "idle* 11.0 us" in text
    assert "launches_without_work" in text


@pytest.mark.parametrize(("report", "heading"), [("critical_path", "% run"), ("what_if", "saved")])
@pytest.mark.parametrize(
    ("calls", "code"),
    [
        ([call(1), call(9, 3), call(18, 2)], "launches_without_work"),
        ([call(8), call(18, 2)], "clock_skew"),
        ([call(1), call(18, 2)], None),
    ],
)
def test_a_path_is_in_doubt_where_work_is_missing_or_clocks_disagree(report, heading, calls, code):
    trace = open_events({"ops": [op(5, 9), op(20, 22, 2)], "calls": calls})
    text = str(trace.aggregate(report))
    assert (f"{heading}*" in text) == (code is not None)
    assert code is None or f"see the note {code}" in text


def test_the_corpus_raises_only_the_alarms_that_it_deserves(corpus):
    expected = {
        "2025.3-power-iteration-nvtx": {"possibly_lost_events"},
        "b200-eager": {"stream_overlap"},
        "nccl-2gpu-before": {"stream_overlap", "unlinked_ops"},
        **dict.fromkeys(("cpu-only", "2022.4-nvtx-only-no-kernels"), frozenset({"no_gpu_work"})),
        **dict.fromkeys(
            ("h100-qwen", "mi300-resnet-autograd", "h100-2gpu", "nccl-2gpu-after"),
            frozenset({"unlinked_ops"}),
        ),
    }
    for path in (*corpus.glob("nsys-sqlite/*"), *corpus.glob("kineto/**/*.gz")):
        name = path.name.removesuffix(".json.gz").removesuffix(".sqlite")
        with gputrace.open(path) as trace:
            assert {note.code for note in trace.notes} == expected.get(name, set()), name


def test_the_note_on_overlap_says_how_much_it_is():
    trace = open_events({"ops": [op(5, 20), op(17, 32)], "calls": [call(1)]})
    note, other = trace.notes
    assert (note.code, other.code) == ("stream_overlap", "early_starts")
    assert note.message.endswith("The overlap is 3.00 us, or 10.00% of their sum.")
