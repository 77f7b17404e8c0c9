"""Turns a buffer of rows into one Parquet file. This runs on the worker threads."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gputrace.model.arrays import to_arrow, to_numpy
from gputrace.model.tables import EVENT_TABLES, MAX_TIME_NS
from gputrace.store.manifest import Part
from gputrace.store.store import SCHEMAS, checksum
from gputrace_kernels.arrays import NULL

_VARYING_COLUMNS = ("id", "start_ns", "duration_ns", "correlation", "counter_1", "counter_2")
_SWEPT_COLUMNS = frozenset(
    {"id", "start_ns", "duration_ns", "name_id", "kind", "direction", "device", "stream"}
    | {"thread", "any_thread", "correlation"}
)


@dataclass
class Written:
    part: Part | None = None
    groups: list[pa.Table] = field(default_factory=list)
    untimed: int = 0
    reach: dict[int | None, tuple[int, int]] = field(default_factory=dict)
    """The first and last timestamp of each process."""


def part_name(table: str, number: int) -> str:
    return f"{table}.{number:05}.parquet"


def write_part(
    folder: Path | None, table: str, number: int, buffer: list[pa.Table], keep: bool
) -> Written:
    """Events get a row group per process, so that a process can be read alone. With `keep`, what
    the first sweeps will need is returned; without a folder, everything is."""
    written = Written()
    rows = pa.concat_tables(buffer, promote_options="default")
    buffer.clear()
    groups = list(_event_groups(rows, written)) if table in EVENT_TABLES else [(None, rows)]
    if not groups:
        return written
    tables = [_conform(group, SCHEMAS.get(table, group.schema)) for _, group in groups]
    file = part_name(table, number)
    size, crc = _write(folder / file, tables) if folder else (0, 0)
    written.part = Part(table, file, size, crc, [(owner, len(group)) for owner, group in groups])
    if folder is None or table in ("names", "summary"):
        written.groups = tables
    elif keep and table in ("ops", "calls", "regions"):
        written.groups = list(map(_swept_columns, tables))
    return written


def _swept_columns(rows: pa.Table) -> pa.Table:
    """Copied, since a column may be a view of a reader's far larger buffer."""
    names = [name for name in rows.column_names if name in _SWEPT_COLUMNS]
    return pa.table({name: pa.concat_arrays(rows[name].chunks) for name in names})


def _event_groups(rows: pa.Table, written: Written) -> Iterator[tuple[int | None, pa.Table]]:
    starts, ends = to_numpy(rows["start_ns"]), to_numpy(rows["end_ns"])
    timed = (starts <= ends) & (starts > -MAX_TIME_NS) & (ends < MAX_TIME_NS)
    timed &= (starts != 0) | (ends != 0)
    written.untimed = len(rows) - int(np.count_nonzero(timed))
    rows = rows.drop_columns("end_ns").append_column("duration_ns", to_arrow(ends - starts))
    owners = rows["process"] if "process" in rows.column_names else pa.nulls(len(rows), pa.int64())
    processes = to_numpy(owners)
    alike = processes.min() == processes.max()
    for process in [int(processes[0])] if alike else to_numpy(owners.unique()).tolist():
        chosen = timed if alike else timed & (processes == process)
        owner = None if process == NULL else process
        if chosen.all():
            written.reach[owner] = int(starts.min()), int(ends.max())
            yield owner, rows
        elif len(indices := np.flatnonzero(chosen)):
            written.reach[owner] = int(starts[indices].min()), int(ends[indices].max())
            yield owner, rows.filter(to_arrow(chosen))


def _conform(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    present = set(rows.column_names)
    columns = [rows[f.name] if f.name in present else pa.nulls(len(rows), f.type) for f in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def _write(path: Path, groups: list[pa.Table]) -> tuple[int, int]:
    schema = groups[0].schema
    # Integers that merely repeat are written twice as fast plain, and stay small.
    varying = [name for name in schema.names if name in _VARYING_COLUMNS]
    repeating = [f.name for f in schema if pa.types.is_integer(f.type) and f.name not in varying]
    with (
        pa.OSFile(bytes(path), "wb") as file,
        pq.ParquetWriter(
            file,
            schema,
            compression=dict.fromkeys(schema.names, "zstd") | dict.fromkeys(repeating, "snappy"),
            use_dictionary=[field.name for field in schema if field.type == pa.string()],
            column_encoding=dict.fromkeys(varying, "DELTA_BINARY_PACKED"),
            write_statistics=False,
            write_batch_size=1 << 14,
            max_rows_per_page=1 << 17,
        ) as writer,
    ):
        for group in groups:
            writer.write_table(group, row_group_size=max(1, len(group)))
    return checksum(path)
