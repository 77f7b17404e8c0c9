"""Nsight Compute's source page: rows of instructions, of source lines, or of both.

Each kernel and each of its files has a header of its own, under rows that name them. Only the
figures that add up over instructions are kept.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gputrace.metrics import catalogue
from gputrace.metrics.combining import combining_rule
from gputrace.readers.base import Reader, Sink
from gputrace.readers.counters import labels
from gputrace.readers.counters.cells import Cells, Record, repeated
from gputrace.readers.counters.measurements import measurements
from gputrace.readers.counters.records import number_within
from gputrace.readers.counters.storing import store
from gputrace.readers.plumbing.delimited import Header, find_header
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.lines import cut_short, mentions, numbered_lines, split_cells

_FIGURES = (
    "Instructions Executed",
    "# Samples",
    "Warp Stall Sampling",
    "Sampling Data",
    "inst_executed",
    "smsp__pcsamp_sample_count",
)
_KERNEL = ("kernel name", "function name")
_FILE = ("file path", "file name", "file", "source file")
_LINE = ("line no", "line", "line number", "#")
_BLANKS = ("", "-", "...")
_ROWS_AT_ONCE = 1 << 14


class _Place(NamedTuple):
    file: str | None
    line: int | None
    code: str | None
    address: str | None = None
    instruction: str | None = None


class _Row(NamedTuple):
    record: int
    number: int
    place: _Place
    cells: list[str]


@dataclass(frozen=True)
class _Columns:
    """Where a header has each thing."""

    width: int
    kernel: int | None
    file: int | None
    line: int | None
    address: int | None
    sources: list[int]
    """The text of a line and that of an instruction have the same heading."""
    metrics: dict[str, int]

    @classmethod
    def of(cls, headings: list[str]) -> "_Columns":
        lower = [heading.lower() for heading in headings]

        def find(*names: str) -> int | None:
            return next((lower.index(name) for name in names if name in lower), None)

        sources = [at for at, name in enumerate(lower) if name in ("source", "sass", "instruction")]
        address = find("address", "# address")
        # Beside addresses alone, "#" numbers the instructions.
        line = find(*(_LINE if address is None or len(sources) > 1 else _LINE[:-1]))
        metrics = {_additive_metric(name): at for at, name in reversed(list(enumerate(lower)))}
        return cls(
            width=len(headings),
            kernel=find(*_KERNEL),
            file=find(*_FILE),
            line=line,
            address=address,
            sources=sources,
            metrics={metric: at for metric, at in metrics.items() if metric},
        )


def _additive_metric(heading: str) -> str | None:
    if known := catalogue.display_names("source_columns").get(heading):
        return known
    if heading.startswith("stall_"):
        spelling = heading.removeprefix("stall_")
        reason = catalogue.stall_reasons().get(spelling)
        name = reason.name if reason else spelling
        return None if "issued" in spelling else f"smsp__pcsamp_warps_issue_stalled_{name}"
    counts = labels.is_metric_name(heading) and combining_rule(heading, "", ()).nature == "count"
    return heading if counts else None


class _Page:
    """Keeps the finest rows only: a line's own figures repeat those of its instructions."""

    def __init__(self, file: InputFile, cells: Cells) -> None:
        self._file = file
        self._cells = cells
        self.places: list[_Place] = []
        self.columns: _Columns | None = None
        self._kernel = labels.UNNAMED_KERNEL
        self._path = ""
        self._launches = 0
        self._records: dict[str, tuple[int, set[str]]] = {}
        """For each kernel, its latest launch and the files listed for that."""
        self._above = _Place(None, None, None)
        self._rows: list[_Row] = []

    def take_title(self, title: str, value: str) -> None:
        self.flush()
        if title in _KERNEL:
            self._kernel = value
        else:
            self._path = value

    def take_header(self, headings: list[str]) -> None:
        self.flush()
        self.columns = _Columns.of(headings)
        self._above = _Place(self._path or None, None, None)
        # The same file of the same kernel again is that kernel's next launch.
        if self._kernel in self._records:
            _, paths = self._records[self._kernel]
            if self._path in paths:
                del self._records[self._kernel]

    def take_row(self, number: int, row: list[str]) -> None:
        columns = self.columns
        assert columns is not None

        def cell(at: int | None) -> str | None:
            return None if at is None or row[at] in _BLANKS else row[at]

        address = cell(columns.address)
        line = cell(columns.line)
        texts = [text for at in columns.sources if (text := cell(at))]
        instruction = texts.pop() if address and texts else ""
        if line is not None:
            if (line_number := number_within(line)) is None:
                raise self._file.error(f"line {number}: {line[:60]!r} is not a line number")
            above = self._above
            code = texts[0] if texts else None
            place = _Place(cell(columns.file) or above.file, line_number, code)
            if code or (place.file, place.line) != (above.file, above.line):
                self._above = place
        elif address is None:
            return
        place = self._above
        if address is not None:
            if self._rows and self._rows[-1].place == place:
                self._rows.pop()
            place = place._replace(address=address, instruction=instruction)
        if len(self._rows) >= _ROWS_AT_ONCE:
            self.flush()
        record = self._record(cell(columns.kernel) or self._kernel)
        self._rows.append(_Row(record, number, place, row))

    def _record(self, kernel: str) -> int:
        if kernel not in self._records:
            self._records[kernel] = self._cells.record(Record(kernel, self._launches)), set()
            self._launches += 1
        record, paths = self._records[kernel]
        paths.add(self._path)
        return record

    def flush(self) -> None:
        if not self._rows or self.columns is None:
            return
        records, numbers, places, rows = zip(*self._rows, strict=True)
        shared = {
            "record": np.array(records, np.int64),
            "line": np.array(numbers, np.int64),
            "place": np.arange(len(places), dtype=np.int64) + len(self.places),
            "unit": repeated("", len(rows)),
        }
        by_column = list(zip(*rows, strict=False))
        for metric, at in self.columns.metrics.items():
            self._cells.extend(label=repeated(metric, len(rows)), value=by_column[at], **shared)
        self.places += places
        self._rows = []


