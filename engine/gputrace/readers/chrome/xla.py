"""The traces of XLA, TensorFlow and JAX."""

import re
from collections.abc import Iterator

import pyarrow as pa

from gputrace.model.tables import LAUNCH_CONFIG
from gputrace.readers.base import Sink
from gputrace.readers.chrome.tracks import Tracks, host_columns, on_processes
from gputrace.readers.plumbing.demangle import Demangler
from gputrace.readers.plumbing.op_names import MEMSET, OpName, copy_named, op_columns

# TensorFlow 1 has a process for each stream, and files host work under /task:0/device:GPU:0.
_GPU = re.compile(r"^(?!.*/task:)(.*?)/(?:device:GPU|gpu):(\d{1,9})(?:/stream:(\d{1,9}))?")
_HOST = re.compile(r"^(.*?)/host:CPU")
_STREAM = re.compile(r"Stream\b\D*(\d{1,9})?")
_COPY = re.compile(r"Memcpy(?:[HDP]2[HDP]|Other)?|(?:.*:)?MEMCPY[A-Z]to[A-Z]")
_MEMSET = re.compile(r"Memset(?: \d+)?")
_TRIPLE = r"(?P<x>\d{1,18}),(?P<y>\d{1,18}),(?P<z>\d{1,18})"


def recognises(tracks: Tracks) -> bool:
    """Whether the processes are named as XLA names them."""
    return bool(tracks.matching(_GPU) or tracks.matching(_HOST))


def add(events: pa.Table, tracks: Tracks, sink: Sink) -> None:
    """Add the work on GPU streams, and the host's events. A GPU's other threads repeat its time."""
    import pyarrow.compute as pc

    demangler = Demangler(sink)
    for rows, place in _streams(events, tracks):
        ids = {name: pa.repeat(pa.scalar(at, pa.int64()), len(rows)) for name, at in place.items()}
        sink.add("ops", _ops(rows, demangler) | ids)
    is_python_frame = pc.starts_with(events["name"], "$")
    host = events.filter(
        pc.invert(pc.or_(on_processes(events, tracks.matching(_GPU)), is_python_frame))
    )
    is_call = pc.is_valid(host["correlation"])
    sink.add("regions", host_columns(host.filter(pc.invert(is_call))))
    calls = host.filter(is_call)
    named = {"name": _call_names(calls), "correlation": calls["correlation"]}
    sink.add("calls", host_columns(calls) | named)


def _streams(events: pa.Table, tracks: Tracks) -> Iterator[tuple[pa.Table, dict[str, int | None]]]:
    """The events of each stream, with its process, device and id."""
    import pyarrow.compute as pc

    hosts = {match[1]: pid for pid, match in tracks.matching(_HOST).items()}
    for pid, gpu in tracks.matching(_GPU).items():
        on_gpu = events.filter(on_processes(events, [pid]))
        place = {"process": hosts.get(gpu[1]), "device": int(gpu[2])}
        for tid in on_gpu["tid"].unique().drop_null().to_pylist():
            stream = _STREAM.match(tracks.threads.get((pid, tid)) or "")
            if number := gpu[3] or (stream and (stream[1] or str(tid))):
                yield on_gpu.filter(pc.field("tid") == tid), place | {"stream": int(number)}


def _op(name: str) -> OpName:
    if _COPY.fullmatch(name):
        return copy_named(name)
    return MEMSET if _MEMSET.fullmatch(name) else OpName(name)


def _ops(events: pa.Table, demangler: Demangler) -> dict[str, pa.Array]:
    import pyarrow.compute as pc

    details = events["detail"]

    def numbers(pattern: str) -> list[pa.Array]:
        return [part.cast(pa.int64()) for part in pc.extract_regex(details, pattern).flatten()]

    named = op_columns(events["name"], _op)
    geometry = numbers(f"grid: ?{_TRIPLE}") + numbers(f"block: ?{_TRIPLE}")
    states_kinds = pc.match_substring_regex(details, "kind_(src|dst):(pageable|pinned|device)")
    return {
        **{name: events[name] for name in ("start_ns", "end_ns", "correlation")},
        **named,
        **demangler.columns(named["name"]),
        **dict(zip(LAUNCH_CONFIG, geometry, strict=True)),
        "bytes": numbers(r"\b(?:size|num_bytes):(?P<bytes>\d{1,18})")[0],
        "pageable": pc.if_else(states_kinds, pc.match_substring(details, ":pageable"), None),
    }


def _call_names(calls: pa.Table) -> pa.ChunkedArray:
    """A call that launches work is named for the work, or ` ?? `, not for the function called."""
    import pyarrow.compute as pc

    names = calls["name"].cast(pa.string())
    is_function = pc.match_substring_regex(names, r"^(cu|cuda|hip)[A-Z]\w*$")
    moves_memory = pc.or_(
        pc.match_substring_regex(names, "^Mem(cpy|set)"),
        pc.match_substring_regex(calls["detail"], r"\b(size|num_bytes):"),
    )
    launch = pc.if_else(moves_memory, "[memory operation launch]", "[kernel launch]")
    return pc.if_else(is_function, names, launch)
