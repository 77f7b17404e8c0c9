"""The traces of XLA, TensorFlow and JAX."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, Array, in_one_chunk, known, take_rows, to_arrow, to_numpy
from gputrace.model.group_by import number_rows
from gputrace.model.tables import LAUNCH_CONFIG, Kind
from gputrace.readers.base import Sink
from gputrace.readers.chrome.tracks import (
    ForeignTrace,
    Tracks,
    host_columns,
    on_processes,
    with_plain_texts,
)
from gputrace.readers.plumbing.copies import (
    count_unknown_directions,
    either_pageable,
    is_pageable_kind,
)
from gputrace.readers.plumbing.demangle import Demangler
from gputrace.readers.plumbing.kernel_resources import resource_columns
from gputrace.readers.plumbing.op_names import MEMSET, OpName, copy_named, op_columns
from gputrace.readers.plumbing.unread import Unread
from gputrace.readers.rocprof import conventions

EVENT_LIMITS = (1_000_000, 5_000_000)
"""The export keeps this many of the earliest events, in older and in newer versions."""
_TIES_AT_LIMIT = 100

# TensorFlow 1 has a process for each stream, and files host work under /task:0/device:GPU:0.
_GPU = re.compile(r"^(?!.*/task:)(.*?)/(?:device:GPU|gpu):(\d{1,9})(?:/stream:(\d{1,9}))?")
_HOST = re.compile(r"^(.*?)/host:CPU")
_STREAM = re.compile(r"Stream\b\D*(\d{1,9})?")
# These show the streams' time again, under other names.
_REPEATING_PROCESS = re.compile(r"/stream:all|/memcpy")
_REPEATING_THREAD = re.compile(
    r"Steps|Source code|Launch Stats|(XLA|TensorFlow|Framework) (Ops|Modules|Name Scope|TraceMe)"
)
_COPY = re.compile(r"Memcpy(?:[A-Z]2[A-Z]|Other)?|(?:.*:)?MEMCPY[A-Z]to[A-Z]")
_MEMSET = re.compile(r"Memset(?: \d+)?")
_FUNCTION = r"^(?P<name>(?:cu|cuda|hip)[A-Z]\w*)(?: \(\w+:\d+\))?$"
"""As in `cuGraphLaunch (CudaGraph:24)`."""
_SIZE = r"\b(?:size|num_bytes):(?P<bytes>\d{1,18})"
# On ROCm, XLA may write a pointer in place of the first two. No thread has 1,000 registers.
_RESOURCES = (
    r"\bregs:(?P<registers>[1-9]\d{0,2})\b"
    r"(?:\s+static_shared:(?P<static>\d{1,9})\s+dynamic_shared:(?P<dynamic>\d{1,9})\b)?"
)
_TRIPLE = r"(?P<x>\d{1,18}),(?P<y>\d{1,18}),(?P<z>\d{1,18})"

_ENDS = ("kind_src", "kind_dst")
_COLUMNS = ("start_ns", "end_ns", "pid", "tid", "correlation", "name", "detail", "label")
_Columns = dict[str, pa.Array]


def recognises(tracks: Tracks) -> bool:
    """Whether the processes are named as XLA names them."""
    return bool(tracks.matching(_GPU) or tracks.matching(_HOST))


def add(trace: ForeignTrace, sink: Sink, unread: Unread) -> None:
    """Add the work on GPU streams, and the host's events."""
    tracks = trace.tracks
    demangler = Demangler(sink)
    for tables in sink.workers.map(partial(_sort_out, tracks, unread), trace.spans):
        if ops := tables.get("ops"):
            ops |= demangler.columns(ops["name"])
        for table, columns in tables.items():
            sink.add(table, columns)
    gpus = tracks.matching(_GPU)
    threads = [
        {"process": pid, "thread": tid, "name": name}
        for (pid, tid), name in tracks.threads.items()
        if pid not in gpus
    ]
    if threads:
        sink.add("threads", pa.Table.from_pylist(threads))
    if any(abs(trace.timed - limit) <= _TIES_AT_LIMIT for limit in EVENT_LIMITS):
        sink.note("event_limit", 1, f"It holds {trace.timed:,}.")


def _sort_out(tracks: Tracks, unread: Unread, spans: pa.Table) -> dict[str, _Columns]:
    """The rows of each table. This runs on any thread."""
    events = with_plain_texts(spans.select(_COLUMNS))
    streams = list(_streams(events, tracks, unread))
    if not streams:
        return _host_events(events, tracks)
    on_streams = take_rows(events, np.concatenate([places for places, _ in streams]))
    ops = _ops(on_streams, unread)
    lengths = [len(places) for places, _ in streams]
    for column in ("process", "device", "stream"):
        numbers = pa.array([ids[column] for _, ids in streams], pa.int64())
        ops[column] = to_arrow(np.repeat(to_numpy(numbers), lengths))
    return {"ops": ops} | _host_events(events, tracks)


