"""Formats for programs: JSON, CSV and TSV."""

import csv
import json
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, TextIO

import pyarrow as pa

from gputrace.model.notes import Note

SCHEMA_VERSION = 1

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def json_document(
    sources: list[dict[str, str]], reports: Mapping[str, pa.Table], notes: Sequence[Note]
) -> dict[str, Any]:
    return {
        "schema": SCHEMA_VERSION,
        "sources": sources,
        "reports": {name: table.to_pylist() for name, table in reports.items()},
        "notes": [vars(note) for note in notes],
    }


def write_json(document: Any, stream: TextIO) -> None:
    try:
        text = json.dumps(document, default=_plain, allow_nan=False)
    except ValueError:
        text = json.dumps(_finite(document), default=_plain)
    stream.write(text + "\n")


def write_delimited(table: pa.Table, stream: TextIO, delimiter: str) -> None:
    """A text that a spreadsheet would run as a formula gets an apostrophe."""
    writer = csv.writer(_UnixLines(stream), delimiter=delimiter)
    writer.writerow(map(_defused, table.column_names))
    for batch in table.to_batches(max_chunksize=1 << 14):
        columns = (map(_defused, column.to_pylist()) for column in batch.columns)
        writer.writerows(zip(*columns, strict=True))


class _UnixLines:
    """Told to end rows with a newline, the csv module would leave carriage returns unquoted."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, row: str) -> None:
        self._stream.write(row.removesuffix("\r\n") + "\n")


def _defused(value: Any) -> Any:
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
