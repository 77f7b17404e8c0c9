"""An SQLite file, opened so that it cannot be changed."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from gputrace.model.arrays import Array
from gputrace.readers.base import Sink
from gputrace.readers.plumbing.files import MAX_VALUE_BYTES, InputFile, as_text
from gputrace.readers.plumbing.sqlite.pages import Header, Layout, PageFile, UnusualValueError
from gputrace.readers.plumbing.texts import decode_texts

Result = TypeVar("Result")

_MAGIC = b"SQLite format 3\0"
_BATCH_ROWS = 1 << 16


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
    with _connect(file) as (connection, _):
        rows = connection.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        return frozenset(as_text(name) for (name,) in rows)


@contextmanager
def open_database(file: InputFile, sink: Sink, *, by_pages: bool = True) -> Iterator["Database"]:
    with _connect(file) as (connection, pages):
        yield Database(file, sink, connection, pages() if by_pages else None)


@contextmanager
def _connect(
    file: InputFile,
) -> Iterator[tuple[sqlite3.Connection, Callable[[], PageFile | None]]]:
    path = file.path.resolve()
    logs = (path.with_name(path.name + suffix) for suffix in ("-wal", "-journal"))
    live_log = any(log.exists() and log.stat().st_size for log in logs)
    uri = f"{path.as_uri()}?{'mode=ro' if live_log else 'immutable=1'}"
    with path.open("rb") as raw:
        header = Header.read(file, raw, live_log=live_log)
        has_readable_pages = header.utf8 and not live_log
        try:
            with closing(sqlite3.connect(uri, uri=True)) as connection:
                connection.text_factory = bytes
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
                yield (
                    connection,
                    lambda: PageFile(file, raw, header) if has_readable_pages else None,
                )
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise file.error(f"corrupt or unreadable SQLite file: {error}") from error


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
            self._connection.execute(f"SELECT * FROM {_quote(view)} LIMIT 0")
            self._connection.set_authorizer(None)
        return touched

    def count_rows(self, table: str) -> int:
        """SQLite adds up the pages' own counts, and decodes no row."""
        return int(self._connection.execute(f"SELECT count(*) FROM {_quote(table)}").fetchone()[0])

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
        done = 0
        pages = self._pages
        layout = self._layout(table, [*integers, *texts])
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
        yield from map(complete, self._through_sqlite3(table, integers, texts, skip=done))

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

    def _through_sqlite3(
        self, table: str, integers: Sequence[str], texts: Sequence[str], skip: int
    ) -> Iterator[pa.Table]:
        selected = [*map(_quote, integers), *(f"CAST({_quote(name)} AS TEXT)" for name in texts)]
        query = f"SELECT {', '.join(selected)} FROM {_quote(table)} NOT INDEXED LIMIT -1 OFFSET ?"
        cursor = self._connection.execute(query, [skip])
        while rows := cursor.fetchmany(_BATCH_ROWS):
            values = dict(zip([*integers, *texts], zip(*rows, strict=True), strict=True))
            columns = {name: self._integers(table, name, values[name]) for name in integers}
            columns |= {name: pa.array(values[name], pa.large_binary()) for name in texts}
            yield pa.table(columns)

    def _integers(self, table: str, column: str, values: Sequence[Any]) -> pa.Array:
        if set(map(type, values)) <= {int, type(None)}:
            return pa.array(values, pa.int64())
        try:  # Files that went through a data frame hold whole numbers as floats or text.
            return pa.array([_whole_number(value) for value in values], pa.int64())
        except (ValueError, OverflowError) as error:
            cause = f"column {column} of {table} holds a value that is not a whole number"
            raise self._file.error(f"{cause} ({error})") from error


def _whole_number(value: Any) -> int | None:
    if isinstance(value, float) and not value.is_integer():
        raise ValueError(value)
    return None if value is None else int(value)


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
