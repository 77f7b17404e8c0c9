"""Rows that may not fit in memory."""

import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from gputrace.errors import InputError
from gputrace.model.arrays import from_stream, to_stream
from gputrace.runtime.scratch import made

Key = TypeVar("Key")

HELD_BYTES = 16 << 20
GROUP_BYTES = 2 << 20
"""A row group is read whole, and a few rows with long lists can be large."""


class Spill:
    """Tables of one schema, in the order given. Past `held_bytes` they wait in Parquet files."""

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
            for group in range(count_groups(path)):
                yield read_group(path, group)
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
            group_rows = max(1, len(rows) * GROUP_BYTES // max(1, rows.nbytes))
            self.files.append(write_groups(self._scratch, rows, group_rows))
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


def gather(spills: dict[Key, Spill], more: Mapping[Key, Spill], scratch: Path) -> None:
    """Each of `spills` takes over the one of `more` that has its key."""
    for key, rows in more.items():
        spills.setdefault(key, Spill(scratch)).take_over(rows)


def write_groups(scratch: Path, rows: pa.Table, group_rows: int) -> Path:
    """A new file, with this many rows in each group."""
    import pyarrow.parquet as pq

    path = scratch / f"{uuid.uuid4().hex}.parquet"
    texts = [field.name for field in rows.schema if not pa.types.is_primitive(field.type)]
    try:
        made(scratch)
        with path.open("wb") as file:
            pq.write_table(
                rows, file, row_group_size=group_rows, use_dictionary=texts, write_statistics=False
            )
    except OSError as error:
        raise InputError(
            f"{scratch.parent}: temporary files cannot be written ({error.strerror or error}). "
            "Free some space, or choose another disk with TMPDIR and --store."
        ) from error
    return path


def count_groups(path: Path) -> int:
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        return int(pq.read_metadata(file).num_row_groups)


def read_group(path: Path, group: int) -> pa.Table:
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        return pq.ParquetFile(file, pre_buffer=False).read_row_group(group, use_threads=False)
