"""A private DuckDB. Nothing here touches the host program's."""

import re
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from gputrace.errors import InputError, UsageError
from gputrace.runtime.limits import Resources
from gputrace.runtime.scratch import Scratch, made

if TYPE_CHECKING:
    import duckdb

Relation: TypeAlias = str | pa.Table | Callable[[], "Relation"]
"""A query or a table, or a way to get one that is used only if some SQL reads it."""

_READS = re.compile(r"\b(?:FROM|JOIN)\s+(\w+)", re.IGNORECASE)
_PARAMETERS = re.compile(r"\$(\w+)")
_COMMENTS = re.compile(r"^\s*--.*$", re.MULTILINE)
_MACROS = re.compile(r"CREATE MACRO (\w+).*?;", re.DOTALL)


class Database:
    def __init__(self, resources: Resources, scratch: Scratch) -> None:
        self._resources, self._scratch = resources, scratch
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def query(
        self, sql: str, relations: Mapping[str, Relation], values: Mapping[str, Any]
    ) -> pa.Table:
        """Run our own SQL. Tables among `values` join `relations`; the rest are parameters."""
        import duckdb

        sql = _COMMENTS.sub("", sql)
        tables = {name: value for name, value in values.items() if isinstance(value, pa.Table)}
        parameters = {name: values[name] for name in _PARAMETERS.findall(sql)}
        try:
            with self._cursor() as cursor:
                _define(cursor, [*tables, *_READS.findall(sql)], {**relations, **tables}, sql)
                return cursor.sql(sql, params=parameters).to_arrow_table()
        except duckdb.OutOfMemoryException as error:
            raise InputError(f"out of memory; raise --memory-limit. {_gist(error)}") from error
        except (duckdb.IOException, duckdb.DataError) as error:
            raise InputError(f"the report cannot be computed: {_gist(error)}") from error
        except RuntimeError as error:
            raise _unless_interrupted(error) from None

    def user_query(self, sql: str, relations: Mapping[str, Relation], views: list[str]) -> pa.Table:
        import duckdb

        try:
            with self._cursor() as cursor:
                _define(cursor, views, dict(relations), sql)
                result = cursor.sql(sql)
                return (
                    pa.table({}) if result is None else _distinctly_named(result.to_arrow_table())
                )
        except duckdb.Error as error:
            raise UsageError(f"the query failed: {error}") from error
        except RuntimeError as error:
            raise _unless_interrupted(error) from None

    def _cursor(self) -> "duckdb.DuckDBPyConnection":
        import duckdb

        with self._lock:
            if self._connection is None:
                settings: dict[str, Any] = {
                    "threads": self._resources.threads,
                    "memory_limit": f"{self._resources.sql_memory}B",
                    "temp_directory": str(made(self._scratch.path) / "sql"),
                    "autoinstall_known_extensions": False,
                    "python_enable_replacements": False,
                    "max_expression_depth": 100_000,
                }
                self._connection = duckdb.connect(config=settings)
            cursor = self._connection.cursor()
        cursor.execute("SET enable_progress_bar = false")
        return cursor


def parquet_query(paths: list[Path]) -> str:
    """A query that reads exactly these files, whatever their paths hold."""
    patterns = (re.sub(r"[*?\[]", r"[\g<0>]", str(path)).replace("'", "''") for path in paths)
    listed = ", ".join(f"'{pattern}'" for pattern in patterns)
    return f"FROM read_parquet([{listed}], hive_partitioning = false)"


class _Stream:
    """Given a table itself, DuckDB would first import all of `pyarrow.dataset`."""

    def __init__(self, table: pa.Table) -> None:
        self.__arrow_c_stream__ = table.__arrow_c_stream__


def _define(
    cursor: "duckdb.DuckDBPyConnection", names: list[str], undefined: dict[str, Relation], sql: str
) -> None:
    """Define the named relations and the macros that `sql` calls, after those that they read."""
    for macro in _MACROS.finditer(_COMMENTS.sub("", str(undefined.get("macros", "")))):
        if f"{macro[1]}(" in sql:
            cursor.execute(macro[0].replace("CREATE", "CREATE OR REPLACE TEMP", 1))
    for name in names:
        relation = undefined.pop(name, None)
        while callable(relation):
            relation = relation()
        if isinstance(relation, str):
            _define(cursor, _READS.findall(relation), undefined, relation)
            cursor.execute(f"CREATE TEMP VIEW {name} AS {relation}")
        elif relation is not None:
            cursor.register(name, _Stream(relation))


def _distinctly_named(table: pa.Table) -> pa.Table:
    """Rows as dictionaries would otherwise lose all but one of the columns of a name."""
    names: list[str] = []
    for name in table.column_names:
        while name in names:
            name += "_1"
        names.append(name)
    return table.rename_columns(names)


def _gist(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _unless_interrupted(error: RuntimeError) -> BaseException:
    return KeyboardInterrupt() if "interrupted" in str(error).lower() else error
