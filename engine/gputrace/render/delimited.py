"""`-f csv` and `-f tsv`."""

import csv
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from gputrace.model.results import Result
from gputrace.render import row_texts
from gputrace.render.text import printable
from gputrace.runtime.threads import Workers

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def delimited_pieces(
    result: Result, delimiter: str, on_terminal: bool, workers: Workers
) -> Iterator[str]:
    """Several reports go under `# name` lines."""
    lines_of = partial(_lines, delimiter, on_terminal)
    for number, section in enumerate(result.sections):
        if number:
            yield "\n"
        if len(result.sections) > 1:
            yield f"# {section.name}\n"
        yield _Speller(delimiter, on_terminal).row(section.rows.column_names) + "\n"
        batches = section.batches(row_texts.BATCH_ROWS)
        yield from workers.map(lines_of, batches, is_small=row_texts.are_few)


def _lines(delimiter: str, on_terminal: bool, rows: pa.Table) -> str:
    speller = _Speller(delimiter, on_terminal)
    if row_texts.are_few(rows):
        columns = (column.to_pylist() for column in rows.columns)
        return "".join(speller.row(row) + "\n" for row in zip(*columns, strict=True))
    spell = speller.only_cell if rows.num_columns == 1 else speller.cell
    before_cells = ["", *[delimiter] * (rows.num_columns - 1)]
    return row_texts.rows_as_text(rows, spell, before_cells, "\n")


class _WithoutLineEnd:
    """Told to end rows with a newline, the csv module would leave carriage returns unquoted."""

    def write(self, row: str) -> str:
        return row.removesuffix("\r\n")


class _Speller:
    """For one thread."""

    def __init__(self, delimiter: str, on_terminal: bool) -> None:
        self._on_terminal = on_terminal
        self._writer = csv.writer(_WithoutLineEnd(), delimiter=delimiter)

    def row(self, values: Iterable[Any]) -> str:
        text: str = self._writer.writerow(map(self._harmless, values))
        return text

    def only_cell(self, value: Any) -> str:
        """An empty one is quoted, or its line would be blank."""
        return self.row([value])

    def cell(self, value: Any) -> str:
        if isinstance(value, float):  # In half the writer's time.
            return repr(value)
        return "" if value is None or value == "" else self.only_cell(value)

    def _harmless(self, value: Any) -> Any:
        """A text that a spreadsheet would run as a formula gets an apostrophe. Texts inside a list
        or a struct are spelled out by their `repr`."""
        if not isinstance(value, str):
            return value
        if value.startswith(_FORMULA_STARTS):
            value = f"'{value}"
        return printable(value) if self._on_terminal else value
