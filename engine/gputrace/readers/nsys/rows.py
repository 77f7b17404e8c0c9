"""Batches of an export's tables, as rows of ours. These run on the worker threads."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, known_to_arrow, to_arrow, to_numpy
from gputrace.model.tables import DIRECTIONS, LAUNCH_CONFIG, Kind
from gputrace.readers.nsys.strings import Strings
from gputrace.readers.plumbing.copies import (
    IS_PAGEABLE,
    either_pageable,
    numbered_causes,
    numbered_directions,
)
from gputrace.readers.plumbing.kernel_resources import CUPTI_RESOURCES, resource_columns
from gputrace.readers.plumbing.op_names import CALL_VERSION
from gputrace.readers.plumbing.overhead import profilers_own
from gputrace.readers.plumbing.page_faults import cpu_faults, gpu_faults
from gputrace.readers.plumbing.texts import decode_texts, split_counters
from gputrace.readers.plumbing.unread import Unread
from gputrace_kernels.arrays import NULL

OP = ("start", "end", "deviceId", "contextId", "streamId", "correlationId", "globalPid")
KERNEL_NAMES = {"name": "demangledName", "base_name": "shortName", "mangled_name": "mangledName"}
KERNEL_CONFIG = ("gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ")

_ID_BITS = 24
_REPEAT_WITH_BACKTRACE = 67
_OS_TRACING_MARKS = (31, 32)
"""The instants at which tracing starts and finishes, which are filed among the OS calls."""
_MEMORY_KINDS = dict(enumerate(IS_PAGEABLE.values()))
_VERSION_SUFFIX = re.compile(CALL_VERSION)
# Each pair is from a program's calls, and from an imported NVTXT file.
_PUSH_POP = (59, 70)
_START_END = (60, 71)
THREAD_NAME = 39
DOMAIN_NAME = 75
_MARKS_AND_NAMES = (33, 34, THREAD_NAME, 64, 65, 72, 73, 74, DOMAIN_NAME, 76, 97, 98, 99)
_OPENACC_CONSTRUCTS = {9: "compute construct", 10: "update", 11: "enter data", 12: "exit data"}
_OPENACC_RUNTIME_STEPS = (*range(1, 9), *range(13, 17))
"""Start-up, enqueueing, waiting and allocation, which the CUDA calls show too."""


def kernels(strings: Strings, rows: pa.Table) -> pa.Table:
    names = {ours: strings.names(rows[theirs]) for ours, theirs in KERNEL_NAMES.items()}
    if names["name"].null_count:
        names["name"] = strings.names(rows["demangledName"].fill_null(rows["shortName"]))
    config = {ours: rows[theirs] for ours, theirs in zip(LAUNCH_CONFIG, KERNEL_CONFIG, strict=True)}
    config |= resource_columns(*rows.select(CUPTI_RESOURCES).columns)
    # The upper half of a node's id is its graph's, also in exports that have no graphId.
    graph_ids = to_numpy(rows["graphNodeId"]) >> 32
    config["graph"] = to_arrow(graph_ids, graph_ids > 0)
    return _ops(rows, Kind.KERNEL, names | config)


def copies(unread: Unread, rows: pa.Table) -> pa.Table:
    direction = numbered_directions(rows["copyKind"], len(DIRECTIONS), unread)
    ends = {end: rows[end] for end in ("srcKind", "dstKind")}
    columns = {
        "name": _named(direction, lambda code: f"Memcpy {DIRECTIONS[code]}"),
        "direction": direction,
        "bytes": rows["bytes"],
        "pageable": either_pageable(ends, _MEMORY_KINDS.__getitem__, unread),
        "migration_cause": numbered_causes(rows["migrationCause"], direction, unread),
    }
    return _ops(rows, Kind.COPY, columns)


def memsets(rows: pa.Table) -> pa.Table:
    name = _named(to_arrow(np.zeros(len(rows), np.int8)), lambda _: "Memset")
    return _ops(rows, Kind.MEMSET, {"name": name, "bytes": rows["bytes"]})


def graphs(rows: pa.Table) -> pa.Table:
    ids = rows["graphId"].combine_chunks()
    name = _named(ids, lambda graph: "[CUDA graph]" if graph is None else f"[CUDA graph {graph}]")
    return _ops(rows, Kind.KERNEL, {"name": name})


def cpu_page_faults(rows: pa.Table) -> pa.Table:
    process = _process(rows["globalPid"])
    return pa.table(cpu_faults(rows["start"]) | {"process": process})


def gpu_page_faults(rows: pa.Table) -> pa.Table:
    process = _process(rows["globalPid"])
    columns = gpu_faults(
        rows["start"], rows["end"], devices=rows["deviceId"], faults=rows["numberOfPageFaults"]
    )
    return pa.table(columns | {"process": process})


def calls(strings: Strings, rows: pa.Table) -> pa.Table:
    rows = _where(rows, to_numpy(rows["eventClass"]) != _REPEAT_WITH_BACKTRACE)
    names = strings.names(rows["nameId"])
    plain = [_VERSION_SUFFIX.sub("", name) for name in names.dictionary.to_pylist()]
    name = pa.DictionaryArray.from_arrays(names.indices, pa.array(plain, pa.large_string()))
    return pa.table(_host(rows) | {"name": name, "correlation": rows["correlationId"]})


def event_uses(rows: pa.Table) -> pa.Table:
    """Of waits, or of the records of events."""
    columns = {"event": rows["eventId"], "use": rows["eventSyncId"]}
    return pa.table(_on_stream(rows) | columns)


def os_calls(strings: Strings, rows: pa.Table) -> pa.Table:
    rows = _where(rows, ~_is_one_of(to_numpy(rows["eventClass"]), _OS_TRACING_MARKS))
    return pa.table(_host(rows) | {"name": strings.names(rows["nameId"])})


def profiler_work(strings: Strings, rows: pa.Table) -> pa.Table:
    return profilers_own(pa.table(_host(rows) | {"name": strings.names(rows["nameId"])}))


def mpi_calls(strings: Strings, rows: pa.Table) -> pa.Table:
    """A collective's size is what the rank sends, or what it receives if it sends nothing."""
    sent = to_numpy(rows["size"])
    sizes = np.where(sent > 0, sent, np.maximum(sent, to_numpy(rows["recvSize"])))
    columns = {"name": strings.names(rows["textId"]), "bytes": to_arrow(sizes, sizes >= 0)}
    return pa.table(_host(rows) | columns)


