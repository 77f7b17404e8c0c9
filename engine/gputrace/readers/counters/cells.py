"""Every layout comes down to cells: a launch, a label, a unit and a value, all as printed.

They wait until the file ends, because its last number may be the one to show the decimal mark.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, take_stretches, to_arrow, to_numpy
from gputrace.readers.base import Sink
from gputrace.readers.counters.rule_messages import RuleMessage
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.gpus import Gpu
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
        self._pieces = ArrowSpill(sink.scratch)
        self._rows: list[tuple[Any, ...]] = []
        self._count = 0
        self._whole_after: dict[int, int] = {}
        """For each record, a count of cells among which are all of its own."""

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
        records, lasts = _last_places(to_numpy(arrays["record"]))
        counts = self._count + lasts + 1
        self._whole_after.update(zip(records.tolist(), counts.tolist(), strict=True))
        self._count += length

    def groups(self) -> Iterator[pa.Table]:
        """All cells, some whole records at a time. Cells of records that are mixed throughout the
        file, as after sorting it by metric, come together at the end."""
        self._flush()
        if not self._count:
            raise self.file.error("it is an export of hardware metrics, but holds none")
        whole_after = np.zeros(len(self.records), np.int64)
        whole_after[list(self._whole_after)] = list(self._whole_after.values())
        waiting: list[pa.Table] = []
        seen = 0
        due = GROUP_CELLS
        for piece in self._small_pieces():
            waiting.append(piece)
            seen += len(piece)
            if seen < min(due, self._count):
                continue
            cells = pa.concat_tables(waiting)
            is_whole = whole_after[to_numpy(cells["record"])] <= seen
            if is_whole.any():
                yield take_stretches(cells, np.flatnonzero(is_whole))
            waiting = [take_stretches(cells, np.flatnonzero(~is_whole))]
            due = seen + max(GROUP_CELLS, len(waiting[0]))  # Or the work would be quadratic.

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


def _last_places(values: Array) -> tuple[Array, Array]:
    """The distinct values, and where each stands last."""
    encoded = to_arrow(values).dictionary_encode()
    lasts = np.zeros(len(encoded.dictionary), np.int64)
    np.maximum.at(lasts, to_numpy(encoded.indices), np.arange(len(values)))
    return to_numpy(encoded.dictionary), lasts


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
