"""Stores as SQL relations: `stored_*` as they are on disk, and the views that users see."""

from collections.abc import Sequence
from functools import cache, partial

import pyarrow as pa

from gputrace.model import conventions
from gputrace.model.notes import Note
from gputrace.model.tables import ENUMERATIONS, EVENT_TABLES, PLAIN_TABLES, SCHEMAS
from gputrace.runtime.database import Database, Relation
from gputrace.runtime.sql import Macro, Sql, sql_file
from gputrace.store.manifest import Manifest
from gputrace.store.parts import OpenPart, with_process
from gputrace.store.store import Store

_EVENT_VIEWS = tuple(table for table in EVENT_TABLES if table != "links")
STORE_VIEWS = (*_EVENT_VIEWS, *PLAIN_TABLES, "notes", "sources")
"""`notes`, `detailed_ops` and `detailed_operators` are the caller's to add, since they are not
wholly stored."""

_FEW_ROWS = 20_000


def relations(stores: Sequence[Store], database: Database) -> dict[str, Relation]:
    defined: dict[str, Relation] = {
        "sources": partial(sources_table, [store.manifest for store in stores]),
        "range_names": partial(_range_names, stores),
        "named_ranges": Macro(sql_file(__file__, "named_ranges")),
    }
    for table in _EVENT_VIEWS:
        defined[table] = sql_file(__file__, table)
    for column, choices in ENUMERATIONS.items():
        defined[f"{column}s"] = partial(pa.table, {"code": range(len(choices)), column: choices})
    for table in SCHEMAS:
        defined[f"stored_{table}"] = partial(_stored, stores, database, table)
        defined[f"unstored_{table}"] = partial(_unstored, stores, table)
    for table in PLAIN_TABLES:
        defined[table] = Sql(
            f"SELECT t.* EXCLUDE (source_index), source FROM stored_{table} AS t "
            "JOIN sources USING (source_index)",
            reads=(f"stored_{table}", "sources"),
        )
    return defined


def relations_for_many_queries(store: Store, database: Database) -> dict[str, Relation]:
    """A plain table with few rows is read once, which takes less time than defining its view."""
    defined = relations([store], database)
    for table in PLAIN_TABLES:
        defined[table] = cache(partial(_rows_or_view, store, table, defined[table]))
    return defined


def _rows_or_view(store: Store, table: str, view: Relation) -> Relation:
    if not _has_few_rows(store, table):
        return view
    rows = store.read(table)
    process = store.manifest.process
    if process is not None and "process" in rows.column_names:
        rows = with_process(rows, process)
    return rows.append_column("source", pa.repeat(store.manifest.path, len(rows)))


def _has_few_rows(store: Store, table: str) -> bool:
    parts = store.parts(table)
    return len(parts) <= 1 and all(OpenPart(store.files, part).rows <= _FEW_ROWS for part in parts)


def sources_table(manifests: Sequence[Manifest]) -> pa.Table:
    return pa.table(
        {
            "source_index": pa.array(range(len(manifests)), pa.int32()),
            "source": pa.array([manifest.path for manifest in manifests], pa.string()),
            "format": pa.array([manifest.source_format for manifest in manifests], pa.string()),
            "rank": pa.array([manifest.rank for manifest in manifests], pa.int64()),
            "zero_ns": pa.array([manifest.zero_ns for manifest in manifests], pa.int64()),
        }
    )


def process_ranks_table(manifests: Sequence[Manifest]) -> pa.Table:
    rows = [
        {"source_index": index, "process": process, "rank": rank, "world_size": manifest.world_size}
        for index, manifest in enumerate(manifests)
        for process, rank in manifest.ranks_by_process.items()
    ]
    types = {
        "source_index": pa.int32(),
        "process": pa.int64(),
        "rank": pa.int64(),
        "world_size": pa.int64(),
    }
    return pa.Table.from_pylist(rows, pa.schema(types))


def notes_table(notes_by_source: Sequence[tuple[str, Sequence[Note]]]) -> pa.Table:
    rows = [vars(note) | {"source": path} for path, notes in notes_by_source for note in notes]
    types = {
        "code": pa.string(),
        "count": pa.int64(),
        "message": pa.string(),
        "source": pa.string(),
    }
    return pa.Table.from_pylist(rows, pa.schema(types))


def _range_names(stores: Sequence[Store]) -> pa.Table:
    names = pa.concat_tables(
        with_source_index(store.read("names"), index) for index, store in enumerate(stores)
    )
    texts = names["name"].combine_chunks()
    names = names.append_column("plain", conventions.without_counters(texts))
    pieces = conventions.around_placeholders(texts)
    for column, piece in zip(("head", "middle", "tail"), pieces, strict=True):
        names = names.append_column(column, piece)
    return names


def _unstored(stores: Sequence[Store], table: str) -> pa.Table:
    """The rows that have no file. Even with none, it adds the columns that old stores lack."""
    tables = [with_source_index(SCHEMAS[table].empty_table(), 0)]
    for index, store in enumerate(stores):
        if store.folder is None:
            tables.append(with_source_index(store.read(table), index))
    return pa.concat_tables(tables)


def with_source_index(rows: pa.Table, index: int) -> pa.Table:
    return rows.add_column(0, "source_index", pa.repeat(pa.scalar(index, pa.int32()), len(rows)))


def _stored(stores: Sequence[Store], database: Database, table: str) -> Sql:
    queries = [f"FROM unstored_{table}"]
    for index, store in enumerate(stores):
        files = [part.file for part in store.parts(table)]
        if store.folder is None or not files:
            continue
        columns = "*"
        if store.manifest.process is not None and "process" in SCHEMAS[table].names:
            columns += f" REPLACE (coalesce(process, {int(store.manifest.process)}) AS process)"
        rows = database.parquet(store.folder, files)
        queries.append(f"SELECT {index} AS source_index, {columns} {rows}")
    return Sql(" UNION ALL BY NAME ".join(queries), reads=(f"unstored_{table}",))
