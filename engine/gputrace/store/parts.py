"""Rows to one Parquet file, and back."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from isal.isal_zlib import crc32

from gputrace.model.arrays import NULL, columns_of, known, to_numpy
from gputrace.model.tables import EVENT_TABLES, SCHEMAS
from gputrace.store.files import Files
from gputrace.store.manifest import Part, Run

PART_ROWS = 1 << 16

_VARYING_COLUMNS = ("id", "start_ns", "duration_ns", "correlation", "counter_1", "counter_2")
_NEVER_NULL = ("id", "start_ns", "duration_ns", "name_id", "kind")


class OpenPart:
    """Not for several threads at once."""

    def __init__(self, files: Files, part: Part) -> None:
        import pyarrow.parquet as pq

        self._schema = SCHEMAS[part.table]
        self._file = pq.ParquetFile(pa.BufferReader(files.read(part)), pre_buffer=False)
        self._stored_names = [path[0] for path in self._file.reader.column_paths]

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """A column that was added after the store was written is null."""
        names = columns or self._schema.names
        rows = self._file.read(names, use_threads=False)
        return with_columns(rows, [self._schema.field(name) for name in names])

    def column(self, name: str) -> pa.ChunkedArray:
        """As `read` gives it, in half the time for a small part."""
        if name not in self._stored_names:
            return self.read([name])[0]
        return self._file.reader.read_column(self._stored_names.index(name))


def with_columns(rows: pa.Table, fields: Sequence[pa.Field]) -> pa.Table:
    """Exactly these columns; null where `rows` lacks one."""
    present = columns_of(rows)
    names = [field.name for field in fields]
    columns = [present[f.name] if f.name in present else _nulls(f.type, len(rows)) for f in fields]
    return pa.table(columns, names=names)


def _nulls(kind: pa.DataType, length: int) -> pa.Array:
    return _shared_nulls(kind, 1 << length.bit_length())[:length]


@lru_cache(32)
def _shared_nulls(kind: pa.DataType, length: int) -> pa.Array:
    return pa.nulls(length, kind)


def write_part(files: Files, table: str, name: str, rows: pa.Table) -> Part:
    """Events come in order of process and start."""
    rows = with_columns(rows, SCHEMAS[table])
    content = _encoded(SCHEMAS[table], rows)
    files.write(name, content)
    runs = tuple(_runs(rows)) if table in EVENT_TABLES else ()
    return Part(table, name, len(content), crc32(content), runs)


def _runs(rows: pa.Table) -> Iterator[Run]:
    processes = to_numpy(rows["process"])
    starts = to_numpy(rows["start_ns"])
    ends = starts + to_numpy(rows["duration_ns"])
    has_ids = "correlation" in rows.column_names
    correlations = to_numpy(rows["correlation"]) if has_ids else np.empty(0, np.int64)
    changes = np.flatnonzero(processes[1:] != processes[:-1]) + 1
    for first, stop in pairwise([0, *changes.tolist(), len(rows)]):
        linking = correlations[first:stop]
        linking = linking[(linking != NULL) & (linking != 0)]
        yield Run(
            process=known(processes[first]),
            offset=first,
            rows=stop - first,
            first_start_ns=int(starts[first]),
            last_end_ns=int(ends[first:stop].max()),
            least_correlation=int(linking.min()) if len(linking) else 1,
            greatest_correlation=int(linking.max()) if len(linking) else 0,
        )


def _encoded(stored: pa.Schema, rows: pa.Table) -> bytes:
    import pyarrow.parquet as pq

    schema, settings = _encoding(stored)
    output = pa.BufferOutputStream()
    with pq.ParquetWriter(output, schema, **settings) as writer:
        writer.write_table(pa.Table.from_arrays(rows.columns, schema=schema), len(rows))
    return bytes(output.getvalue())


@cache
def _encoding(stored: pa.Schema) -> tuple[pa.Schema, dict[str, Any]]:
    # A column that cannot be null is written faster.
    schema = pa.schema(f.with_nullable(f.name not in _NEVER_NULL) for f in stored)
    # Integers that merely repeat are written fastest plain, and LZ4 keeps them small. The others
    # are split into their bytes, which takes two thirds of the time of differences, and less room.
    varying = [name for name in schema.names if name in _VARYING_COLUMNS]
    numbers = [field.name for field in schema if pa.types.is_primitive(field.type)]
    return schema, {
        "compression": dict.fromkeys(schema.names, "zstd") | dict.fromkeys(numbers, "lz4"),
        "use_dictionary": [field.name for field in schema if field.type == pa.string()],
        "column_encoding": dict.fromkeys(varying, "BYTE_STREAM_SPLIT"),
        "write_statistics": False,
        "store_schema": len(numbers) < len(schema),  # Only texts need it.
        "write_batch_size": 1 << 14,
        "max_rows_per_page": 1 << 17,
    }