def nvtx(strings: Strings, unread: Unread, rows: pa.Table) -> tuple[pa.Table, pa.Table | None]:
    """The ranges, with `domain` beside their columns; and the `nvtx_definitions`."""
    definitions = nvtx_definitions(rows)
    kind = to_numpy(rows["eventType"])
    any_thread = _is_one_of(kind, _START_END)
    is_range = any_thread | _is_one_of(kind, _PUSH_POP)
    if not is_range.all():
        others = to_arrow(kind[~is_range])
        unread.events_by_kind("NVTX_EVENTS of type", others, _MARKS_AND_NAMES)
        rows = rows.filter(to_arrow(is_range))
        any_thread = any_thread[is_range]
    patterns, counters = split_counters(rows["text"])
    name = decode_texts(patterns)
    if rows["text"].null_count:
        by_id = ~to_numpy(rows["text"].is_valid()).view(np.bool_)
        codes, texts, counters[:, by_id] = strings.patterns(to_numpy(rows["textId"])[by_id])
        indices = to_numpy(name.indices).copy()
        indices[by_id] = codes + len(name.dictionary)
        both = pa.concat_arrays([name.dictionary, pa.array(texts, pa.large_string())])
        name = pa.DictionaryArray.from_arrays(to_arrow(indices), both)
    columns = {
        "name": name,
        "any_thread": to_arrow(any_thread),
        "counter_1": to_arrow(counters[0]),
        "counter_2": to_arrow(counters[1]),
        "domain": rows["domainId"],
    }
    return pa.table(_host(rows) | columns), definitions


