"""Temporary files of rows, in groups that are each read whole.

DuckDB reads Parquet. Arrow's own format is as small, and is written and read back in half the time.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from gputrace.errors import InputError
from gputrace.model.arrays import from_stream, to_stream, with_short_dictionaries
from gputrace.runtime.scratch import made


def write_parquet(scratch: Path, rows: pa.Table, group_rows: int) -> Path:
    import pyarrow.parquet as pq

    texts = [field.name for field in rows.schema if not pa.types.is_primitive(field.type)]
    with (
        _new_file(scratch, "parquet") as file,
        pq.ParquetWriter(file, rows.schema, use_dictionary=texts, write_statistics=False) as writer,
    ):
        for group in _groups(rows, group_rows):
            writer.write_table(group, row_group_size=group_rows)
        if not len(rows):  # Its reader then still learns of the columns.
            writer.write_table(rows)
    return Path(file.name)


def parquet_groups(path: Path) -> Iterator[pa.Table]:
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        parquet = pq.ParquetFile(file, pre_buffer=False)
        for group in range(parquet.num_row_groups):
            yield parquet.read_row_group(group, use_threads=False)


def write_arrow(scratch: Path, rows: pa.Table, group_rows: int) -> tuple[Path, list[int]]:
    """The file, and the offset of each group. A group is a stream with dictionaries of its own."""
    offsets = []
    with _new_file(scratch, "arrows") as file:
        for group in _groups(rows, group_rows):
            offsets.append(file.tell())
            file.write(to_stream(group.combine_chunks(), "lz4"))
    return Path(file.name), offsets


def arrow_groups(path: Path) -> Iterator[pa.Table]:
    with path.open("rb") as file:
        while file.peek(1):
            yield from_stream(file)


def arrow_group_at(path: Path, offset: int) -> pa.Table:
    with path.open("rb") as file:
        file.seek(offset)
        return from_stream(file)


def _groups(rows: pa.Table, group_rows: int) -> Iterator[pa.Table]:
    """Each would otherwise be written with the dictionaries of all."""
    for start in range(0, len(rows), group_rows):
        group = rows.slice(start, group_rows)
        yield pa.table(list(map(with_short_dictionaries, group.columns)), schema=rows.schema)


@contextmanager
def _new_file(scratch: Path, suffix: str) -> Iterator[BinaryIO]:
    try:
        with (made(scratch) / f"{uuid.uuid4().hex}.{suffix}").open("wb") as file:
            yield file
    except OSError as error:
        raise InputError(
            f"{scratch.parent}: temporary files cannot be written ({error.strerror or error}). "
            "Free some space, or choose another disk with TMPDIR and --store."
        ) from error
