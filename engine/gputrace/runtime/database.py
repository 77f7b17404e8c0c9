"""A private DuckDB. Nothing here touches the host program's."""

import ctypes
import glob
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from gputrace.errors import InputError
from gputrace.model.labels import label_of
from gputrace.runtime.forking import after_fork, before_fork
from gputrace.runtime.limits import Resources
from gputrace.runtime.scratch import made
from gputrace.runtime.spill import Spill
from gputrace.runtime.sql import Macro, Sql

if TYPE_CHECKING:
    import duckdb

Relation: TypeAlias = Sql | Macro | pa.Table | Callable[[], "Relation"]
"""A view, a macro or a table, or a way to get one that is used only if some SQL reads it."""

BATCH_ROWS = 1 << 15


class Database:
    """It starts with the first query. Several threads may query it at once."""

    def __init__(self, resources: Resources, scratch: Path) -> None:
        self._resources = resources
        self._scratch = scratch
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._threads = resources.sql_threads
        self._lock = threading.Lock()
        self._starter: threading.Thread | None = None
        before_fork(self, Database._await_start)
        after_fork(self, Database._forget_connection)

    def start_ahead(self) -> None:
        """On another thread: it takes 20 ms, and needs no lock of Python's."""
        import duckdb

        def start() -> None:
            with suppress(duckdb.Error, OSError):  # The first query tries again, and tells.
                self._connected()

        if self._connection is None and self._starter is None:
            starter = threading.Thread(target=start)
            with suppress(RuntimeError):  # Where no thread can start, the first query does it.
                starter.start()
                self._starter = starter

    def _await_start(self) -> None:
        if self._starter:
            self._starter.join()

    def close(self) -> None:
        self._await_start()
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        """For small queries, which lose more by waking other threads than those can give."""
        self._set_threads(1)
        try:
            yield
        finally:
            self._set_threads(self._resources.sql_threads)

    def _set_threads(self, threads: int) -> None:
        with self._lock:
            if self._connection and threads != self._threads:
                self._connection.execute(f"SET threads = {threads}")
            self._threads = threads

    def _forget_connection(self) -> None:
        if self._connection:
            # Closing it, even at exit, would wait for threads that only the parent has.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._connection))
        self._connection = None
        self._lock = threading.Lock()

    def batches(
        self, sql: Sql, relations: Mapping[str, Relation], values: Mapping[str, Any]
    ) -> Iterator[pa.Table]:
        """Run our own SQL. There is at least one batch. `values` holds its parameters, and may
        hold relations too."""
        import duckdb

        parameters = {name: values[name] for name in sql.parameters}
        try:
            with self.cursor() as cursor:
                define(cursor, sql.reads, {**relations, **values}, set())
                # `execute` would bind it only once, but hold the whole result.
                yield from batches_of(cursor.sql(sql.text, params=parameters))
        except (duckdb.OperationalError, duckdb.DataError, OSError) as error:
            cause = str(error).partition("\n")[0]
            if "out of memory" in cause.lower():
                raise InputError(f"out of memory; raise --memory-limit. {cause}") from error
            raise InputError(f"the report cannot be computed: {cause}") from error

    def query(
        self, sql: Sql, relations: Mapping[str, Relation], values: Mapping[str, Any]
    ) -> pa.Table:
        return pa.concat_tables(self.batches(sql, relations, values))

    def spilled(self, rows: Spill) -> pa.Table | Sql:
        """There is at least one table in `rows`."""
        rows.compact()
        if not rows.files:
            return rows.in_memory[0]
        return Sql(self.parquet(self._scratch, [path.name for path in rows.files]))

    def parquet(self, folder: Path, files: Sequence[str]) -> str:
        """A `FROM` clause that reads exactly these files, whatever the folder's path holds."""
        if str(folder) != label_of(str(folder)):
            link = made(self._scratch) / uuid.uuid4().hex  # DuckDB takes only UTF-8 paths.
            link.symlink_to(folder)
            folder = link
        patterns = (glob.escape(str(folder / file)).replace("'", "''") for file in files)
        listed = ", ".join(f"'{pattern}'" for pattern in patterns)
        return f"FROM read_parquet([{listed}], hive_partitioning = false)"

    @contextmanager
    def cursor(self) -> Iterator["duckdb.DuckDBPyConnection"]:
        import duckdb

        try:
            with self._connected().cursor() as cursor:
                cursor.execute("SET enable_progress_bar = false")
                yield cursor
        except (duckdb.InterruptException, RuntimeError) as error:
            if "interrupt" in str(error).lower():
                raise KeyboardInterrupt from None
            raise

    def _connected(self) -> "duckdb.DuckDBPyConnection":
        import duckdb

        with self._lock:
            if self._connection is None:
                settings: dict[str, Any] = {
                    "threads": self._threads,
                    # These wait for files. The default is four for each core of the machine,
                    # and with none a merge of many stores takes more memory.
                    "async_threads": self._threads,
                    # Else, above 64 cores, every process pins its threads to the same first cores.
                    "pin_threads": "off",
                    "memory_limit": f"{self._resources.sql_memory}B",
                    "temp_directory": str(made(self._scratch) / uuid.uuid4().hex),
                    "autoinstall_known_extensions": False,
                    "python_enable_replacements": False,
                    "max_expression_depth": 100_000,
                }
                self._connection = duckdb.connect(config=settings)
            return self._connection


class _Stream:
    """Given a table itself, DuckDB would first import all of `pyarrow.dataset`."""

    def __init__(self, table: pa.Table) -> None:
        self.__arrow_c_stream__ = table.__arrow_c_stream__


def batches_of(result: "duckdb.DuckDBPyRelation") -> Iterator[pa.Table]:
    """At least one."""
    reader = result.to_arrow_reader(BATCH_ROWS)
    first = next(reader, None)
    yield reader.schema.empty_table() if first is None else pa.table(first)
    yield from map(pa.table, reader)


def sql_types(cursor: "duckdb.DuckDBPyConnection", schema: pa.Schema) -> dict[str, str]:
    cursor.register("typed_columns", _Stream(schema.empty_table()))
    types = cursor.view("typed_columns").types
    cursor.unregister("typed_columns")
    return dict(zip(schema.names, map(str, types), strict=True))


def define(
    cursor: "duckdb.DuckDBPyConnection",
    names: Iterable[str],
    relations: Mapping[str, Relation],
    defined: set[str],
) -> None:
    """Define the named relations, after those that they read."""
    for name in names:
        if name in defined:
            continue
        defined.add(name)
        relation = relations[name]
        while callable(relation):
            relation = relation()
        if isinstance(relation, Macro):
            define(cursor, relation.definition.reads, relations, defined)
            cursor.execute(relation.definition.text)
        elif isinstance(relation, Sql):
            define(cursor, relation.reads, relations, defined)
            cursor.execute(f"CREATE OR REPLACE TEMP VIEW {name} AS {relation.text}")
        else:
            cursor.register(name, _Stream(relation))
