"""The tables and views of an SQLite file, each read in the quickest way that suits it."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeVar

import pyarrow as pa

from gputrace.model.arrays import Array
from gputrace.readers.base import Sink
from gputrace.readers.plumbing.files import InputFile, as_text
from gputrace.readers.plumbing.sqlite import views
from gputrace.readers.plumbing.sqlite.connecting import connect
from gputrace.readers.plumbing.sqlite.pages import Layout, PageFile, UnusualValueError
from gputrace.readers.plumbing.sqlite.queries import Query, quote
from gputrace.readers.plumbing.texts import decode_texts

Result = TypeVar("Result")

_MAGIC = b"SQLite format 3\0"


class _Column(NamedTuple):
    name: bytes
    default: bytes | None
    is_key: int
    is_hidden: int


def is_sqlite(file: InputFile) -> bool:
    return file.opening.startswith(_MAGIC)


def table_names(file: InputFile) -> frozenset[str]:
    """The tables and views of `file`; none if it is not a plain SQLite file."""
    if not is_sqlite(file) or file.compressed:
        return frozenset()
    with connect(file) as (connection, _):
        rows = connection.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        return frozenset(as_text(name) for (name,) in rows)


@contextmanager
def open_database(file: InputFile, sink: Sink, *, by_pages: bool = True) -> Iterator["Database"]:
    with connect(file) as (connection, pages):
        yield Database(file, sink, connection, pages() if by_pages else None)


class Database:
    def __init__(
        self, file: InputFile, sink: Sink, connection: sqlite3.Connection, pages: PageFile | None
    ) -> None:
        self._file = file
        self._sink = sink
        self._connection = connection
        self._pages = pages
        self._bytes_read: Counter[str] = Counter()
        """By table, since one may be scanned twice."""

    def tables(self) -> list[str]:
        """Those that hold rows of their own: no views or virtual tables."""
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        return [as_text(name) for (name,) in self._connection.execute(query)]

    def tables_behind(self, view: str) -> set[str]:
        """The tables and views that reading a view, or a table, would touch."""
        touched = set()

        def watch(action: int, table: str | None, *_: str | None) -> int:
            if action == sqlite3.SQLITE_READ and table:
                touched.add(table)
            return sqlite3.SQLITE_OK

        if self.columns(view):
            self._connection.set_authorizer(watch)
            self._connection.execute(f"SELECT * FROM {quote(view)} LIMIT 0")
            self._connection.set_authorizer(None)
        return touched

    def count_rows(self, table: str) -> int:
        """SQLite adds up the pages' own counts, and decodes no row."""
        return int(self._connection.execute(f"SELECT count(*) FROM {quote(table)}").fetchone()[0])

    def columns(self, table: str) -> list[str]:
        """The columns of a table or view; none if there is no such table."""
        rows = self._connection.execute("SELECT name FROM pragma_table_xinfo(?)", [table])
        return [as_text(name) for (name,) in rows]

    def batches(
        self, table: str, integers: Sequence[str] = (), texts: Sequence[str] = ()
    ) -> Iterator[pa.Table]:
        """Every row, in order. A column that the table lacks is null."""

        def decode(rows: pa.Table) -> pa.Table:
            decoded = {name: decode_texts(rows[name]).cast(pa.string()) for name in texts}
            return pa.table({name: rows[name] for name in integers} | decoded)

        return self.scan(table, integers, texts, decode)

    def scan(
        self,
        table: str,
        integers: Sequence[str],
        texts: Sequence[str],
        convert: Callable[[pa.Table], Result],
    ) -> Iterator[Result]:
        """Like `batches` with texts left as bytes, and `convert` applied on the worker threads."""
        present = set(self.columns(table))
        if not present:
            return
        absent = [(name, pa.int64()) for name in integers if name not in present]
        absent += [(name, pa.large_binary()) for name in texts if name not in present]
        integers = [name for name in integers if name in present]
        texts = [name for name in texts if name in present]

        def complete(rows: pa.Table) -> Result:
            for name, kind in absent:
                rows = rows.append_column(name, pa.nulls(rows.num_rows, kind))
            return convert(rows)

        if not integers and not texts:
            raise self._file.error(f"table {table} has none of the expected columns")
        query = Query(self._file, table, integers, texts)
        done = 0
        pages = self._pages
        layout = self._layout(table, query.names)
        if pages and layout and layout.rowid_alias not in texts:

            def decode(leaves: Array) -> tuple[int, int, Result]:
                rows = pages.decode(leaves, layout, integers, texts)
                return len(leaves), rows.num_rows, complete(rows)

            page_size = self._connection.execute("PRAGMA page_size").fetchone()[0]
            bytes_read = 0
            # After an unusual value, `sqlite3` reads the rows that are left.
            with suppress(UnusualValueError):
                batches = pages.batches_of_leaves(layout.root, len(integers))
                for leaf_count, row_count, result in self._sink.workers.map(decode, batches):
                    done += row_count
                    bytes_read += leaf_count * page_size
                    self._bytes_read[table] = max(self._bytes_read[table], bytes_read)
                    self._sink.progress(self._bytes_read.total(), self._file.path.stat().st_size)
                    yield result
                return
        elif pages and "id" in present and (ranges := views.id_ranges(self._connection, query)):
            yield from self._by_ranges(query, ranges, complete)
            return
        cursor = self._connection.execute(f"{query.sql} LIMIT -1 OFFSET ?", [done])
        yield from map(complete, query.fetch(cursor))

    def _by_ranges(
        self, query: Query, ranges: list[range], convert: Callable[[pa.Table], Result]
    ) -> Iterator[Result]:
        def read(ids: range) -> list[Result]:
            return [convert(rows) for rows in views.rows_in(query, ids) if len(rows)]

        for results in self._sink.workers.map(read, ranges):
            yield from results

    def _layout(self, table: str, wanted: Sequence[str]) -> Layout | None:
        """None for a view, and for a table whose values are not all in its rows."""
        execute = self._connection.execute
        query = "SELECT rootpage FROM sqlite_master WHERE type = 'table' AND name = ?"
        root = execute(query, [table]).fetchone()
        if not root or not isinstance(root[0], int) or root[0] < 2:
            return None
        query = "SELECT name, dflt_value, pk, hidden FROM pragma_table_xinfo(?)"
        columns = list(map(_Column._make, execute(query, [table])))
        for column in columns:
            has_default = column.default and column.default.upper() != b"NULL"
            if column.is_hidden or (has_default and as_text(column.name) in wanted):
                return None
        # A primary key has an index unless it is the rowid; WITHOUT ROWID, the table is that index.
        query = "SELECT name FROM pragma_index_list(?) WHERE origin = 'pk'"
        index = execute(query, [table]).fetchone()
        if index and execute("SELECT 1 FROM pragma_index_info(?)", [table]).fetchone():
            return None
        keys = [as_text(column.name) for column in columns if column.is_key]
        positions = {as_text(column.name): place for place, column in enumerate(columns)}
        return Layout(root[0], positions, keys[0] if keys and not index else None)
