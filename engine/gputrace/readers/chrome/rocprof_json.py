"""rocprof's `results.json`, in which a "process" is a section of the viewer."""

import re
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, to_arrow, to_numpy
from gputrace.model.tables import Kind
from gputrace.readers.base import Sink
from gputrace.readers.chrome.flows import follow_flows
from gputrace.readers.chrome.tracks import ForeignTrace, Tracks, on_processes, with_plain_texts
from gputrace.readers.plumbing.copies import count_unknown_directions
from gputrace.readers.plumbing.demangle import Demangler
from gputrace.readers.plumbing.op_names import map_distinct, op_columns
from gputrace.readers.plumbing.unread import Unread
from gputrace.readers.rocprof import conventions
from gputrace.runtime.threads import Workers

_HIP = re.compile(r"^CPU HIP API$")
_API = re.compile(r"^CPU \w+ API$")
_COPY = re.compile(r"^COPY$")
_GPU = re.compile(r"^GPU ?(?:Barriers)?(\d{1,9})$")
_MARKERS = re.compile(r"^Markers and Ranges$")
_GIVES_WORK = r"Launch|Memcpy|Memset|Prefetch|async_copy"
_SIZE = r"\b(?:sizeBytes|size)[(=](?P<bytes>\d{1,18})\b"


class _Roles(NamedTuple):
    """Which spans are what. Those that only wait or mark a dispatch are none of these."""

    gpu_work: pa.Array
    copy: pa.Array
    call: pa.Array
    range: pa.Array


def recognises(tracks: Tracks) -> bool:
    """Whether the sections are named as rocprof names them."""
    return any(tracks.matching(section) for section in (_API, _COPY, _MARKERS))


def add(trace: ForeignTrace, sink: Sink, unread: Unread) -> None:
    """Spans of an unknown section are regions."""
    if not trace.spans:
        return
    links = _links(trace, sink.workers)
    demangler = Demangler(sink)
    starts = []
    for events in map(with_plain_texts, trace.spans):
        own_links = {name: links[name][: len(events)] for name in links.column_names}
        events = _replaced(events, own_links)
        links = links[len(events) :]
        events = _with_exact_times(events)
        starts += _earliest(events)
        roles = _roles(events, trace.tracks)
        _add_gpu_work(events.filter(roles.gpu_work), trace.tracks, sink, demangler)
        _add_copies(events.filter(roles.copy), sink, unread)
        _add_calls(events.filter(roles.call), sink)
        _add_ranges(events.filter(roles.range), sink)
    sink.describe(zero_ns=min(starts, default=None))


def _roles(events: pa.Table, tracks: Tracks) -> _Roles:
    import pyarrow.compute as pc

    is_wait = pc.match_substring_regex(events["name"], conventions.BARRIER)
    is_wanted = to_numpy(pc.or_(is_wait, pc.equal(events["name"], "hsa_dispatch"))) == 0
    is_copy, on_gpu, is_call = (
        to_numpy(on_processes(events, tracks.matching(section))) == 1
        for section in (_COPY, _GPU, _API)
    )
    on_gpu = (on_gpu | (to_numpy(events["device"]) != NULL)) & ~is_copy
    return _Roles(
        gpu_work=to_arrow(is_wanted & on_gpu),
        copy=to_arrow(is_wanted & is_copy),
        call=to_arrow(is_wanted & is_call),
        range=to_arrow(is_wanted & ~(on_gpu | is_copy | is_call)),
    )


def _links(trace: ForeignTrace, workers: Workers) -> pa.Table:
    """The `correlation` of every span, and the `bytes` that its call was asked to move."""
    import pyarrow.compute as pc

    spans = pa.concat_tables(workers.map(partial(_linking_columns, trace.tracks), trace.spans))
    ids = to_numpy(spans["correlation"]).copy()
    if trace.flows:
        places = spans.append_column("place", to_arrow(np.arange(len(spans))))
        placed = places.select(["pid", "tid", "start_ns", "duration", "place"])
        ops, calls = follow_flows(
            pa.concat_tables(trace.flows).drop_null(),
            calls=placed.filter(spans["is_launch"]).drop_null(),
            ops=placed.filter(spans["is_op"]).drop_null(),
        )
        unnumbered = calls[ids[calls] == NULL]
        ids[unnumbered] = ids.max(initial=0) + 1 + unnumbered
        ids[ops] = np.where(ids[ops] == NULL, ids[calls], ids[ops])
    correlations = to_arrow(ids)
    is_sized = pc.and_(spans["bytes"].is_valid(), correlations.is_valid()).combine_chunks()
    sized_calls = pc.index_in(correlations, correlations.filter(is_sized))
    sizes = spans["bytes"].filter(is_sized).take(sized_calls)
    return pa.table({"correlation": correlations, "bytes": sizes})


