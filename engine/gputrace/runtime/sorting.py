"""Sorting more rows than fit in memory, by integer columns. Null sorts first."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa

from gputrace.model.arrays import NULL, is_ascending, order_by, take_rows, to_numpy
from gputrace.model.record import record
from gputrace.runtime.row_files import arrow_group_at, write_arrow

RUN_BYTES = 32 << 20
"""This much is sorted at a time."""

CHUNKS_PER_RUN = 64
"""A merge holds about one chunk of each run that overlaps the others."""

MERGE_ROWS = 1 << 16

Key = tuple[int, ...]


@record
class Chunk:
    """Sorted rows that are not in memory yet."""

    first: Key
    load: Callable[[], pa.Table]


def sorted_rows(
    tables: Iterable[pa.Table], keys: Sequence[str], scratch: Path
) -> Iterator[pa.Table]:
    """All the rows, in batches. No two may be equal in `keys`."""
    chunks: list[Chunk] = []
    unsorted: list[pa.Table] = []
    unsorted_bytes = 0
    for rows in tables:
        unsorted.append(rows)
        unsorted_bytes += rows.get_total_buffer_size()
        if unsorted_bytes > RUN_BYTES:
            chunks += _written(_sorted(unsorted, keys), keys, scratch)
            unsorted = []
            unsorted_bytes = 0
    if any(map(len, unsorted)):
        rest = _sorted(unsorted, keys)
        chunks.append(Chunk(key_at(rest, keys, 0), lambda: rest))
    yield from merged(chunks, keys)


def merged(chunks: Iterable[Chunk], keys: Sequence[str]) -> Iterator[pa.Table]:
    """The rows of all chunks, in order. A chunk is loaded only when its first row is due."""
    waiting: list[pa.Table] = []
    carried = 0
    loaded = 0
    for chunk in sorted(chunks, key=lambda chunk: chunk.first):
        # Sorting only when as many rows are new as old keeps the work linear.
        if loaded >= max(MERGE_ROWS, carried):
            rows = _sorted(waiting, keys)
            due = bisect_left(range(len(rows)), chunk.first, key=partial(key_at, rows, keys))
            if due:
                yield rows[:due]
            waiting = [rows[due:]]
            carried = len(rows) - due
            loaded = 0
        waiting.append(chunk.load())
        loaded += len(waiting[-1])
    if waiting:
        yield _sorted(waiting, keys)


def key_at(rows: pa.Table, keys: Sequence[str], row: int) -> Key:
    values = (rows[key][row].as_py() for key in keys)
    return tuple(NULL if value is None else value for value in values)


def _sorted(tables: list[pa.Table], keys: Sequence[str]) -> pa.Table:
    rows = pa.concat_tables(tables)
    order = order_by(*(to_numpy(rows[key]) for key in keys))
    return rows if is_ascending(order) else take_rows(rows, order)


def _written(rows: pa.Table, keys: Sequence[str], scratch: Path) -> list[Chunk]:
    size = len(rows) // CHUNKS_PER_RUN + 1
    path, offsets = write_arrow(scratch, rows, size)
    return [
        Chunk(key_at(rows, keys, number * size), partial(arrow_group_at, path, offset))
        for number, offset in enumerate(offsets)
    ]
