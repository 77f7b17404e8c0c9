"""What a report is.

A report runs in two steps, so that any number of files, on any number of machines, give the same
rows. Its *reductions* turn each source into small partial tables. Its *merge* turns the partial
tables of all sources into the result.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

import pyarrow as pa

from gputrace.model.columns import Column, schema_of
from gputrace.model.options import Options
from gputrace.reports.common_columns import KEYS
from gputrace.runtime.sql import sql_file

if TYPE_CHECKING:
    from gputrace.reports.selection import Selection

Content = Literal["timeline", "totals", "metrics"]
"""What a source can hold: timed events, totals with no timestamps, or hardware metrics."""


class Merger(Protocol):
    """What a merge works with."""

    @property
    def options(self) -> Options: ...

    @property
    def contents(self) -> frozenset[str]:
        """What the sources hold between them; see `Content`."""

    @property
    def invocation(self) -> str:
        """The `gputrace aggregate` command that selects these same events."""

    def query(self, sql: str, /, **values: Any) -> pa.Table:
        """Run SQL over the partial tables, each with `source_index` added, and over
        `sources(source_index, source, rank)`. An Arrow table among `values` is visible under its
        name; any other value is a `$parameter`."""

    def report(self, name: str) -> pa.Table:
        """Every row of a report named in `builds_on`, computed without `by`."""

    def note(self, code: str, count: int, detail: str = "") -> None:
        """Add a note to this result."""


Reduction = Callable[["Selection"], Mapping[str, "pa.Table"]]
"""Runs once per source, however many reports name it. Tables have fixed names and schemas."""


@dataclass(frozen=True)
class Report:
    name: str
    summary: str
    """One line: what a row is."""
    columns: tuple[Column, ...]
    """In order. The merge may return more; key columns of `by` are put in front."""
    merge: Callable[[Merger], pa.Table]
    shown: tuple[str, ...]
    """The columns of the terminal table."""
    footer: str
    """The line under the table that says what its percentages are a share of."""
    reductions: tuple[Reduction, ...] = ()
    builds_on: tuple[str, ...] = ()
    reads: tuple[Content, ...] = ("timeline",)
    """The report is empty unless a source holds one of these."""
    by: tuple[str, ...] = ()
    """The groupings that it honours."""
    matched: tuple[str, ...] = ("name",)
    """The columns that `match` searches."""

    def columns_by(self, keys: frozenset[str]) -> list[Column]:
        """Its columns, after those that a grouping adds."""
        own = {c.name: c for c in self.columns if not c.only_by or c.only_by in keys}
        if added := keys - own.keys():
            leading = [name for name in KEYS if name in added or name in keys]
            return list(({name: KEYS[name] for name in leading} | own).values())
        return list(own.values())

    def table(self, rows: list[dict[str, Any]]) -> pa.Table:
        return pa.Table.from_pylist(rows, schema_of(self.columns))


def merge_in_sql(name: str, **values: Any) -> Callable[[Merger], pa.Table]:
    """A merge that is the file `sql/NAME.sql`. It gives key columns as `by_KEY`."""
    return lambda merger: merger.query(sql_file(__file__, name), **values)