def _linking_columns(tracks: Tracks, spans: pa.Table) -> pa.Table:
    """The numbers that linking needs. `Index` is a correlation id only in some sections.

    HIP and HSA number their calls apart, and ops carry HIP's numbers where it is traced. Ops from
    HIP tracing name their device; the `Index` of other kernels counts dispatches.
    """
    import pyarrow.compute as pc

    events = with_plain_texts(spans)
    roles = _roles(events, tracks)
    is_numbered_call = on_processes(events, tracks.matching(_HIP) or tracks.matching(_API))
    is_numbered = pc.or_(is_numbered_call, pc.or_(roles.copy, events["device"].is_valid()))
    (sizes,) = pc.extract_regex(events["detail"], _SIZE).flatten()
    exact_duration = pc.subtract(events["finish_ns"], events["begin_ns"])
    return pa.table(
        {
            **{name: events[name] for name in ("pid", "tid", "start_ns")},
            "duration": pc.coalesce(exact_duration, events["duration"]),
            "correlation": pc.if_else(is_numbered, events["correlation"], None),
            "bytes": sizes.cast(pa.int64()),
            "is_launch": pc.and_(roles.call, pc.match_substring_regex(events["name"], _GIVES_WORK)),
            "is_op": pc.or_(roles.gpu_work, roles.copy),
        }
    )


def _replaced(events: pa.Table, columns: dict[str, pa.ChunkedArray]) -> pa.Table:
    for name, column in columns.items():
        events = events.drop_columns(name).append_column(name, column)
    return events


def _with_exact_times(events: pa.Table) -> pa.Table:
    """`ts` and `dur` are whole microseconds, but `args` has the nanoseconds."""
    import pyarrow.compute as pc

    exact = {"start_ns": "begin_ns", "end_ns": "finish_ns"}
    times = {name: pc.coalesce(events[exact[name]], events[name]) for name in exact}
    return _replaced(events, times)


def _earliest(events: pa.Table) -> list[int]:
    """Empty if no event is timed."""
    import pyarrow.compute as pc

    start = pc.min(events["start_ns"].filter(pc.greater(events["end_ns"], 0))).as_py()
    return [] if start is None else [start]


def _event(events: pa.Table) -> dict[str, pa.Array]:
    return {name: events[name] for name in ("start_ns", "end_ns", "name")}


def _add_gpu_work(events: pa.Table, tracks: Tracks, sink: Sink, demangler: Demangler) -> None:
    import pyarrow.compute as pc

    devices = {pid: int(match[1]) for pid, match in tracks.matching(_GPU).items()}
    named = op_columns(events["name"], conventions.any_op)
    columns = {
        "device": pc.coalesce(
            events["device"], map_distinct(events["pid"], devices.get, pa.int64())
        ),
        "stream": events["tid"],
        "correlation": events["correlation"],
        "bytes": pc.if_else(pc.equal(named["kind"], int(Kind.KERNEL)), None, events["bytes"]),
    }
    sink.add("ops", _event(events) | named | demangler.columns(named["name"]) | columns)


def _add_copies(events: pa.Table, sink: Sink, unread: Unread) -> None:
    named = op_columns(events["name"], conventions.copy_or_fill)
    count_unknown_directions(events["name"], named["direction"], unread)
    columns = {name: events[name] for name in ("device", "correlation", "bytes")}
    sink.add("ops", _event(events) | named | columns | {"stream": events["tid"]})


def _add_calls(events: pa.Table, sink: Sink) -> None:
    ids = {"thread": events["tid"], "correlation": events["correlation"]}
    sink.add("calls", _event(events) | ids)


def _add_ranges(events: pa.Table, sink: Sink) -> None:
    """Marks are written as 1 ns long, and start/end ranges on thread 0."""
    import pyarrow.compute as pc

    is_mark = pc.equal(pc.subtract(events["end_ns"], events["start_ns"]), 1).fill_null(False)
    ranges = events.filter(pc.invert(is_mark))
    threads = {"thread": ranges["tid"], "any_thread": pc.equal(ranges["tid"], 0)}
    sink.add("regions", _event(ranges) | threads)
