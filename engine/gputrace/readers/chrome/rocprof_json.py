"""rocprof's `results.json`, in which a "process" is a section of the viewer."""

import re

import pyarrow as pa

from gputrace.readers.base import Sink
from gputrace.readers.chrome.tracks import Tracks, on_processes
from gputrace.readers.plumbing.demangle import Demangler
from gputrace.readers.plumbing.op_names import map_distinct, op_columns
from gputrace.readers.rocprof import conventions

_HIP = re.compile(r"^CPU HIP API$")
_API = re.compile(r"^CPU \w+ API$")
_COPY = re.compile(r"^COPY$")
_GPU = re.compile(r"^GPU ?(?:Barriers)?(\d{1,9})$")
_MARKERS = re.compile(r"^Markers and Ranges$")


def recognises(tracks: Tracks) -> bool:
    """Whether the sections are named as rocprof names them."""
    return any(tracks.matching(section) for section in (_API, _COPY, _MARKERS))


def add(events: pa.Table, tracks: Tracks, sink: Sink) -> None:
    """Add one batch of spans. Those of an unknown section are regions."""
    import pyarrow.compute as pc

    events = _with_exact_times(events, tracks, sink)
    is_wait = pc.match_substring_regex(events["name"], conventions.BARRIER)
    events = events.filter(pc.invert(pc.or_(is_wait, pc.equal(events["name"], "hsa_dispatch"))))
    is_copy, on_gpu, is_call = (
        on_processes(events, tracks.matching(section)) for section in (_COPY, _GPU, _API)
    )
    on_gpu = pc.and_not(pc.or_(on_gpu, pc.is_valid(events["device"])), is_copy)
    _add_gpu_work(events.filter(on_gpu), tracks, sink)
    _add_copies(events.filter(is_copy), sink)
    _add_calls(events.filter(is_call), tracks, sink)
    _add_ranges(events.filter(pc.invert(pc.or_(is_call, pc.or_(is_copy, on_gpu)))), sink)


def _with_exact_times(events: pa.Table, tracks: Tracks, sink: Sink) -> pa.Table:
    """`ts` and `dur` are whole microseconds, but `args` has the nanoseconds."""
    import pyarrow.compute as pc

    for coarse, exact in (("start_ns", "begin_ns"), ("end_ns", "finish_ns")):
        times = pc.coalesce(events[exact], events[coarse])
        events = events.drop_columns(coarse).append_column(coarse, times)
    timed = events["start_ns"].filter(pc.greater(events["end_ns"], 0))
    starts = [at for at in (pc.min(timed).as_py(), tracks.earliest_ns) if at is not None]
    tracks.earliest_ns = min(starts, default=None)
    sink.describe(zero_ns=tracks.earliest_ns)
    return events


def _event(events: pa.Table) -> dict[str, pa.Array]:
    return {name: events[name] for name in ("start_ns", "end_ns", "name")}


def _add_gpu_work(events: pa.Table, tracks: Tracks, sink: Sink) -> None:
    """Ops from HIP tracing name their device. The `Index` of the others counts dispatches."""
    import pyarrow.compute as pc

    devices = {pid: int(match[1]) for pid, match in tracks.matching(_GPU).items()}
    named = op_columns(events["name"], conventions.any_op)
    ids = {
        "device": pc.coalesce(
            events["device"], map_distinct(events["pid"], devices.get, pa.int64())
        ),
        "stream": events["tid"],
        "correlation": pc.if_else(pc.is_valid(events["device"]), events["correlation"], None),
    }
    sink.add("ops", _event(events) | named | Demangler(sink).columns(named["name"]) | ids)


def _add_copies(events: pa.Table, sink: Sink) -> None:
    named = op_columns(events["name"], conventions.copy_or_fill)
    ids = {name: events[name] for name in ("device", "correlation")}
    sink.add("ops", _event(events) | named | ids | {"stream": events["tid"]})


def _add_calls(events: pa.Table, tracks: Tracks, sink: Sink) -> None:
    """HIP and HSA number their calls apart, and ops carry HIP's numbers where it is traced."""
    import pyarrow.compute as pc

    numbered = on_processes(events, tracks.matching(_HIP) or tracks.matching(_API))
    correlation = pc.if_else(numbered, events["correlation"], None)
    sink.add("calls", _event(events) | {"thread": events["tid"], "correlation": correlation})


def _add_ranges(events: pa.Table, sink: Sink) -> None:
    """Marks are written as 1 ns long, and start/end ranges on thread 0."""
    import pyarrow.compute as pc

    is_mark = pc.equal(pc.subtract(events["end_ns"], events["start_ns"]), 1).fill_null(False)
    ranges = events.filter(pc.invert(is_mark))
    threads = {"thread": ranges["tid"], "any_thread": pc.equal(ranges["tid"], 0)}
    sink.add("regions", _event(ranges) | threads)
