"""Profiler output that gputrace does not read, and the export to make instead."""

import re
from collections.abc import Callable, Sequence

from gputrace.model.record import record
from gputrace.readers.base import Reader, Sink
from gputrace.readers.plumbing.delimited import Names, find_header
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.sqlite import table_names

_NSYS = "Export the timeline with\n    nsys export --type sqlite --output run.sqlite run.nsys-rep"
_NVPROF = (
    "Record the timeline with\n    nvprof --output-profile run.nvvp PROGRAM\n"
    "or\n    nvprof --print-gpu-trace --csv --log-file run.csv PROGRAM"
)
_ROCPROF = (
    "Give the trace that was written beside it (results.csv, results.db or *_kernel_trace.csv), "
    "or record one with\n    rocprofv3 --runtime-trace --output-format csv -- PROGRAM"
)
_PYTORCH = 'Give the trace itself, which PyTorch writes with prof.export_chrome_trace("run.json")'

_NO_EVENTS = ", which holds totals but no events"

_SUMMARY_ROW = re.compile(rb"\s*\d{1,3}[.,]\d+%?(\s+\d[\d.,]*([num]?s)?){5,14}\s+[A-Za-z_[]")

Test = Callable[[InputFile], bool]


def _columns(*required: Names) -> Test:
    return lambda file: find_header(file, required) is not None


def _line(word: str, pattern: str) -> Test:
    """Whether text that starts at `word` matches; a literal start keeps the search quick."""
    compiled = re.compile((re.escape(word) + pattern).encode())
    return lambda file: compiled.search(file.head) is not None


@record
class _Refusal:
    what: str
    advice: str
    tests: tuple[Test, ...]


_REFUSALS = (
    _Refusal(
        "a report from nsys stats in a form that gputrace does not read",
        _NSYS,
        (
            _columns("Projected Start", "Orig Start"),
            _columns("Total Proj Time", "Range Instances"),
            _columns("TAvg", "Kernel Name"),
            _line("Total Proj Time", r" ?\(\w+\) "),
            _line(" TAvg", r" ?\(\w+\) "),
            _line("Start", r"( Time)? ?\(\w+\) +(Duration|End|API Dur) ?\(\w+\) "),
            _line("Generating SQLite file ", ""),
            _line("Processing [", r"[^\n]{1,500}\.sqlite\] with \["),
        ),
    ),
    _Refusal(
        "a summary from nsys stats as JSON, which gputrace does not read",
        "Write it again with\n    nsys stats --format csv --output run run.nsys-rep",
        (_line('"Total Time (', r'\w+\)"\s*:'),),
    ),
    _Refusal(
        "an unfinished Nsight Systems capture",
        "Turn it into a report with\n    QdstrmImporter --input-file run.qdstrm",
        (lambda file: file.path.suffix == ".qdstrm",),
    ),
    _Refusal(
        "a rocprof summary" + _NO_EVENTS,
        _ROCPROF,
        (
            _columns("TotalDurationNs", "Calls", "Name"),
            _columns("Total_Duration", "Calls", "Percentage"),
            _line("ROCPROFV3 SUMMARY", ""),
        ),
    ),
    _Refusal(
        "rocprof output with no timestamps",
        "Record them with\n    rocprof --timestamp on PROGRAM",
        (_columns("gpu-id", "KernelName"), lambda file: "KERN" in table_names(file)),
    ),
    _Refusal(
        "a rocprofv3 list of agents, counters or allocations, not of timed work",
        _ROCPROF,
        (
            _columns("Counter_Name", "Counter_Value"),
            _columns("Logical_Node_Id", "Agent_Type"),
            _columns("Kind", "Operation", "Agent_Id", "Start_Timestamp"),
        ),
    ),
    _Refusal(
        "rocprofv3's JSON output, which gputrace does not read",
        _ROCPROF,
        (_line('"rocprofiler-sdk-tool"', r"\s*:"),),
    ),
    _Refusal(
        "a TraceLens summary" + _NO_EVENTS,
        _PYTORCH,
        (_columns("type", "time ms", "percent"), _columns("total_direct_kernel_time_ms", "name")),
    ),
    _Refusal(
        "a table from PyTorch's key_averages()" + _NO_EVENTS,
        _PYTORCH,
        (_line("Self CPU %", r" +Self CPU"),),
    ),
    _Refusal(
        "an XPlane file, which gputrace does not read",
        "Give the *.trace.json.gz that TensorFlow or JAX wrote beside it",
        (lambda file: file.path.name.endswith(".xplane.pb"),),
    ),
    _Refusal(
        "a Perfetto protobuf trace, which gputrace does not read",
        "Export CSV or JSON from the profiler that wrote it; for rocprofv3, --output-format csv",
        (lambda file: file.path.suffix in (".pftrace", ".perfetto-trace"),),
    ),
    _Refusal(
        "a trace CSV that lacks a column: the start, the duration or end, the name, or the place",
        "Give the file as the profiler wrote it",
        (_columns(("CorrId", "Kernel Dur", "RangeId", "Grid X", "BeginNs", "Start_Timestamp")),),
    ),
    _Refusal(
        "an nvprof trace whose lines were cut or wrapped",
        _NVPROF,
        (_line("Start", r" +Duration +Grid Size"),),
    ),
    _Refusal(
        "part of a summary, without the header that names its columns",
        "Paste the header above it, as in\n    Time (%)  Total Time (ns)  Instances  ...  Name",
        (lambda file: _SUMMARY_ROW.match(file.head) is not None,),
    ),
    _Refusal("an nvprof log with no trace in it", _NVPROF, (_line("== NVPROF is profiling", ""),)),
)


def _identify(file: InputFile) -> _Refusal | None:
    if not file.head:
        return None
    return next((each for each in _REFUSALS if any(test(file) for test in each.tests)), None)


def _refuse(files: Sequence[InputFile], _sink: Sink) -> None:
    refusal = _identify(files[0])
    assert refusal is not None
    raise files[0].error(f"this is {refusal.what}. {refusal.advice}")


READERS: tuple[Reader, ...] = (Reader("refused", lambda file: bool(_identify(file)), _refuse),)
