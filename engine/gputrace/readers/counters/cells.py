"""Every layout comes down to cells: a launch, a label, a unit and a value, all as printed.

They are kept until the file ends, because its last number may be the one to show the decimal mark.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gputrace.metrics.base_units import base_unit
from gputrace.model.arrays import Array, columns_of, to_arrow, to_numpy
from gputrace.model.tables import PLAIN_TABLES
from gputrace.readers.base import Reader, Sink
from gputrace.readers.counters import labels
from gputrace.readers.counters.failures import note_failed_launches
from gputrace.readers.counters.kinds import Kinds
from gputrace.readers.counters.rule_messages import RuleMessage
from gputrace.readers.counters.values import Values, scaled
from gputrace.readers.plumbing.delimited import BadNumberError
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.gpus import Gpu, add_gpus

_ROWS_AT_ONCE = 1 << 15
_GPU_NAME = "device__attribute_display_name"
_SAME_WITHIN = 0.01
"""One figure, printed twice in different units, differs by its rounding."""

_WORDS = pa.dictionary(pa.int32(), pa.string())
_COLUMNS = {
    "record": pa.int64(),
    "label": _WORDS,
    "unit": _WORDS,
    "value": pa.string(),
    "line": pa.int64(),
    "min": pa.string(),
    "max": pa.string(),
    # nvprof scales the three figures of one row separately.
    "min_unit": _WORDS,
    "max_unit": _WORDS,
    "text": pa.string(),
    # The reader's own number for the source line or instruction that a cell belongs to.
    "place": pa.int64(),
}


class Record(NamedTuple):
    """One launch, or one summary of several."""

    name: str
    launch: int | None = None
    launches: int = 1
    process: int | None = None
    device: int | None = None


class Cells:
    """Collects the cells of one file."""

    def __init__(self, file: InputFile, sink: Sink, decimal: str | None = None) -> None:
        self._file = file
        self._sink = sink
        self._decimal = decimal
        self.gpus: list[Gpu] = []
        """Those that the layout names apart from its metrics."""
        self.messages: list[RuleMessage] = []
        self._records: list[Record] = []
        self._pieces: list[pa.Table] = []
        self._rows: list[tuple[Any, ...]] = []

    def record(self, record: Record) -> int:
        """The number by which cells refer to `record`."""
        self._records.append(record)
        return len(self._records) - 1

    def add(
        self,
        record: int,
        *,
        label: str,
        unit: str,
        value: str,
        line: int,
        limits: Sequence[str] = (),
    ) -> None:
        """One cell. `limits` are its minimum and maximum, if it has them."""
        least, most = limits or (None, None)
        self._rows.append((record, label, unit, value, line, least, most))
        if len(self._rows) >= _ROWS_AT_ONCE:
            self._flush()

    def extend(self, **columns: Any) -> None:
        """Many cells, as arrays or lists named as in `_COLUMNS`."""
        length = len(columns["value"])
        arrays = {
            name: _as_array(columns.get(name), kind, length) for name, kind in _COLUMNS.items()
        }
        self._pieces.append(pa.table(arrays))

    def _flush(self) -> None:
        rows = self._rows
        self._rows = []
        if rows:
            by_column = zip(*rows, strict=True)
            self.extend(**dict(zip(_COLUMNS, by_column, strict=False)))

    def measurements(self) -> pa.Table:
        """record, place, metric, unit, value, min, max and text, in base units."""
        self._flush()
        if not any(self._pieces):
            raise self._file.error("it is an export of hardware metrics, but holds none")
        cells = self._take_columns()
        count = len(cells["value"])
        kinds = Kinds(cells["label"], cells["unit"])
        note_failed_launches(self._file, self._sink, cells, kinds.columns()["metric"])
        values = Values(self._sink, kinds.expectations(), self._decimal)
        figures: dict[str, Array] = {}
        for name in ("value", "min", "max"):
            if name != "value" and cells[name].null_count == count:
                continue
            numbers, words = self._parse(values, cells, name)
            own_units = cells.get(f"{name}_unit")
            units = cells["unit"] if own_units is None or own_units.null_count else own_units
            factors = [base_unit(unit)[1] for unit in units.dictionary.to_pylist()]
            figures[name] = scaled(numbers, factors, to_numpy(units.indices))
            if name == "value" and cells["text"].null_count == count:
                cells["text"] = words
        columns = {name: cells[name] for name in ("record", "place", "text")} | kinds.columns()
        for name, numbers in figures.items():
            columns[name] = to_arrow(numbers, np.isfinite(numbers))
        is_first = self._first_of_each(cells, kinds, figures["value"])
        return pa.table(columns).filter(to_arrow(is_first))

    def _take_columns(self) -> dict[str, pa.Array]:
        """The pieces of each are freed once it is joined."""
        columns = columns_of(pa.concat_tables(self._pieces))
        self._pieces = []
        joined = {name: columns.pop(name).combine_chunks() for name in _COLUMNS}
        pa.default_memory_pool().release_unused()  # The large arrays that follow cannot reuse it.
        return joined

    def _parse(
        self, values: Values, cells: dict[str, pa.Array], column: str
    ) -> tuple[Array, pa.Array]:
        try:
            return values.parse(cells[column])
        except BadNumberError as bad:
            line = cells["line"][bad.row].as_py()
            value = cells[column][bad.row].as_py()
            label = cells["label"][bad.row].as_py().rpartition(labels.TABLE_MARK)[2]
            cause = f"line {line}: {value[:60]!r} for {label} {bad.cause}"
            raise self._file.error(cause) from None

    def _first_of_each(self, cells: dict[str, pa.Array], kinds: Kinds, values: Array) -> Array:
        """Sections repeat each other's metrics, which must not count twice."""
        places = to_numpy(cells["place"], -1)
        records = to_numpy(cells["record"])
        owners = np.where(places < 0, records, len(self._records) + places)
        keys = owners * len(kinds.distinct) + kinds.numbers
        order = np.lexsort((np.isnan(values), keys))
        repeats = keys[order][1:] == keys[order][:-1]
        later = order[1:][repeats]
        earlier = order[:-1][repeats]
        differ = np.abs(values[later] - values[earlier]) > _SAME_WITHIN * np.abs(values[earlier])
        if differ.any():
            line = cells["line"][later[differ].min()].as_py()
            self._sink.note(
                "repeated_metrics",
                int(differ.sum()),
                f"See line {line} of {self._file.label}. ncu --page raw prints unique names.",
            )
        keep = np.ones(len(keys), bool)
        keep[later] = False
        return keep

    def store(self, rows: pa.Table, places: pa.Table | None = None) -> None:
        """Write measurements to the sink, with the columns of their record and of their place."""
        records = self._record_table()
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            piece = rows.slice(start, _ROWS_AT_ONCE)
            parts = [piece.drop_columns("place"), records.take(piece["record"])]
            if places is not None:
                parts.append(places.take(piece["place"]))
            columns = {name: part[name] for part in parts for name in part.column_names}
            columns |= {name: columns[name].cast(pa.string()) for name in ("metric", "unit")}
            self._sink.add("metrics", pa.table(columns))
        add_gpus(self._sink, [*self.gpus, *self._gpus_among(rows)])
        self._store_messages()

    def _record_table(self) -> pa.Table:
        by_column = zip(*self._records, strict=True)
        columns = {}
        for name, values in zip(Record._fields, by_column, strict=True):
            columns[name] = pa.array(values, pa.string() if name == "name" else pa.int64())
        return pa.table(columns)

    def _store_messages(self) -> None:
        for start in range(0, len(self.messages), _ROWS_AT_ONCE):
            rows = [
                self._records[message.record]._asdict() | message._asdict() | {"position": place}
                for place, message in enumerate(self.messages[start : start + _ROWS_AT_ONCE], start)
            ]
            self._sink.add(
                "rule_messages", pa.Table.from_pylist(rows, PLAIN_TABLES["rule_messages"])
            )

    def _gpus_among(self, rows: pa.Table) -> Iterator[Gpu]:
        import pyarrow.compute as pc

        if "text" not in rows.column_names:  # Totals over a source page hold only numbers.
            return
        named = rows.filter(pc.field("metric") == _GPU_NAME)
        for row in named.select(["record", "text"]).to_pylist():
            record = self._records[row["record"]]
            yield Gpu(record.device, row["text"], record.process)


def _as_array(values: Any, kind: pa.DataType, length: int) -> pa.Array:
    if values is None:
        return pa.nulls(length, kind)
    if isinstance(values, np.ndarray):
        return to_arrow(values)
    if not isinstance(values, pa.Array):
        values = pa.array(values, pa.string() if kind == _WORDS else kind)
    if kind == _WORDS and values.type != _WORDS:
        return values.fill_null("").dictionary_encode()
    return values


def repeated(word: str, times: int) -> pa.Array:
    """A column of labels or units that are all the same."""
    return pa.DictionaryArray.from_arrays(to_arrow(np.zeros(times, np.int32)), [word])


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
        cells.store(cells.measurements())

    return Reader(name, recognises, read)
