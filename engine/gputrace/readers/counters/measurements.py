"""Cells as measurements: numbers in base units, with each metric once for a launch or place."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.metrics.base_units import base_unit
from gputrace.model.arrays import (
    Array,
    columns_of,
    in_one_chunk,
    take_stretches,
    to_arrow,
    to_numpy,
)
from gputrace.model.record import record
from gputrace.readers.base import Sink
from gputrace.readers.counters import labels
from gputrace.readers.counters.cells import Cells
from gputrace.readers.counters.failures import count_failed_launches, note_failed_launches
from gputrace.readers.counters.kinds import Kinds
from gputrace.readers.counters.values import Values, find_decimal_mark, scaled
from gputrace.readers.plumbing.delimited import BadNumberError
from gputrace.readers.plumbing.files import InputFile

_SAME_WITHIN = 0.01
"""One figure, printed twice in different units, differs by its rounding."""


@record
class _Measured:
    rows: pa.Table
    failed_launches: int
    differing_lines: Array
    """Those that repeat a metric with another value."""


def measurements(cells: Cells, sink: Sink, decimal: str | None = None) -> Iterator[pa.Table]:
    """record, place, metric, unit, value, min, max and text, some whole records at a time.

    `decimal` is the mark, if the layout tells it.
    """
    file = cells.file
    columns = (values for rows in cells.groups() for values in _Group(rows).figures.values())
    mark = sink.options.decimal or decimal or find_decimal_mark(columns, sink)
    failed_launches = 0
    for measured in sink.workers.map(partial(_measure, file, mark), cells.groups()):
        failed_launches += measured.failed_launches
        if len(lines := measured.differing_lines):
            detail = f"See line {lines.min()} of {file.label}. ncu --page raw prints unique names."
            sink.note("repeated_metrics", len(lines), detail)
        yield measured.rows
    note_failed_launches(file, sink, failed_launches)


class _Group:
    def __init__(self, rows: pa.Table) -> None:
        self.cells = {name: in_one_chunk(column) for name, column in columns_of(rows).items()}
        self.kinds = Kinds(self.cells["label"], self.cells["unit"])
        expected = self.kinds.expectations()
        limits = [name for name in ("min", "max") if self.cells[name].null_count < len(rows)]
        self.figures = {name: Values(self.cells[name], expected) for name in ("value", *limits)}


def _measure(file: InputFile, mark: str | None, rows: pa.Table) -> _Measured:
    group = _Group(rows)
    cells, kinds = group.cells, group.kinds
    columns = {name: cells[name] for name in ("record", "place", "text")} | kinds.columns()
    figures = {}
    for name, values in group.figures.items():
        try:
            numbers = values.numbers(mark)
        except BadNumberError as bad:
            raise file.error(_complaint(cells, name, bad)) from None
        if name == "value" and cells["text"].null_count == len(rows):
            columns["text"] = values.words(numbers)
        figures[name] = _in_base_units(numbers, cells, name)
        columns[name] = to_arrow(figures[name], np.isfinite(figures[name]))
    is_first, differing = _find_repeats(cells, kinds, figures["value"])
    return _Measured(
        rows=take_stretches(pa.table(columns), np.flatnonzero(is_first)),
        failed_launches=count_failed_launches(cells, columns["metric"]),
        differing_lines=to_numpy(cells["line"])[differing],
    )


def _complaint(cells: Mapping[str, pa.Array], column: str, bad: BadNumberError) -> str:
    line = cells["line"][bad.row].as_py()
    value = cells[column][bad.row].as_py()
    label = cells["label"][bad.row].as_py().rpartition(labels.TABLE_MARK)[2]
    return f"line {line}: {value[:60]!r} for {label} {bad.cause}"


def _in_base_units(numbers: Array, cells: Mapping[str, pa.Array], column: str) -> Array:
    own_units = cells.get(f"{column}_unit")
    units = cells["unit"] if own_units is None or own_units.null_count else own_units
    factors = [base_unit(unit)[1] for unit in units.dictionary.to_pylist()]
    return scaled(numbers, factors, to_numpy(units.indices))


def _find_repeats(
    cells: Mapping[str, pa.Array], kinds: Kinds, values: Array
) -> tuple[Array, Array]:
    """Sections repeat each other's metrics, which must not count twice. Gives whether each cell is
    the one to keep, and the others whose value differs."""
    places = to_numpy(cells["place"], -1)
    owners = np.where(places < 0, -1 - to_numpy(cells["record"]), places)
    keys = owners * len(kinds.distinct) + kinds.numbers
    order = np.lexsort((np.isnan(values), keys))
    repeats = np.diff(keys[order]) == 0
    later = order[1:][repeats]
    earlier = order[:-1][repeats]
    differ = np.abs(values[later] - values[earlier]) > _SAME_WITHIN * np.abs(values[earlier])
    is_first = np.ones(len(keys), np.bool_)
    is_first[later] = False
    return is_first, later[differ]
