"""Reads a large view on any thread, one range of its ids at a time.

SQLite copies the range to a table in memory, without Python's lock, and we read that table's pages.
Fetching the rows instead takes about three times as long, and on one core only.
"""

import io
import sqlite3
from functools import partial

import pyarrow as pa

from gputrace.readers.plumbing.files import as_text
from gputrace.readers.plumbing.sqlite.connecting import connect
from gputrace.readers.plumbing.sqlite.pages import Header, Layout, PageFile, UnusualValueError
from gputrace.readers.plumbing.sqlite.queries import Query, quote

IDS_AT_ONCE = 1 << 14

_LEAST_ROW_BYTES = 8
_IN_RANGE = "WHERE id >= ? AND id <= ?"


def id_ranges(connection: sqlite3.Connection, query: Query) -> list[range]:
    """Ranges that hold each row of the view once. There are none if the view is small, or if
    SQLite cannot go straight to a range. The view has a column `id`."""
    if not hasattr(connection, "serialize") or not _id_is_rowid(connection, query):
        return []
    in_order = f"SELECT id FROM {quote(query.table)} ORDER BY id"
    first = connection.execute(f"{in_order} LIMIT 1").fetchone()
    last = connection.execute(f"{in_order} DESC LIMIT 1").fetchone()
    if first is None:
        return []
    start = first[0]
    stop = last[0] + 1
    most_rows = query.file.path.stat().st_size // _LEAST_ROW_BYTES
    if not IDS_AT_ONCE < stop - start <= most_rows:  # Most ranges of sparse ids would be empty.
        return []
    return [range(at, min(at + IDS_AT_ONCE, stop)) for at in range(start, stop, IDS_AT_ONCE)]


def _id_is_rowid(connection: sqlite3.Connection, query: Query) -> bool:
    """Of the table that the view's joins start from, so that it is never null."""
    whole = connection.execute(f"EXPLAIN QUERY PLAN {query.sql}").fetchone()
    of_range = connection.execute(f"EXPLAIN QUERY PLAN {query.sql} {_IN_RANGE}", [0, 1]).fetchone()
    table = as_text(whole[-1]).removeprefix("SCAN ")
    search = f"SEARCH {table} USING INTEGER PRIMARY KEY (rowid>? AND rowid<?)"
    return as_text(of_range[-1]) == search


def rows_in(query: Query, ids: range) -> list[pa.Table]:
    with connect(query.file) as (connection, _):
        connection.execute("ATTACH ':memory:' AS copy")
        connection.execute("PRAGMA copy.page_size = 65536")  # So that a long name fits in a page.
        copying = f"CREATE TABLE copy.rows AS {query.sql} {_IN_RANGE}"
        connection.execute(copying, [ids[0], ids[-1]])
        (root,) = connection.execute("SELECT rootpage FROM copy.sqlite_master").fetchone()
        try:
            return _decoded(query, connection.serialize(name="copy"), root)
        except UnusualValueError:
            return list(query.fetch(connection.execute("SELECT * FROM copy.rows")))


def _decoded(query: Query, content: bytes, root: int) -> list[pa.Table]:
    reopen = partial(io.BytesIO, content)
    header = Header.read(query.file, reopen(), live_log=False)
    pages = PageFile(query.file, reopen(), header, reopen)
    positions = {name: place for place, name in enumerate(query.names)}
    layout = Layout(root, positions, rowid_alias=None)
    batches = pages.batches_of_leaves(root, len(query.integers))
    return [pages.decode(leaves, layout, query.integers, query.texts) for leaves in batches]
