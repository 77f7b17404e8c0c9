"""Writing measurements to the sink, with what their launches and places say of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa

from gputrace.model.arrays import columns_of, in_one_chunk
from gputrace.model.tables import PLAIN_TABLES
from gputrace.readers.base import Reader, Sink
from gputrace.readers.counters.cells import Cells, Record
from gputrace.readers.counters.measurements import measurements
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.gpus import Gpu, add_gpus

_MESSAGES_AT_ONCE = 1 << 15
_GPU_NAME = "device__attribute_display_name"


def cell_reader(
    name: str,
    recognises: Callable[[InputFile], bool],
    collect: Callable[[InputFile, Sink, Cells], None],
) -> Reader:
    """A reader for a layout that only has to find its cells."""

    def read(files: Sequence[InputFile], sink: Sink) -> None:
        (file,) = files
        cells = Cells(file, sink)
        collect(file, sink, cells)
        store(cells, sink, measurements(cells, sink))

    return Reader(name, recognises, read)


def store(
    cells: Cells, sink: Sink, tables: Iterable[pa.Table], places: pa.Table | None = None
) -> None:
    """`tables` hold measurements. Those with the column `place` refer to rows of `places`."""
    records = _record_table(cells.records)
    gpus = list(cells.gpus)
    for rows in tables:
        columns = columns_of(rows) | _looked_up(records, rows["record"])
        own_places = columns.pop("place", None)
        if places is not None and own_places is not None:
            columns |= _looked_up(places, own_places)
        sink.add("metrics", pa.table(columns))
        gpus += _gpus_among(rows, cells.records)
    add_gpus(sink, gpus)
    _store_messages(cells, sink)


def _record_table(records: Sequence[Record]) -> pa.Table:
    columns = {}
    for name in Record._fields:
        values = [getattr(record, name) for record in records]
        columns[name] = pa.array(values, pa.string() if name == "name" else pa.int64())
    return pa.table(columns)


def _looked_up(table: pa.Table, numbers: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    """The rows with these numbers. Texts come as dictionaries, since a kernel's name is long."""
    encoded = in_one_chunk(numbers).dictionary_encode()
    columns = {}
    for name, column in columns_of(table.take(encoded.dictionary)).items():
        distinct = column.dictionary_encode() if column.type == pa.string() else column
        columns[name] = distinct.take(encoded.indices)
    return columns


def _store_messages(cells: Cells, sink: Sink) -> None:
    for start in range(0, len(cells.messages), _MESSAGES_AT_ONCE):
        some = cells.messages[start : start + _MESSAGES_AT_ONCE]
        rows = [
            cells.records[message.record]._asdict() | message._asdict() | {"position": place}
            for place, message in enumerate(some, start)
        ]
        sink.add("rule_messages", pa.Table.from_pylist(rows, PLAIN_TABLES["rule_messages"]))


def _gpus_among(rows: pa.Table, records: Sequence[Record]) -> Iterator[Gpu]:
    import pyarrow.compute as pc

    if "text" not in rows.column_names:  # Totals over a source page hold only numbers.
        return
    named = rows.select(["record", "metric", "text"]).filter(rows["text"].is_valid())
    for row in named.filter(pc.equal(named["metric"], _GPU_NAME)).to_pylist():
        record = records[row["record"]]
        yield Gpu(record.device, row["text"], record.process)
