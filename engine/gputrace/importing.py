"""`from_arrow`: another tool's events, with no files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from gputrace.errors import InputError
from gputrace.execution.runners import LocalRunner
from gputrace.ingest.build import build
from gputrace.model.tables import ENUMERATIONS, EVENT_TABLES
from gputrace.runtime.limits import Resources
from gputrace.runtime.progress import Progress, reporting_compilation, silent
from gputrace.runtime.scratch import Scratch
from gputrace.store.manifest import Manifest
from gputrace.store.store import Store
from gputrace.store.writer import StoreWriter
from gputrace.trace import Opened, Trace

_LABEL = "<arrow>"
_REQUIRED = ("start_ns", "end_ns", "name")
_INTERNAL = ("id", "duration_ns", "counter_1", "counter_2")


def from_arrow(
    ops: Any = None,
    *,
    calls: Any = None,
    regions: Any = None,
    operators: Any = None,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    progress: Progress | None = None,
) -> Trace:
    """A trace of events that are already in memory.

    Each table is anything with the Arrow stream interface, such as a pyarrow, pandas or Polars
    table. `start_ns`, `end_ns` (whole nanoseconds) and `name` suffice. Other columns of the SQL
    view of the same name are used where present, such as `kind`, `device`, `stream`, `thread` and
    `correlation`; any further columns are ignored.

    Raises:
        TraceError: A table lacks a column, or a column has the wrong type.
    """
    given = {"ops": ops, "calls": calls, "regions": regions, "operators": operators}
    if all(table is None for table in given.values()):
        raise InputError("from_arrow needs at least one table, such as ops")

    def read(sink: StoreWriter) -> str:
        for name, table in given.items():
            for rows in _batches(name, table) if table is not None else ():
                sink.add(name, rows)
        return "arrow"

    resources = Resources.allowed(threads, memory_limit)
    opened = Opened([], resources, LocalRunner(resources), Scratch(), progress or silent)
    with reporting_compilation(opened.progress):
        store = Store(Manifest(_LABEL), None)
        opened.lone = build(store, read, Path(), resources, opened.progress)
    opened.stores = [store]
    return Trace(opened)


def _batches(name: str, table: Any) -> Iterator[pa.Table]:
    if not hasattr(table, "__arrow_c_stream__"):
        kind = type(table).__name__
        raise InputError(
            f"{name} is a {kind}, which has no Arrow stream interface; use pyarrow.table"
        )
    types = {field.name.removesuffix("_id"): field.type for field in EVENT_TABLES[name]}
    types = {column: kind for column, kind in types.items() if column not in _INTERNAL}
    types["end_ns"] = pa.int64()
    try:
        with pa.RecordBatchReader.from_stream(table) as reader:
            present = reader.schema.names
            if missing := [column for column in _REQUIRED if column not in present]:
                raise InputError(
                    f"{name} lacks the column {missing[0]}; it has {', '.join(present)}"
                )
            for batch in reader:
                used = (column for column in present if column in types)
                yield pa.table({c: _checked(name, c, batch[c], types[c]) for c in used})
    except (pa.ArrowException, KeyError) as error:
        raise InputError(f"{name} cannot be read as an Arrow stream: {error}") from error


def _checked(table: str, column: str, values: pa.Array, stored: pa.DataType) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.cast(pa.dictionary(pa.int64(), values.type.value_type))
        values = values.dictionary.cast(_plain(values.type.value_type)).take(values.indices)
    kind = values.type
    if column.endswith("name") or column in ENUMERATIONS:
        wanted, target, fits = "text", pa.large_string(), _plain(kind) == pa.large_string()
    elif stored == pa.bool_():
        wanted, target, fits = "true or false", stored, kind == stored
    else:
        # pandas turns whole numbers with gaps into floats. Times must not have gone that way.
        loose = pa.types.is_floating(kind) and not column.endswith("_ns")
        in_ns = getattr(kind, "unit", None) == "ns" and column.endswith("_ns")
        wanted = "whole nanoseconds" if column.endswith("_ns") else "whole numbers"
        target, fits = stored, pa.types.is_integer(kind) or loose or in_ns
    if not fits and not pa.types.is_null(kind):
        raise InputError(f"{table}.{column} must be {wanted}, not {kind}")
    if column in _REQUIRED and values.null_count:
        raise InputError(f"{table}.{column} has nulls; leave those rows out")
    try:
        return values.cast(target)
    except pa.ArrowInvalid as error:
        raise InputError(f"{table}.{column} must be {wanted}: {error}") from error


def _plain(kind: pa.DataType) -> pa.DataType:
    return pa.large_string() if kind in (pa.string(), pa.string_view()) else kind