def nvtx_definitions(rows: pa.Table) -> pa.Table | None:
    """The rows that name something, if any."""
    is_naming = _is_one_of(to_numpy(rows["eventType"]), (THREAD_NAME, DOMAIN_NAME))
    return rows.filter(to_arrow(is_naming)) if is_naming.any() else None


def openacc(strings: Strings, unread: Unread, rows: pa.Table) -> pa.Table:
    is_construct = np.isin(to_numpy(rows["eventKind"]), list(_OPENACC_CONSTRUCTS))
    others = rows["eventKind"].filter(to_arrow(~is_construct))
    unread.events_by_kind("OpenACC events of kind", others, _OPENACC_RUNTIME_STEPS)
    rows = _where(rows, is_construct)
    keys = np.stack([to_numpy(rows[name]) for name in ("eventKind", "srcFile", "lineNo")], axis=1)
    places, codes = np.unique(keys, axis=0, return_inverse=True)
    files = strings.names(pa.chunked_array([to_arrow(places[:, 1])])).to_pylist()
    names = [
        _construct_name(kind, file, line)
        for (kind, _, line), file in zip(places.tolist(), files, strict=True)
    ]
    name = pa.DictionaryArray.from_arrays(to_arrow(codes.ravel()), pa.array(names, pa.string()))
    return pa.table(_host(rows) | {"name": name})


def _construct_name(kind: int, file: str | None, line: int) -> str:
    file_name = (file or "?").rpartition("/")[2]
    line_text = "?" if line == NULL else line
    return f"{_OPENACC_CONSTRUCTS[kind]} ({file_name}:{line_text})"


def process_and_thread(global_ids: pa.ChunkedArray) -> dict[str, pa.Array]:
    return {"process": _process(global_ids), "thread": _part_of_ids(global_ids, 0)}


def _process(global_ids: pa.ChunkedArray) -> pa.Array:
    return _part_of_ids(global_ids, _ID_BITS)


def _part_of_ids(global_ids: pa.ChunkedArray, lowest_bit: int) -> pa.Array:
    ids = to_numpy(global_ids)
    part = ids >> lowest_bit
    part &= (1 << _ID_BITS) - 1
    return to_arrow(part, ids != NULL) if global_ids.null_count else known_to_arrow(part)


def _host(rows: pa.Table) -> dict[str, Any]:
    times = {"start_ns": rows["start"], "end_ns": rows["end"]}
    return times | process_and_thread(rows["globalTid"])


def _ops(rows: pa.Table, kind: int, columns: dict[str, Any]) -> pa.Table:
    kinds = to_arrow(np.full(len(rows), kind, np.int8))
    return pa.table(_on_stream(rows) | {"kind": kinds} | columns)


def _on_stream(rows: pa.Table) -> dict[str, Any]:
    return {
        "start_ns": rows["start"],
        "end_ns": rows["end"],
        "process": _process(rows["globalPid"]),
        "device": rows["deviceId"],
        "stream": rows["streamId"],
        "correlation": rows["correlationId"],
    }


def _named(keys: pa.Array, name: Callable[[Any], str]) -> pa.DictionaryArray:
    encoded = keys.dictionary_encode(null_encoding="encode")
    names = pa.array(map(name, encoded.dictionary.to_pylist()), pa.large_string())
    return pa.DictionaryArray.from_arrays(encoded.indices, names)


def _is_one_of(kinds: Array, pair: tuple[int, int]) -> Array:
    found: Array = (kinds == pair[0]) | (kinds == pair[1])
    return found


def _where(rows: pa.Table, keep: Array) -> pa.Table:
    return rows if keep.all() else rows.filter(to_arrow(keep))
