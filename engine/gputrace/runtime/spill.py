"""Rows that may not fit in memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from gputrace.model.arrays import from_stream, to_stream
from gputrace.runtime import row_files

HELD_BYTES = 16 << 20


class Spill:
    """Tables of one schema, in the order given. Past `held_bytes` they wait in Parquet files."""

    GROUP_BYTES = 2 << 20
    """A row group is read whole, and a few rows with long lists can be large."""

    def __init__(self, scratch: Path, held_bytes: int | None = None) -> None:
        self._held_bytes = HELD_BYTES if held_bytes is None else held_bytes
        self.files: list[Path] = []
        self.in_memory: list[pa.Table] = []
        """The rows that follow those in `files`."""
        self._scratch = scratch
        self.bytes_in_memory = 0

    def __bool__(self) -> bool:
        return bool(self.files or self.in_memory)

    def __iter__(self) -> Iterator[pa.Table]:
        for path in self.files:
            yield from self._read(path)
        yield from self.in_memory

    def __getstate__(self) -> dict[str, object]:
        """Pickled as tables, each of their buffers would be an object."""
        return vars(self) | {"in_memory": list(map(to_stream, self.in_memory))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.in_memory = list(map(from_stream, state["in_memory"]))

    def add(self, rows: pa.Table) -> None:
        if self.bytes_in_memory > self._held_bytes:
            self._make_room()
        self.in_memory.append(rows)
        self.bytes_in_memory += rows.get_total_buffer_size()

    def take_over(self, other: "Spill") -> None:
        """Add the rows of `other`, whose files become ours."""
        if other.files:
            self.write_out()
            self.files += other.files
        for rows in other.in_memory:
            self.add(rows)

    def compact(self) -> None:
        """Afterwards the rows are all in files, or else all in one table of one chunk."""
        if self.files:
            self.write_out()
        elif self.in_memory:
            self.in_memory = [pa.concat_tables(self.in_memory).combine_chunks()]

    def _make_room(self) -> None:
        """The ranks of a job each bring the same long names, which shrink when they are shared."""
        if not self.files and any(map(pa.types.is_dictionary, self.in_memory[0].schema.types)):
            self.compact()
            self.bytes_in_memory = self.in_memory[0].get_total_buffer_size()
        if 2 * self.bytes_in_memory > self._held_bytes:
            self.write_out()

    def write_out(self) -> None:
        if self.in_memory:
            rows = pa.concat_tables(self.in_memory)
            group_rows = max(1, len(rows) * self.GROUP_BYTES // max(1, rows.nbytes))
            self.files.append(self._write(rows, group_rows))
            self.in_memory = []
            self.bytes_in_memory = 0

    def read_back(self) -> None:
        """Afterwards the rows are all in memory."""
        tables = list(self)
        self.discard()
        self.in_memory = tables
        self.bytes_in_memory = sum(rows.get_total_buffer_size() for rows in tables)

    def discard(self) -> None:
        for path in self.files:
            path.unlink(missing_ok=True)
        self.files = []
        self.in_memory = []

    def _write(self, rows: pa.Table, group_rows: int) -> Path:
        return row_files.write_parquet(self._scratch, rows, group_rows)

    def _read(self, path: Path) -> Iterator[pa.Table]:
        return row_files.parquet_groups(path)


class ArrowSpill(Spill):
    """Quicker, for rows that no SQL reads."""

    GROUP_BYTES = 10 << 20
    """Readers spend milliseconds on a batch, whatever its size."""

    def _write(self, rows: pa.Table, group_rows: int) -> Path:
        path, _ = row_files.write_arrow(self._scratch, rows, group_rows)
        return path

    def _read(self, path: Path) -> Iterator[pa.Table]:
        return row_files.arrow_groups(path)