def _host_events(events: pa.Table, tracks: Tracks) -> dict[str, _Columns]:
    import pyarrow.compute as pc

    is_python_frame = pc.starts_with(events["name"], "$")
    on_gpu = on_processes(events, tracks.matching(_GPU))
    host = events.filter(pc.invert(pc.or_(on_gpu, is_python_frame)))
    is_call = pc.is_valid(host["correlation"])
    calls = host.filter(is_call)
    named = {"name": _call_names(calls), "correlation": calls["correlation"]}
    return {
        "regions": host_columns(host.filter(pc.invert(is_call))),
        "calls": host_columns(calls) | named,
    }


def _streams(
    events: pa.Table, tracks: Tracks, unread: Unread
) -> Iterator[tuple[Array, dict[str, int | None]]]:
    """The places of each stream's events, with its process, device and id."""
    hosts = {match[1]: pid for pid, match in tracks.matching(_HOST).items()}
    pids = to_numpy(events["pid"])
    all_tids = to_numpy(events["tid"])
    for pid, gpu in tracks.matching(_GPU).items():
        if _REPEATING_PROCESS.match(gpu.string, gpu.end()):
            continue
        on_gpu = np.flatnonzero(pids == (NULL if pid is None else pid))
        ids = {"process": hosts.get(gpu[1]), "device": int(gpu[2])}
        tids = all_tids[on_gpu]
        numbers, firsts = number_rows([tids], len(tids))
        for thread_number, tid in enumerate(map(known, tids[firsts])):
            places = on_gpu[numbers == thread_number]
            thread = tracks.threads.get((pid, tid)) or ""
            stream = _STREAM.match(thread)
            if gpu[3] or stream:
                number = gpu[3] or (stream and stream[1]) or tid
                yield places, ids | {"stream": None if number is None else int(number)}
            elif not _REPEATING_THREAD.match(thread):
                unread.events(f"GPU thread {thread or 'with no name'}", len(places))


def _op(name: str) -> OpName:
    if _COPY.fullmatch(name):
        return copy_named(name)
    return MEMSET if _MEMSET.fullmatch(name) else conventions.any_op(name)


def _named(names: pa.Array, is_move: pa.Array, unread: Unread) -> _Columns:
    import pyarrow.compute as pc

    named = op_columns(names, _op)
    is_misnamed = pc.and_(is_move, pc.equal(named["kind"], int(Kind.KERNEL)))
    if is_misnamed.true_count:
        moves = op_columns(names, conventions.copy_or_fill)
        named = {key: pc.if_else(is_misnamed, moves[key], named[key]) for key in named}
    states_direction = pc.invert(pc.match_substring_regex(names, "^Memcpy(Other)?$"))
    count_unknown_directions(
        names.filter(states_direction), named["direction"].filter(states_direction), unread
    )
    return named


def _ops(events: pa.Table, unread: Unread) -> _Columns:
    stated = _stated(events["detail"])
    is_move = stated.pop("is_move")
    ends = {end: stated.pop(end) for end in _ENDS}
    return {
        **{name: events[name] for name in ("start_ns", "end_ns", "correlation")},
        **_named(in_one_chunk(events["name"]), is_move, unread),
        **stated,
        "operator": events["label"],
        "pageable": either_pageable(ends, is_pageable_kind, unread),
    }


def _stated(details: pa.ChunkedArray) -> _Columns:
    """What each op's details say. Whatever its name, one with a size and no grid moves memory."""
    import pyarrow.compute as pc

    encoded = in_one_chunk(details).dictionary_encode()
    distinct = encoded.dictionary

    def fields(pattern: str) -> list[pa.Array]:
        return list(pc.extract_regex(distinct, pattern).flatten())

    geometry = fields(f"grid: ?{_TRIPLE}") + fields(f"block: ?{_TRIPLE}")
    numbers = dict(zip((*LAUNCH_CONFIG, "bytes"), geometry + fields(_SIZE), strict=True))
    resources = (pc.if_else(pc.equal(digits, ""), None, digits) for digits in fields(_RESOURCES))
    columns = {
        **{name: digits.cast(pa.int64()) for name, digits in numbers.items()},
        **resource_columns(*(digits.cast(pa.int64()) for digits in resources)),
        **{end: fields(rf"{end}:(?P<kind>\w+)")[0] for end in _ENDS},
        "is_move": pc.and_not(numbers["bytes"].is_valid(), pc.match_substring(distinct, "grid:")),
    }
    return {name: column.take(encoded.indices) for name, column in columns.items()}


def _call_names(calls: pa.Table) -> pa.ChunkedArray:
    """A call that launches work is named for the work, or ` ?? `, not for the function called."""
    import pyarrow.compute as pc

    names = calls["name"].cast(pa.string())
    functions = pc.struct_field(pc.extract_regex(names, _FUNCTION), "name")
    moves_memory = pc.or_(
        pc.match_substring_regex(names, "^Mem(cpy|set)"),
        pc.match_substring_regex(calls["detail"], _SIZE),
    )
    launch = pc.if_else(moves_memory, "[memory operation launch]", "[kernel launch]")
    return pc.coalesce(functions, launch)
