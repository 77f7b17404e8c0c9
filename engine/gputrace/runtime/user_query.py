"""A user's SQL, over relations of which some are costly to make.

Such a relation starts as a stand-in, whose rows and columns are errors that name themselves. Those
left in DuckDB's plan for a statement are the ones that it reads, and only they are made. A
statement with no plan, such as PIVOT, runs into them instead, and is run again with more.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa

from gputrace.errors import UsageError
from gputrace.model.record import record
from gputrace.runtime.database import Database, Relation, batches_of, define, sql_types
from gputrace.runtime.query_errors import (
    explain_unknown_column,
    explain_unknown_view,
    names_read,
    unknown_column,
    unknown_view,
)
from gputrace.runtime.sql import Sql, words_of

if TYPE_CHECKING:
    import duckdb

Rows = TypeVar("Rows")
Gather = Callable[[Iterator[pa.Table]], Rows]
"""It takes every batch of a statement's rows, of which there is at least one."""

Reads = dict[str, frozenset[str]]
"""Columns, by deferred relation."""

_NOT_MADE = "gputrace has not made "
_NOT_MADE_PART = re.compile(rf"{_NOT_MADE}(\w+)\.(\w*)")
"""A relation, and its column or else nothing for its rows."""


@record
class Deferred:
    schema: pa.Schema
    optional: frozenset[str] = frozenset()
    """The columns that each cost more than the relation does without them."""


@record
class Views:
    names: Sequence[str]
    aliases: Mapping[str, str]
    """Further names for some of those. A user's own table of such a name comes first."""
    relations: Mapping[str, Relation]
    deferred: Mapping[str, Deferred]
    make: Callable[[Reads], Mapping[str, Relation]]
    """Gives `made_NAME`, with at least those columns, for each, and what else they read."""


def run_user_query(database: Database, text: str, views: Views, gather: Gather[Rows]) -> Rows:
    """The rows of the last statement."""
    import duckdb

    try:
        with database.cursor() as cursor:
            return _Query(cursor, text, views).run(gather)
    except duckdb.Error as error:
        raise _failure(error) from error


class _Query:
    def __init__(self, cursor: "duckdb.DuckDBPyConnection", text: str, views: Views) -> None:
        self._cursor = cursor
        self._text = text
        self._words = words_of(text)
        self._views = views
        self._known = {name: name for name in views.names} | dict(views.aliases)
        stand_ins = {name: partial(self._stand_in, name) for name in views.deferred}
        self._relations = {**views.relations, **stand_ins}
        self._offered: set[str] = set()
        self._defined: set[str] = set()
        self._made: Reads = {}

    def run(self, gather: Gather[Rows]) -> Rows:
        statements = self._cursor.extract_statements(self._text)
        self._cursor.execute("CREATE SCHEMA IF NOT EXISTS aliases")
        self._cursor.execute("SET search_path = 'main,aliases'")
        # Each view takes a millisecond or more. A query that names none may be listing them.
        named = [name for name in self._known if name in self._words]
        for name in named or self._known:
            self._offer(name)
        rows = gather(_batches(None))
        for statement in statements:
            define(self._cursor, self._made, self._relations, set())  # Stand-ins, to plan again.
            self._made = {}
            rows = self._run(statement.query, gather)
        return rows

    def _offer(self, name: str) -> None:
        view = self._known[name]
        define(self._cursor, [view], self._relations, self._defined)
        if name != view:
            self._cursor.execute(f"CREATE OR REPLACE VIEW aliases.{name} AS FROM {view}")
        self._offered.add(name)

    def _run(self, statement: str, gather: Gather[Rows]) -> Rows:
        import duckdb

        while True:
            if not self._made:
                self._make(self._planned_reads(statement))
            try:
                return gather(_batches(self._cursor.sql(statement)))
            except duckdb.Error as error:
                if not self._provide(str(error)):
                    raise

    def _planned_reads(self, statement: str) -> Reads:
        import duckdb

        try:
            plans = self._cursor.execute(f"EXPLAIN (FORMAT JSON) {statement}").fetchall()
        except duckdb.InterruptException:
            raise
        except duckdb.Error:  # If the statement is at fault, running it will say so.
            return {}
        parts = _NOT_MADE_PART.findall("".join(plan for _, plan in plans))
        return {
            name: frozenset(column for relation, column in parts if relation == name and column)
            for name in self._views.deferred
            if (name, "") in parts
        }

    def _provide(self, message: str) -> bool:
        """What an error shows to be lacking. Says whether there was any more to give."""
        found = _NOT_MADE_PART.search(message)
        if found and found[1] in self._views.deferred:
            return self._make_more(found[1])
        if view := unknown_view(message):
            if view.lower() in self._offered:  # It was sought in another schema.
                return False
            if view.lower() not in self._known:
                raise _failure(explain_unknown_view(view, self._views.names, self._views.aliases))
            self._offer(view.lower())
            return True
        if column := unknown_column(message):
            named = [name for name in names_read(self._text) if name in self._known]
            columns = {name: self._cursor.view(name).columns for name in named}
            raise _failure(explain_unknown_column(message, column, columns))
        return False

    def _make_more(self, name: str) -> bool:
        """At first, of the optional columns only those that the query names. Then all."""
        deferred = self._views.deferred[name]
        columns = frozenset(deferred.schema.names)
        if self._made.get(name) == columns:
            return False
        if name not in self._made:
            columns -= deferred.optional - self._words
        self._make({name: columns})
        return True

    def _make(self, reads: Reads) -> None:
        relations = {**self._relations, **self._views.make(reads)}
        for name, columns in reads.items():
            relations[name] = self._with_only(name, columns, f"made_{name}", (f"made_{name}",))
        define(self._cursor, reads, relations, self._defined - reads.keys())
        self._made |= reads

    def _stand_in(self, name: str) -> Sql:
        return self._with_only(name, frozenset(), f"range(1) WHERE error('{_NOT_MADE}{name}.')", ())

    def _with_only(
        self, name: str, columns: frozenset[str], rows: str, reads: tuple[str, ...]
    ) -> Sql:
        """A plan would show a column's alias in place of its error, so they are named outside."""
        values = []
        types = sql_types(self._cursor, self._views.deferred[name].schema)
        for column, kind in types.items():
            value = f'"{column}"' if column in columns else f"error('{_NOT_MADE}{name}.{column}')"
            values.append(f"{value}::{kind}")
        names = ", ".join(f'"{column}"' for column in types)
        return Sql(f"FROM (SELECT {', '.join(values)} FROM {rows}) AS {name}({names})", reads)


def _failure(cause: object) -> UsageError:
    return UsageError(f"the query failed: {cause}")


def _batches(result: "duckdb.DuckDBPyRelation | None") -> Iterator[pa.Table]:
    import duckdb

    if result is None:
        yield pa.table({})
        return
    names = _distinct(result.columns)
    try:
        for rows in batches_of(result):
            yield rows.rename_columns(names)
    except OSError as error:  # Arrow's reader passes on only the message.
        raise duckdb.Error(str(error)) from error


def _distinct(columns: Sequence[str]) -> list[str]:
    """Rows as dictionaries would otherwise lose all but one of the columns of a name."""
    names: list[str] = []
    for name in columns:
        while name in names:
            name += "_1"
        names.append(name)
    return names
