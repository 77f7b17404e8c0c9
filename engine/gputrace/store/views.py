"""Stores as SQL relations: `stored_*` as they are on disk, and the views that users see."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from gputrace.model.tables import ENUMERATIONS, EVENT_TABLES, PLAIN_TABLES
from gputrace.runtime.database import Relation, parquet_query
from gputrace.runtime.sql import sql_file
from gputrace.store.manifest import Manifest
from gputrace.store.store import SCHEMAS, Store

PUBLIC_VIEWS = [*EVENT_TABLES, *PLAIN_TABLES, "notes", "sources"]


def relations(stores: Sequence[Store]) -> dict[str, Relation]:
    manifests = [store.manifest for store in stores]
    defined: dict[str, Relation] = {
        "macros": sql_file(__file__, "macros"),
        "sources": partial(sources_table, manifests),
        "notes": partial(_notes_table, manifests),
        "ops": sql_file(__file__, "ops"),
        "calls": sql_file(__file__, "calls"),
    }
    for table in ("regions", "operators"):
        defined[table] = sql_file(__file__, "ranges").replace("stored_ranges", f"stored_{table}")
    for column, choices in ENUMERATIONS.items():
        defined[f"{column}s"] = partial(pa.table, {"code": range(len(choices)), column: choices})
    for table in SCHEMAS:
        defined[f"stored_{table}"] = partial(_stored, stores, table)
        defined[f"held_{table}"] = partial(_held, stores[0], table)
    for table in PLAIN_TABLES:
        defined[table] = (
            f"SELECT t.* EXCLUDE (source_index), source FROM stored_{table} AS t "
            "JOIN sources USING (source_index)"
        )
    return defined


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


def _notes_table(manifests: Sequence[Manifest]) -> pa.Table:
    rows = [vars(note) | {"source": m.path} for m in manifests for note in m.notes]
    kinds = {
        "code": pa.string(),
        "count": pa.int64(),
        "message": pa.string(),
        "source": pa.string(),
    }
    return pa.Table.from_pylist(rows, pa.schema(kinds))


def _held(store: Store, table: str) -> pa.Table:
    return SCHEMAS[table].empty_table() if store.folder else store.read_all(table)


def _stored(stores: Sequence[Store], table: str) -> str:
    """Only a lone store can be one without a folder."""
    queries = []
    for index, store in enumerate(stores):
        process = store.manifest.process
        defaulted = process is not None and "process" in SCHEMAS[table].names
        replaced = f"REPLACE (coalesce(process, {int(process or 0)}) AS process)" * defaulted
        if store.folder and (parts := store.parts(table)):
            rows = parquet_query([store.folder / part.file for part in parts])
        else:
            rows = f"FROM held_{table}"
        queries.append(f"SELECT {index} AS source_index, * {replaced} {rows}")
    return " UNION ALL ".join(queries)
