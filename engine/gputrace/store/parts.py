"""Rows to one Parquet file, and back."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np
import pyarrow as pa
from isal.isal_zlib import crc32

from gputrace.model.arrays import columns_of, known, to_numpy
from gputrace.model.tables import EVENT_TABLES, SCHEMAS
from gputrace.store import integer_parquet
from gputrace.store.files import Files
from gputrace.store.manifest import Part, Run
from gputrace_kernels.storing import find_bounds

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

    @property
    def rows(self) -> int:
        return int(self._file.metadata.num_rows)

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


def with_process(rows: pa.Table, process: int) -> pa.Table:
    """In the rows that have none."""
    place = rows.column_names.index("process")
    return rows.set_column(place, "process", rows["process"].fill_null(process))


def _nulls(kind: pa.DataType, length: int) -> pa.Array:
    return _shared_nulls(kind, 1 << length.bit_length())[:length]


@lru_cache(32)
def _shared_nulls(kind: pa.DataType, length: int) -> pa.Array:
    return pa.nulls(length, kind)


def write_part(files: Files, table: str, name: str, rows: pa.Table) -> Part:
    """Events come in order of process and start."""
    runs: tuple[Run, ...] = ()
    if table in EVENT_TABLES:
        columns = columns_of(rows.combine_chunks())  # All at once, it takes Python's lock once.
        arrays = {name: column.chunk(0) for name, column in columns.items()}
        content = integer_parquet.encode(_event_columns(table), arrays, len(rows))
        runs = tuple(_runs(arrays, len(rows)))
    else:
        content = _encoded(rows, SCHEMAS[table])
    files.write(name, content)
    return Part(table, name, len(content), crc32(content), runs)


def _runs(arrays: Mapping[str, pa.Array], rows: int) -> Iterator[Run]:
    processes = to_numpy(arrays["process"])
    starts = to_numpy(arrays["start_ns"])
    durations = to_numpy(arrays["duration_ns"])
    has_ids = "correlation" in arrays
    correlations = to_numpy(arrays["correlation"]) if has_ids else np.empty(0, np.int64)
    changes = []
    if processes[0] != processes[-1]:
        changes = (np.flatnonzero(processes[1:] != processes[:-1]) + 1).tolist()
    for first, stop in pairwise([0, *changes, rows]):
        run = slice(first, stop)
        last_end_ns, least, greatest = find_bounds(starts[run], durations[run], correlations[run])
        yield Run(
            process=known(processes[first]),
            offset=first,
            rows=stop - first,
            first_start_ns=int(starts[first]),
            last_end_ns=last_end_ns,
            least_correlation=least,
            greatest_correlation=greatest,
        )


@cache
def _event_columns(table: str) -> tuple[integer_parquet.Column, ...]:
    # Integers that merely repeat are written fastest plain, and LZ4 keeps them small.
    return integer_parquet.columns_for(SCHEMAS[table], _NEVER_NULL, _VARYING_COLUMNS)


def _encoded(rows: pa.Table, schema: pa.Schema) -> bytes:
    """Of the tables with texts. Those may come as dictionaries."""
    import pyarrow.parquet as pq

    texts = [field.name for field in schema if field.type == pa.string()]
    output = pa.BufferOutputStream()
    pq.write_table(
        with_columns(rows, schema).unify_dictionaries(),
        output,
        row_group_size=len(rows),
        compression="zstd",
        use_dictionary=texts,
        write_statistics=False,
        store_schema=not texts,  # Or dictionaries would be read back as such.
    )
    return bytes(output.getvalue())