def _header(file: InputFile) -> Header | None:
    return find_header(file, [_FIGURES, "Source"]) if mentions(file, *_FIGURES) else None


def _read(files: Sequence[InputFile], sink: Sink) -> None:
    (file,) = files
    header = _header(file)
    assert header is not None
    cells = Cells(file, sink)
    page = _Page(file, cells)
    _read_lines(file, header, sink, page)
    places = _place_table(page.places)
    store(cells, sink, _with_launch_totals(measurements(cells, sink), places), places)


def _read_lines(file: InputFile, header: Header, sink: Sink, page: _Page) -> None:
    for number, line in numbered_lines(file, sink):
        row = split_cells(file, number, line, header.delimiter)
        if not any(row) or line.startswith(("==", "```")):
            continue
        title = row[0].lower()
        if title in _KERNEL + _FILE and len(row) > 1 and not any(row[2:]):
            page.take_title(title, row[1])
        elif number == header.line or _is_header(row, header):
            page.take_header(row)
        elif page.columns is not None:
            if len(row) != page.columns.width or line.count('"') % 2:
                row = _split_between_quotes(line, header.delimiter, page.columns) or row
            if len(row) >= page.columns.width and not any(row[page.columns.width :]):
                page.take_row(number, row)
            elif not line.endswith("\n"):
                cut_short(file, sink, number)
            else:
                cause = f"the row has {len(row)} cells, but its header has {page.columns.width}"
                raise file.error(f"line {number}: {cause}")
    page.flush()


def _place_table(places: list[_Place]) -> pa.Table:
    columns = {}
    for name in _Place._fields:
        values = [getattr(place, name) for place in places]
        columns[name] = pa.array(values, pa.int64() if name == "line" else pa.string())
    return pa.table(columns)


def _is_header(row: list[str], first: Header) -> bool:
    return row[0].lower() == first.columns[0].lower() and "source" in map(str.lower, row)


def _split_between_quotes(line: str, delimiter: str, columns: _Columns) -> list[str] | None:
    """Quotes in source code are not escaped, so what is too much belongs to the code."""
    line = line.strip()
    between = f'"{delimiter}"'
    parts = line[1:-1].split(between)
    surplus = len(parts) - columns.width
    if line[0] != '"' or line[-1] != '"' or surplus < 0 or not columns.sources:
        return None
    code = slice(columns.sources[0], columns.sources[0] + surplus + 1)
    parts[code] = [between.join(parts[code])]
    return [part.strip() for part in parts]


def _with_launch_totals(tables: Iterable[pa.Table], places: pa.Table) -> Iterator[pa.Table]:
    addresses = places["address"].combine_chunks().dictionary_encode().indices.cast(pa.int64())
    for rows in tables:
        yield _launch_totals(rows, addresses.take(rows["place"]))
        yield rows.filter(rows["value"].is_valid())


def _launch_totals(rows: pa.Table, addresses: pa.ChunkedArray) -> pa.Table:
    """What the raw page shows. An inlined instruction is listed under several lines."""
    import pyarrow.compute as pc

    spots = pc.coalesce(pc.subtract(-1, addresses), rows["place"])
    once = rows.append_column("spot", spots).group_by(["record", "metric", "spot"])
    distinct = once.aggregate([("value", "max")])
    totals = distinct.group_by(["record", "metric"]).aggregate([("value_max", "sum")])
    return pa.table(
        {
            "record": totals["record"],
            "metric": totals["metric"],
            "value": totals["value_max_sum"],
        }
    )


READER = Reader("ncu-source", lambda file: _header(file) is not None, _read)
