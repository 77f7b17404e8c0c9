"""Every layout comes down to cells: a launch, a label, a unit and a value, all as printed.

They wait until the file ends, because its last number may be the one to show the decimal mark.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import is_ascending, to_arrow, to_numpy
from gputrace.readers.base import Sink
from gputrace.readers.counters.rule_messages import RuleMessage
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.gpus import Gpu
from gputrace.runtime.sorting import sorted_rows
from gputrace.runtime.spill import ArrowSpill

GROUP_CELLS = 1 << 16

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

    def __init__(self, file: InputFile, sink: Sink) -> None:
        self.file = file
        self.records: list[Record] = []
        self.gpus: list[Gpu] = []
        """Those that the layout names apart from its metrics."""
        self.messages: list[RuleMessage] = []
        self._scratch = sink.scratch
        self._pieces = ArrowSpill(sink.scratch)
        self._rows: list[tuple[Any, ...]] = []
        self._count = 0
        self._last_record = 0
        self._is_in_order = True

    def record(self, record: Record) -> int:
        """The number by which cells refer to `record`."""
        self.records.append(record)
        return len(self.records) - 1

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
        if len(self._rows) >= GROUP_CELLS:
            self._flush()

    def extend(self, **columns: Any) -> None:
        """Many cells, as arrays or lists named as in `_COLUMNS`."""
        length = len(columns["value"])
        arrays = {
            name: _as_array(columns.get(name), kind, length) for name, kind in _COLUMNS.items()
        }
        self._pieces.add(pa.table(arrays))
        self._count += length
        records = np.append(self._last_record, to_numpy(arrays["record"]))
        self._is_in_order = self._is_in_order and is_ascending(records)
        self._last_record = records[-1]

    def groups(self) -> Iterator[pa.Table]:
        """All cells, some whole records at a time."""
        self._flush()
        if not self._count:
            raise self.file.error("it is an export of hardware metrics, but holds none")
        if not self._is_in_order and self._count > GROUP_CELLS:
            self._sort()
        waiting: list[pa.Table] = []
        held = 0
        last_record = 0
        for piece in self._small_pieces():
            records = to_numpy(piece["record"])
            starts = np.flatnonzero(np.diff(records, prepend=last_record))
            last_record = records[-1]
            due = starts[starts >= GROUP_CELLS - held]
            if len(due):
                yield pa.concat_tables([*waiting, piece[: due[0]]])
                waiting = [piece[due[0] :]]
                held = len(waiting[0])
            else:
                waiting.append(piece)
                held += len(piece)
        yield pa.concat_tables(waiting)

    def _sort(self) -> None:
        """By record. The cells of each keep their order."""
        in_order = ArrowSpill(self._scratch)
        for rows in sorted_rows(self._numbered_pieces(), ["record", "number"], self._scratch):
            in_order.add(rows.drop_columns("number"))
        self._pieces.discard()
        self._pieces = in_order
        self._is_in_order = True

    def _numbered_pieces(self) -> Iterator[pa.Table]:
        first = 0
        for piece in self._pieces:
            yield piece.append_column("number", to_arrow(first + np.arange(len(piece))))
            first += len(piece)

    def _small_pieces(self) -> Iterator[pa.Table]:
        for piece in self._pieces:
            for start in range(0, len(piece), GROUP_CELLS):
                yield piece.slice(start, GROUP_CELLS)

    def _flush(self) -> None:
        rows = self._rows
        self._rows = []
        if rows:
            by_column = zip(*rows, strict=True)
            self.extend(**dict(zip(_COLUMNS, by_column, strict=False)))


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
