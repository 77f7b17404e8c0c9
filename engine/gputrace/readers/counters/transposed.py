"""The viewer's export: one row per metric, `name [unit],value`, and one column per launch."""

import re
from itertools import compress
from typing import NamedTuple

import numpy as np

from gputrace.model.arrays import texts_at, to_arrow
from gputrace.readers.base import Sink
from gputrace.readers.counters import labels
from gputrace.readers.counters.cells import GROUP_CELLS, Cells, Record
from gputrace.readers.counters.records import number_within
from gputrace.readers.counters.storing import cell_reader
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.lines import MAX_LINE_BYTES, cut_short, numbered_lines, split_cells

_SEARCHED_BYTES = 1 << 18
_NAME_ROW = re.compile(rb'[\r\n]"? ?(?:function|demangled|kernel) name ?"? ?([,;\t|])')
_METRIC_ROW = re.compile(rb'[\r\n]"? ?[a-z0-9]+__[\w.]+( \[[^\]\n]*\])? ?"? ?[,;\t|]')
_MANY_IDS = re.compile(rb'[\r\n]"? ?id ?"? ?([,;\t|])(?:"? ?\d+ ?"? ?\1){8}')
_PROCESS = ("Process", "Process ID")
_FACTS = {heading.lower() for heading in ("ID", "Device", *_PROCESS, *labels.KERNEL_COLUMN)}


class _Row(NamedTuple):
    number: int
    heading: str
    values: list[str]


class _Block:
    """The rows from one `ID` row to the next."""

    def __init__(self, file: InputFile, cells: Cells) -> None:
        self._file = file
        self._cells = cells
        self.facts: dict[str, list[str]] = {}
        self._is_launch: list[bool] = []
        """For each column up to the last launch. A spreadsheet may have left empty ones between."""
        self._rows: list[_Row] = []

    def add_metric(self, row: _Row) -> None:
        self._rows.append(row)
        if len(self._rows) * len(row.values) >= GROUP_CELLS and self._find_launches():
            self._add_cells()

    def finish(self) -> None:
        """Only now are the launches' devices known."""
        self._find_launches()
        self._add_cells()
        for column in np.flatnonzero(self._is_launch).tolist():
            name = self._fact(column, *labels.KERNEL_COLUMN)
            assert name is not None
            record = Record(
                name,
                launch=number_within(self._fact(column, "ID")),
                process=number_within(self._fact(column, *_PROCESS)),
                device=number_within(self._fact(column, "Device")),
            )
            self._cells.record(record)

    def _fact(self, column: int, *headings: str) -> str | None:
        rows = (self.facts.get(heading.lower(), []) for heading in headings)
        return next((row[column] for row in rows if column < len(row) and row[column]), None)

    def _find_launches(self) -> bool:
        """Says whether they have been named by now."""
        if not self._is_launch:
            width = max(map(len, self.facts.values()), default=0)
            names = [self._fact(column, *labels.KERNEL_COLUMN) for column in range(width)]
            self._is_launch = np.trim_zeros(list(map(bool, names)), "b")
        return bool(self._is_launch)

    def _add_cells(self) -> None:
        if not self._rows:
            return
        launches = sum(self._is_launch)
        width = len(self._is_launch)
        is_unnamed = [not is_launch for is_launch in self._is_launch]
        values: list[str] = []
        for row in self._rows:
            if any(compress(row.values, is_unnamed)):
                raise self._file.error(f"line {row.number}: a value's column names no kernel")
            if len(row.values) < width or any(row.values[width:]):
                raise self._file.error(
                    f"line {row.number}: the row has {len(row.values)} values for {launches} named "
                    "launches. A value that holds the delimiter needs quotes."
                )
            values += compress(row.values, self._is_launch)
        names, units = zip(*(labels.split_unit(row.heading) for row in self._rows), strict=True)
        row_of = to_arrow(np.repeat(np.arange(len(self._rows)), launches))
        self._cells.extend(
            record=np.tile(len(self._cells.records) + np.arange(launches), len(self._rows)),
            label=texts_at(names, row_of),
            unit=texts_at(units, row_of),
            value=values,
            line=np.repeat([row.number for row in self._rows], launches),
        )
        self._rows = []


def _delimiter(file: InputFile) -> str | None:
    head = b"\n" + file.head[:_SEARCHED_BYTES].lower()
    # The names of a few hundred launches leave no room for a metric in what is searched.
    has_many_launches = len(head) > _SEARCHED_BYTES and _MANY_IDS.search(head)
    if not has_many_launches and not (b"__" in head and _METRIC_ROW.search(head)):
        return None
    found = _NAME_ROW.search(head)
    if has_many_launches and not found:  # With thousands, the rows above leave none for the names.
        with file.open(salvage=True) as stream:
            found = _NAME_ROW.search(stream.read(MAX_LINE_BYTES).lower())
    return found[1].decode() if found else None


def _collect(file: InputFile, sink: Sink, cells: Cells) -> None:
    delimiter = _delimiter(file)
    assert delimiter is not None
    block = _Block(file, cells)
    for number, line in numbered_lines(file, sink):
        heading, *values = split_cells(file, number, line, delimiter) or [""]
        is_metric = labels.is_metric_name(labels.split_unit(heading)[0])
        broken = line.count('"') % 2 == 1 or not values
        if broken and not line.endswith("\n") and heading.strip("\x1a"):
            cut_short(file, sink, number)
        elif is_metric and broken:
            raise file.error(f"line {number}: the row has no value, or a quote is not closed")
        elif is_metric:
            block.add_metric(_Row(number, heading, values))
            if heading.lower() == "device__attribute_device_index":
                block.facts.setdefault("device", values)
        elif values and heading.lower() in _FACTS:
            if heading.lower() == "id" and "id" in block.facts:
                block.finish()
                block = _Block(file, cells)
            block.facts[heading.lower()] = values
    block.finish()


READER = cell_reader("ncu-transposed", lambda file: _delimiter(file) is not None, _collect)
