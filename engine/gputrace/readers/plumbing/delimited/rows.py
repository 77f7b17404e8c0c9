"""Streams the rows under a header: by Arrow where a block is regular, else line by line."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pyarrow as pa

from gputrace.readers.base import Sink
from gputrace.readers.plumbing.delimited.batch import Batch
from gputrace.readers.plumbing.delimited.blocks import (
    Block,
    Blocks,
    parse_block,
    regular_rows,
    repaired,
    trimmed_cells,
)
from gputrace.readers.plumbing.delimited.header import Header, Names, ends_lines_with_cr
from gputrace.readers.plumbing.delimited.numbers import Numbers
from gputrace.readers.plumbing.files import InputFile, as_text
from gputrace.readers.plumbing.lines import cut_short, line_too_long

_PROFILER_REMARK = re.compile(r'"?==\w+==')
_COMMENT = re.compile(r'"?(====|```|#(\s|#|$))')


def read_batches(
    file: InputFile,
    header: Header,
    sink: Sink,
    *,
    is_units_row: Callable[[Header, Sequence[str]], bool] | None = None,
    assumed_decimal: str | None = None,
    numeric: Sequence[Names | int] | None = None,
) -> Iterator[Batch]:
    """The rows under `header`, without blank rows and the profiler's own `==123==` remarks.

    `is_units_row` is asked about the first row under the header, and again wherever the header is
    repeated. A number such as 1.234 is read by the decimal mark that the `numeric` columns (by
    default, all) show, else by `assumed_decimal`, else it is an error.
    """
    numbers = Numbers(sink.options.decimal, assumed_decimal)
    for section, cells, lines in _Table(file, header, sink, is_units_row).pieces():
        batch = _without_blank_rows(Batch(file, section, cells, lines, numbers))
        shown = batch.cells.columns if numeric is None else [batch.text(name) for name in numeric]
        numbers.more_evidence = shown.copy
        if len(batch):
            yield batch


def _without_blank_rows(batch: Batch) -> Batch:
    import pyarrow.compute as pc

    columns = batch.cells.columns
    if not all(column.null_count for column in columns):
        return batch
    return batch.filter(reduce(pc.or_, (column.is_valid() for column in columns)))


_Piece = tuple[Header, pa.RecordBatch, pa.Array]


class _Table:
    """One pass over a file."""

    def __init__(
        self,
        file: InputFile,
        header: Header,
        sink: Sink,
        is_units_row: Callable[[Header, Sequence[str]], bool] | None,
    ) -> None:
        self._file = file
        self._header = header
        self._sink = sink
        self._is_units_row = is_units_row
        self._width = len(header.columns)
        self._line = header.line + 1
        self._units_due = is_units_row is not None
        self._narrowest = self._width
        self._remarks: list[str] = []
        self._open_record = b""

    def pieces(self) -> Iterator[_Piece]:
        with self._file.open(salvage=self._sink.salvage) as stream:
            stream.read(self._header.data_offset)
            blocks = Blocks(stream, ends_with_cr=ends_lines_with_cr(self._file))
            for block in self._sink.workers.map(partial(parse_block, self._header), blocks):
                yield from self._pieces_of(block)
                self._sink.progress(*stream.progress)
            rest = self._open_record + blocks.rest
            if blocks.met_long_line:
                raise line_too_long(self._file, self._line)
            if stream.cut_short:
                cut_short(self._file, self._sink, self._line)
            elif rest.strip(b" \t\r\n\x1a"):
                yield from self._last_line(rest)

    def _last_line(self, raw: bytes) -> Iterator[_Piece]:
        """A last line with no line break is whole unless it has fewer cells than any other."""
        data, repaired_lines = repaired(raw)
        self._note_repairs(repaired_lines)
        if self._is_remark(as_text(data)):
            return
        cells = self._split(as_text(data))
        if cells is None or (any(cells) and len(cells) < self._narrowest):
            cut_short(self._file, self._sink, self._line)
        else:
            yield from self._line_by_line(data + b"\n")

    def _pieces_of(self, block: Block) -> Iterator[_Piece]:
        """Its cells were found on the guess that it starts with an ordinary row."""
        self._note_repairs(block.repaired_lines)
        data, rows = block.data, block.rows
        if self._open_record or self._units_due:
            data = self._open_record + data
            self._open_record = b""
            first, _, rest = data.partition(b"\n")
            if self._units_due and first.count(b'"') % 2 == 0:
                yield from self._line_by_line(first + b"\n")
                data = rest
            rows = None if self._units_due else regular_rows(self._header, data)
        if rows is None:
            yield from self._line_by_line(data)
            return
        count = len(rows.cells)
        yield self._header, rows.cells, pa.array(np.arange(count) + self._line)
        self._line += count
        self._narrowest = min(self._narrowest, rows.narrowest)

    def _note_repairs(self, lines: int) -> None:
        if lines:
            self._sink.note("repaired_text", lines)

    def _line_by_line(self, data: bytes) -> Iterator[_Piece]:
        rows: list[list[str]] = []
        lines: list[int] = []
        for line, cells in self._records(as_text(data)):
            if tuple(cells[: self._width]) == self._header.columns:
                yield from self._piece(rows, lines)
                rows = []
                lines = []
                preamble = "\n".join(self._remarks)
                self._remarks = []
                self._header = replace(self._header, line=line, preamble=preamble)
                self._units_due = self._is_units_row is not None
            elif len(cells) == 1:
                detail = f"Line {line} of {self._file.label} is not a row of the table."
                self._sink.note("skipped_events", 1, detail)
            else:
                row = self._fitted(cells, line)
                if not self._took_as_units(row):
                    rows.append(row)
                    lines.append(line)
        yield from self._piece(rows, lines)

    def _records(self, text: str) -> Iterator[tuple[int, list[str]]]:
        """Rows that are not blank, with their first line. An open quote waits for more text."""
        record = ""
        for line in text.split("\n")[:-1]:
            if not record and self._is_remark(line):
                self._remarks = [*self._remarks[-9:], line]
                self._line += 1
                continue
            still_open = bool(record) and '"' not in line and len(record) < csv.field_size_limit()
            record += line.rstrip("\r") + "\n"
            cells = None if still_open else self._split(record)
            if cells is not None:
                if any(cells):
                    yield self._line, cells
                self._line += record.count("\n")
                record = ""
        self._open_record = record.encode()

    def _is_remark(self, line: str) -> bool:
        """A full row is no comment, even if it starts with a name such as `# setup`."""
        if _PROFILER_REMARK.match(line):
            return True
        delimiter = self._header.delimiter
        if not _COMMENT.match(line):
            return False
        return line.rstrip(f'{delimiter}"\r').count(delimiter) < self._width - 1

    def _split(self, record: str) -> list[str] | None:
        """The cells of one row; None if a quote is still open."""
        # Text after a closing quote is harmless within a line, but across lines it means that a
        # lost quote has joined two rows.
        strict = record.count('"') % 2 == 1 or "\n" in record[:-1]
        delimiter = self._header.delimiter
        try:
            rows = csv.reader([record], delimiter=delimiter, skipinitialspace=True, strict=strict)
            return [cell.strip() for cell in next(rows)]
        except csv.Error as error:
            if "end of data" in str(error):
                return None
            raise self._file.error(f"line {self._line}: the row is malformed ({error})") from None

    def _fitted(self, cells: list[str], line: int) -> list[str]:
        width = self._width
        if any(cells[width:]):
            raise self._file.error(
                f"line {line}: the row has {len(cells)} cells, but the header on line "
                f"{self._header.line} has {width}. Each table needs a file of its own, and a "
                f"value that holds {self._header.delimiter!r} needs quotes."
            )
        self._narrowest = min(self._narrowest, len(cells))
        return cells[:width] + [""] * (width - len(cells))

    def _took_as_units(self, row: list[str]) -> bool:
        due = self._units_due
        self._units_due = False
        if due and self._is_units_row and self._is_units_row(self._header, row):
            self._header = replace(self._header, units=tuple(row))
            return True
        return False

    def _piece(self, rows: list[list[str]], lines: list[int]) -> Iterator[_Piece]:
        if rows:
            columns = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
            yield self._header, trimmed_cells(columns), pa.array(lines)
