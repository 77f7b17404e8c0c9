"""What PyTorch records about the model and its waits, beside the timeline.

Rows come with their `pid`, and their `position` among the spans of the timeline.
"""

import re

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, Array, to_arrow
from gputrace.readers.chrome.events import Events, name_matches
from gputrace.readers.plumbing.overhead import profilers_own
from gputrace.readers.plumbing.synchronisations import synchronisation_columns
from gputrace_kernels import json_events as kernels

_DETAILS = {"dims": "dims", "types": "types", "arguments": "arguments", "stack": "detail"}
"""The columns of the store, and those of the events that hold them."""
_MEMORY_EVENT = re.compile(r"^\[memory\]$")
_WAIT_FOR_EVENT = re.compile("Event")
_HOST_DEVICE_TYPE = 0
_ADDRESS = r"^(<built-in method .*) at 0x[0-9A-Fa-f]+>$"


def operator_details(operators: Events) -> dict[str, pa.Array]:
    return {name: operators.recorded(column) for name, column in _DETAILS.items()}


def frames(spans: Events, positions: Array) -> pa.Table:
    """A built-in method's name holds the address of its object. That is left out, or there would
    be a name for each tensor."""
    import pyarrow.compute as pc

    names = spans.texts()
    distinct = pc.replace_substring_regex(names.dictionary, _ADDRESS, r"\1>")
    names = pa.DictionaryArray.from_arrays(names.indices, distinct, safe=False)
    return pa.table(spans.times() | _place(spans, positions) | {"name": names})


def sequence_links(operators: Events, positions: Array) -> pa.Table | None:
    is_linked = (operators["sequence"] >= 0) & (operators["start_ns"] != NULL)
    if not is_linked.any():
        return None
    linked = operators.where(is_linked)
    columns = {
        "correlation": to_arrow(linked["sequence"] + 1),
        "backward": to_arrow(linked["forward_thread"] > 0),
    }
    return pa.table(_instants(linked, positions[is_linked], "sequence") | columns)


def flow_links(flows: Events, positions: Array) -> pa.Table:
    """A flow starts at the forward operator. An id that is text has a negative code."""
    ids = flows["id"]
    columns = {
        "correlation": to_arrow(-1 - np.abs(ids), ids != NULL),
        "backward": to_arrow(flows["phase"] == kernels.FLOW_END),
    }
    return pa.table(_instants(flows, positions, "flow") | columns)


def memory_events(instants: Events, positions: Array) -> pa.Table:
    """Old traces give them no category, so their name tells."""
    is_memory = name_matches(instants.texts(), _MEMORY_EVENT)
    events = instants.where(is_memory)
    devices = events["memory_device"]
    device_types = events["memory_device_type"]
    on_host = device_types == _HOST_DEVICE_TYPE
    columns = {
        "device": to_arrow(devices, (devices >= 0) & ~on_host),
        "on_host": to_arrow(on_host, device_types != NULL),
        "bytes": to_arrow(events["memory_bytes"]),
    }
    for name in ("address", "allocated_bytes", "reserved_bytes"):
        columns[name] = to_arrow(events[name])
    return pa.table(_instants(events, positions[is_memory], "[memory]") | columns)


def profiler_work(overhead: Events, positions: Array) -> pa.Table:
    """PyTorch does not record on which thread it was done."""
    origin = {"pid": to_arrow(overhead["pid"]), "position": to_arrow(positions)}
    return profilers_own(pa.table(overhead.times() | origin | {"name": overhead.texts()}))


def synchronisations(spans: Events, positions: Array) -> pa.Table:
    """They lie on a GPU's track. PyTorch finds an event's record only in the same context."""
    devices = spans.first_known("device", "pid")
    ids = {
        "correlation": spans["correlation"],
        "device": devices,
        "stream": spans.first_known("stream", "tid"),
        "awaited_device": devices,
        "awaited_stream": spans["awaited_stream"],
        "record_correlation": spans["record_correlation"],
    }
    columns = synchronisation_columns(ids, name_matches(spans.texts(), _WAIT_FOR_EVENT))
    origin = {"pid": to_arrow(spans["pid"]), "position": to_arrow(positions)}
    return pa.table(spans.times() | columns | origin)


def _instants(events: Events, positions: Array, name: str) -> dict[str, pa.Array]:
    times = to_arrow(events["start_ns"])
    codes = to_arrow(np.zeros(len(events), np.int32))
    names = pa.DictionaryArray.from_arrays(codes, pa.array([name], pa.large_string()), safe=False)
    return {"start_ns": times, "end_ns": times, "name": names} | _place(events, positions)


def _place(events: Events, positions: Array) -> dict[str, pa.Array]:
    return {
        "thread": to_arrow(events["tid"]),
        "pid": to_arrow(events["pid"]),
        "position": to_arrow(positions),
    }
