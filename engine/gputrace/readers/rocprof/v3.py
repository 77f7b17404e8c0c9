"""rocprofv3's CSV files. A run's kernels, copies, calls and markers form one source."""

import re
from collections.abc import Sequence
from enum import Enum

import pyarrow as pa

from gputrace.readers.base import Sink
from gputrace.readers.plumbing.delimited import Batch, Header, find_header
from gputrace.readers.plumbing.delimited.traces import note_duplicate, times, trace_batches
from gputrace.readers.plumbing.demangle import Demangler
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.op_names import map_distinct, op_columns, trailing_number
from gputrace.readers.rocprof import conventions

_TIMES = ("Start_Timestamp", "End_Timestamp")
_FILE_NAME = re.compile(
    r"(.*?)(kernel|memory_copy|regions|[a-z]+_api)_trace(.*?)(\.(csv|tsv|txt|gz|zst))*",
    re.IGNORECASE,
)


class _Content(Enum):
    """What a file holds, by the columns that tell it. Host events come first: they name threads."""

    HOST = ("Domain", "Function", "Thread_Id", *_TIMES)
    KERNELS = ("Agent_Id", "Kernel_Name", *_TIMES)
    COPIES = ("Direction", "Source_Agent_Id", *_TIMES)


def _identify(file: InputFile) -> tuple[_Content, Header] | None:
    for content in _Content:
        # A counter collection has timestamps too, but repeats each kernel for every counter.
        if (header := find_header(file, content.value)) and not header.has("Counter_Name"):
            return content, header
    return None


def recognises(file: InputFile) -> bool:
    """Whether the file is one of the trace CSVs."""
    return _identify(file) is not None


def run_name(file: InputFile) -> str | None:
    """`1234_kernel_trace.csv` and `1234_hip_api_trace.csv` are of one run."""
    parts = _FILE_NAME.fullmatch(file.path.name)
    return f"{parts[1]}*{parts[3]}" if parts else None


def read(files: Sequence[InputFile], sink: Sink) -> None:
    """Read the files of one run."""
    found = [(file, *known) for file in _distinct(files, sink) if (known := _identify(file))]
    processes: dict[int, int] = {}
    demangler = Demangler(sink)
    for file, content, header in sorted(found, key=lambda each: each[1] is not _Content.HOST):
        for batch in trace_batches(file, header, sink):
            if content is _Content.HOST:
                processes |= _add_host_events(batch, sink)
                continue
            ops = _kernels(batch, demangler) if content is _Content.KERNELS else _copies(batch)
            ops["stream"] = batch.integers(("Stream_Id", "Queue_Id"))
            ops["process"] = map_distinct(batch.integers("Thread_Id"), processes.get, pa.int64())
            sink.add("ops", _event(batch) | ops)
    if len(set(processes.values())) == 1:
        sink.describe(process=min(processes.values()))


def _distinct(files: Sequence[InputFile], sink: Sink) -> list[InputFile]:
    """Without a file's compressed or re-saved copy."""
    kept: dict[str, InputFile] = {}
    for file in files:
        parts = _FILE_NAME.fullmatch(file.path.name)
        first = kept.setdefault(parts[2].lower() if parts else file.path.name, file)
        if first is not file:
            note_duplicate(sink, file, first)
    return list(kept.values())


def _event(batch: Batch) -> dict[str, pa.Array]:
    return {
        "start_ns": times(batch, _TIMES[0], "ns"),
        "end_ns": times(batch, _TIMES[1], "ns"),
        "correlation": batch.integers("Correlation_Id"),
    }


def _add_host_events(batch: Batch, sink: Sink) -> dict[int, int]:
    """Returns the process of each thread. A start/end range is written with thread 0."""
    import pyarrow.compute as pc

    events = pa.table(
        {
            **_event(batch),
            "name": batch.text("Function").fill_null("[unnamed]"),
            "process": batch.integers("Process_Id"),
            "thread": batch.integers("Thread_Id"),
        }
    )
    domains = batch.text("Domain", required=True)
    conventions.add_host_events(sink, events, domains, pc.equal(events["thread"], 0))
    pairs = events.group_by(["thread", "process"]).aggregate([]).drop_null()
    return {pair["thread"]: pair["process"] for pair in pairs.to_pylist()}


def _kernels(batch: Batch, demangler: Demangler) -> dict[str, pa.Array]:
    items, workgroup = (
        [batch.integers(f"{size}_Size_{axis}") for axis in "XYZ"] for size in ("Grid", "Workgroup")
    )
    return {
        **conventions.kernel_columns(batch.text("Kernel_Name", required=True), demangler),
        **conventions.launch_config(items, workgroup),
        "device": trailing_number(batch.text("Agent_Id")),
    }


def _copies(batch: Batch) -> dict[str, pa.Array]:
    named = op_columns(batch.text("Direction", required=True), conventions.copy_or_fill)
    agents = (trailing_number(batch.text(f"{end}_Agent_Id")) for end in ("Source", "Destination"))
    return {
        **named,
        "device": conventions.copy_device(named["name"], *agents),
        "bytes": batch.integers(("Bytes", "Size")),
    }
