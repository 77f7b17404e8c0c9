"""Some columns of a table or view, fetched through `sqlite3` a row at a time."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from gputrace.model.record import record
from gputrace.readers.plumbing.files import InputFile

_BATCH_ROWS = 1 << 16


@record
class Query:
    file: InputFile
    table: str
    integers: Sequence[str]
    texts: Sequence[str]

    @property
    def names(self) -> list[str]:
        return [*self.integers, *self.texts]

    @property
    def sql(self) -> str:
        as_texts = (f"CAST({quote(name)} AS TEXT)" for name in self.texts)
        selected = ", ".join([*map(quote, self.integers), *as_texts])
        return f"SELECT {selected} FROM {quote(self.table)} NOT INDEXED"

    def fetch(self, cursor: sqlite3.Cursor) -> Iterator[pa.Table]:
        """The rows of `cursor`, which has these columns. Texts are left as bytes."""
        while rows := cursor.fetchmany(_BATCH_ROWS):
            values = dict(zip(self.names, zip(*rows, strict=True), strict=True))
            columns = {name: self._integers(name, values[name]) for name in self.integers}
            columns |= {name: pa.array(values[name], pa.large_binary()) for name in self.texts}
            yield pa.table(columns)

    def _integers(self, column: str, values: Sequence[Any]) -> pa.Array:
        if set(map(type, values)) <= {int, type(None)}:
            return pa.array(values, pa.int64())
        try:  # Files that went through a data frame hold whole numbers as floats or text.
            return pa.array([_whole_number(value) for value in values], pa.int64())
        except (ValueError, OverflowError) as error:
            cause = f"column {column} of {self.table} holds a value that is not a whole number"
            raise self.file.error(f"{cause} ({error})") from error


def _whole_number(value: Any) -> int | None:
    if isinstance(value, float) and not value.is_integer():
        raise ValueError(value)
    return None if value is None else int(value)


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
