"""Formats for programs: JSON, CSV, TSV and Parquet."""

import csv
import io
import json
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TextIO

import pyarrow as pa

from gputrace.model.results import ComparisonResult, Result
from gputrace.render.text import printable

SCHEMA_VERSION = 1

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_json(result: Result | dict[str, Any]) -> str:
    document = result if isinstance(result, dict) else _document(result)
    try:
        text = json.dumps(document, default=_plain, allow_nan=False)
    except ValueError:
        text = json.dumps(_finite(document), default=_plain)
    return text + "\n"


def as_delimited(result: Result, delimiter: str, on_terminal: bool) -> str:
    """Several reports go under `# name` lines."""
    to_cell = _spelled_out if on_terminal else _defused
    if len(result.sections) == 1:
        return _delimited(result.sections[0].plain_rows, delimiter, to_cell)
    return "\n".join(
        f"# {each.name}\n{_delimited(each.plain_rows, delimiter, to_cell)}"
        for each in result.sections
    )


def as_parquet(result: Result) -> bytes:
    """Of a result with one report."""
    import pyarrow.parquet as pq

    (section,) = result.sections
    output = pa.BufferOutputStream()
    pq.write_table(section.plain_rows, output)
    return bytes(output.getvalue())


def _document(result: Result) -> dict[str, Any]:
    document = {
        "schema": SCHEMA_VERSION,
        "sources": result.sources,
        "reports": {section.name: section.plain_rows.to_pylist() for section in result.sections},
        "notes": [vars(note) for note in result.notes],
    }
    if isinstance(result, ComparisonResult):
        document |= {"per_step": result.per_step, "failed": result.failed}
        document["per_repeat"] = result.per_repeat
    return document


def _delimited(table: pa.Table, delimiter: str, to_cell: Callable[[Any], Any]) -> str:
    output = io.StringIO()
    writer = csv.writer(_UnixLines(output), delimiter=delimiter)
    writer.writerow(map(to_cell, table.column_names))
    for batch in table.to_batches(max_chunksize=1 << 14):
        columns = (map(to_cell, column.to_pylist()) for column in batch.columns)
        writer.writerows(zip(*columns, strict=True))
    return output.getvalue()


class _UnixLines:
    """Told to end rows with a newline, the csv module would leave carriage returns unquoted."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, row: str) -> None:
        self._stream.write(row.removesuffix("\r\n") + "\n")


def _spelled_out(value: Any) -> Any:
    """Texts inside a list or a struct are spelled out by their `repr`."""
    return printable(_defused(value)) if isinstance(value, str) else value


def _defused(value: Any) -> Any:
    """A text that a spreadsheet would run as a formula gets an apostrophe."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return str(value)


def _finite(value: Any) -> Any:
    """JSON has no infinity and no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
