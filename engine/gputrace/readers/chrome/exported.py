"""The files of `gputrace export`. Their layout is in `gputrace.model.exported`."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.model import exported
from gputrace.model.arrays import NULL, Array, to_arrow
from gputrace.model.tables import ENUMERATIONS, EVENT_TABLES, LAUNCH_CONFIG, PLAIN_TABLES
from gputrace.readers.base import Reader, Sink
from gputrace.readers.chrome.document import Document
from gputrace.readers.chrome.events import Events
from gputrace.readers.chrome.outside import EVENTS_KEY, MAX_OUTSIDE_BYTES
from gputrace.readers.chrome.vocabulary import COLUMNS, TEXTS, vocabulary_of
from gputrace.readers.plumbing.files import HEAD_BYTES, InputFile, as_text
from gputrace.readers.plumbing.unread import Unread
from gputrace_kernels import json_events as kernels

_HEADER = re.compile(rf'\s*\{{\s*"{exported.HEADER_KEY}"\s*:\s*(?=\{{)'.encode())
_CODES = {table: code for code, table in enumerate(exported.NUMBERS, 1)}

# The tokeniser's rows have one layout, so our arguments borrow the columns of PyTorch's.
_NUMBER_COLUMNS = {
    **{name: name for names in exported.NUMBERS.values() for name in names},
    "thread": "awaited_stream",
    "any_thread": "sequence",
    "backward": "forward_thread",
    "pageable": "memory_device",
}
_TEXT_COLUMNS = {
    "ops": {"kind": "type", "direction": "group", "migration_cause": "detail", "operator": "label"},
    "operators": {"dims": "detail", "types": "label"},
}
_VOCABULARY = vocabulary_of(
    {
        **{key: (kernels.INTEGER, COLUMNS[name]) for key, name in _NUMBER_COLUMNS.items()},
        **{key: (kernels.TRIPLE, COLUMNS[f"{key}_x"]) for key in exported.TRIPLES},
        **{
            key: (kernels.TEXT, TEXTS[name])
            for columns in _TEXT_COLUMNS.values()
            for key, name in columns.items()
        },
    },
    _CODES | dict.fromkeys(exported.DERIVED, kernels.IGNORED),
)


def _read(files: Sequence[InputFile], sink: Sink) -> None:
    file = files[0]
    try:
        header = _header(file)
        processes = _describe(header, sink)
        origin = int(header["origin_ns"])
    except (ValueError, KeyError, TypeError) as error:
        raise file.error(
            f"the header of the export is damaged ({error}). Export it again."
        ) from None
    unread = Unread()
    document = Document(file, sink, partial(_tables, processes, origin, unread), _VOCABULARY)
    for tables in document:
        for table, rows in tables:
            sink.add(table, rows)
    document.note_damage()
    unread.note(sink)


def _header(file: InputFile) -> exported.Header:
    text = b""
    with file.open(salvage=True) as stream:
        while not EVENTS_KEY.search(text) and len(text) < MAX_OUTSIDE_BYTES:
            if not (more := stream.read(HEAD_BYTES)):
                break
            text += more
    after_key = as_text(_HEADER.sub(b"", text, count=1))
    header: exported.Header = json.JSONDecoder().raw_decode(after_key)[0]
    if header["version"] > exported.VERSION:
        raise file.error("was exported by a newer gputrace. Upgrade, or export it again.")
    return header


def _describe(header: exported.Header, sink: Sink) -> dict[int, int | None]:
    """Gives the process of each pid. They keep their ids, if those tell them apart."""
    records = header["processes"]
    are_distinct = len({record["process"] for record in records}) == len(records)
    processes: dict[int, int | None] = {}
    threads = []
    gpus = []
    ranks = {}
    for record in records:
        process = record["process"] if are_distinct else record["pid"]
        processes[record["pid"]] = process
        for thread, name in record["threads"]:
            threads.append({"process": process, "thread": thread, "name": name})
        gpus += [gpu | {"process": process} for gpu in record["gpus"]]
        if process is not None and record["rank"] is not None:
            ranks[process] = record["rank"]
    for table, rows in (("threads", threads), ("gpus", gpus)):
        sink.add(table, pa.Table.from_pylist(rows, PLAIN_TABLES[table]))
    sink.name_ranks(ranks)
    sink.describe(
        zero_ns=header["origin_ns"] + header["zero_ns"],
        rank=records[0]["rank"] if len(records) == 1 else None,
        world_size=header["world_size"],
    )
    if header["is_narrowed"]:
        sink.note("exported_part", 1)
    if header["is_cut_short"]:
        sink.note("truncated", 1, "So was the capture that it was exported from.")
    return processes


def _tables(
    processes: Mapping[int, int | None], origin: int, unread: Unread, events: Events
) -> list[tuple[str, pa.Table]]:
    codes = np.where(events["phase"] == kernels.SPAN, events["category"], kernels.UNKNOWN)
    codes[~np.isin(events["pid"], list(processes))] = kernels.UNKNOWN
    is_ours = np.isin(codes, list(_CODES.values()))
    is_added = ~is_ours & (events["phase"] != kernels.METADATA)
    unread.events("added after the export", int(is_added.sum()))
    tables = []
    for table, code in _CODES.items():
        if own := events.where(codes == code):
            columns = dict(_columns(table, own, origin, unread))
            pids, places = np.unique(own["pid"], return_inverse=True)
            ids = pa.array([processes[pid] for pid in pids.tolist()], pa.int64())
            tables.append((table, pa.table(columns | {"process": ids.take(to_arrow(places))})))
    return tables


def _columns(
    table: str, events: Events, origin: int, unread: Unread
) -> Iterator[tuple[str, pa.Array]]:
    starts = events["start_ns"]
    durations = events["duration"]
    is_timed = (starts != NULL) & (durations != NULL)
    yield "start_ns", to_arrow(starts + origin, is_timed)
    yield "end_ns", to_arrow(starts + origin + durations, is_timed)
    schema = EVENT_TABLES[table]
    if "counter_1" in schema.names:
        names, counters = events.patterns()
        yield "name", names
        yield "counter_1", to_arrow(counters[0])
        yield "counter_2", to_arrow(counters[1])
    else:
        yield "name", events.texts()
    for name in exported.NUMBERS[table]:
        values: Array = events[_NUMBER_COLUMNS[name]]
        yield name, to_arrow(values).cast(schema.field(name).type)
    if table == "ops":
        for name in LAUNCH_CONFIG:
            yield name, to_arrow(events[name])
    for name, column in _TEXT_COLUMNS.get(table, {}).items():
        texts = events.recorded(column)
        if name in ENUMERATIONS:
            codes = {label: code for code, label in enumerate(ENUMERATIONS[name])}
            texts = unread.meanings(name, texts.dictionary_decode(), codes.__getitem__, pa.int8())
        yield name, texts


EXPORT_READER = Reader("gputrace-export", lambda file: bool(_HEADER.match(file.opening)), _read)
