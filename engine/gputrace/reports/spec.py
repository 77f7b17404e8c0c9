"""What a report is.

A report runs in two steps, so that any number of slices, files and machines give the same rows.
Its *partials* are small tables, made from each source on its own. Its *merge* turns the partials of
all sources into the result.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY
from functools import cache
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from gputrace.model.description import Description
from gputrace.model.groupings import Grouping, Keys, keys_of
from gputrace.model.notes import Note
from gputrace.model.options import ReportOptions
from gputrace.model.record import record
from gputrace.model.tables import Content
from gputrace.runtime.database import Relation
from gputrace.runtime.sql import Sql, sql_file
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import HISTOGRAM, Tally
from gputrace.timeline.texts import TEXT

_RECURRING = pa.dictionary(pa.int32(), pa.string())
"""As Parquet gives it back, so rows that waited in a file have the type of those that did not."""


def _always(selection: Selection) -> bool:
    return True


@record
class Sweep:
    """A partial that is added up over slices. All the sweeps of a run share one pass."""

    name: str
    measure: Callable[[Slice, Keys], Iterable[Tally]]
    """It gives the columns below, and `by_KEY` for each key but the source."""
    integers: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    histogram_by: tuple[str, ...] = ()
    """With any, it has a `histogram`. Its statistics are by these columns and the `by_KEY`s."""
    grouped: bool = True
    """False if it has no `by_KEY` columns."""
    every_process: bool = False
    """Whether it also measures the processes that left only evidence, such as OS calls."""
    is_needed: Callable[[Selection], bool] = _always
    """False for a source whose rows no merge will look at. The source then gives none."""

    @cache  # noqa: B019 - sweeps are constants of their modules.
    def schema(self, keys: Keys) -> pa.Schema:
        types = dict(by_columns(keys) if self.grouped else {})
        types |= dict.fromkeys(self.integers, pa.int64())
        types |= dict.fromkeys(self.texts, TEXT)
        if self.histogram_by:
            types["histogram"] = HISTOGRAM
        return pa.schema(types)


@record
class Extract:
    """A partial that is made from a source as a whole."""

    name: str
    make: Callable[[Selection], pa.Table | Iterator[pa.Table]]
    reads: Content = "timeline"
    """Sources without this are passed over."""
    schema: Callable[[Keys], pa.Schema] | None = None
    """For when there are no rows. Not needed if only reports that read the same content use it."""


@record
class Search:
    """A partial of a few events: the sweeps' pass finds candidates, and the best are studied."""

    name: str
    measure: Callable[[Slice, Keys], Iterable[Tally]]
    finish: Callable[[Selection, Tally], pa.Table]
    """Given the total of a source's candidates, if it has any."""
    schema: Callable[[Keys], pa.Schema]
    is_needed: Callable[[Selection], bool] = _always
    """As of a `Sweep`."""


Partial = Sweep | Search | Extract

Row = dict[str, Any]
"""One row of a report or a query, by column."""

Change = Callable[[pa.Table], pa.Table]

Given = TypeVar("Given")
Made = TypeVar("Made")


def by_columns(keys: Keys) -> dict[str, pa.DataType]:
    return {
        f"by_{key.name}": TEXT if key.column.is_text else pa.int64() for key in keys if key.of_op
    }


class Merger(Protocol):
    """What a merge works with."""

    @property
    def options(self) -> ReportOptions:
        """With only the groupings that the report honours."""

    @property
    def contents(self) -> frozenset[Content]:
        """What the sources hold between them."""

    @property
    def invocation(self) -> str:
        """The `gputrace aggregate` command that selects these same events."""

    @property
    def export_invocation(self) -> str:
        """The `gputrace export` command that opens these same inputs."""

    @property
    def source_notes(self) -> Sequence[Note]:
        """The notes on the sources themselves."""

    @property
    def children(self) -> int:
        """How many processes a report that `forks` may start; 1 for none."""

    def batches(self, sql: Sql, /, **values: Any) -> Iterator[pa.Table]:
        """Run SQL, which can read the partials, each with `source_index` and `by_source` added;
        `sources`; `process_ranks`, with the `rank` and `world_size` of each `source_index` and
        `process`; the `statistics` of `X_partials`, as `X_statistics`; and the macros in this
        folder. `values` adds relations and parameters."""

    def statistics(self, sweep: Sweep, change: Change | None = None) -> Relation:
        """The `exact_statistics` of a partial with a histogram, after a `change` to its rows."""

    def query(self, sql: Sql, /, **values: Any) -> pa.Table:
        """Like `batches`, as one table."""

    def report(self, name: str, where: Callable[[pa.Table], pa.Array] | None = None) -> pa.Table:
        """The rows of a report named in `builds_on`, computed without `by`."""

    def relation(self, name: str) -> Relation:
        """Like `report`, for SQL to read without holding it all."""

    def selections(self) -> AbstractContextManager[Iterator[Selection]]:
        """Each source in turn, for what cannot be worked out from one at a time."""

    def has_rows(self, name: str) -> bool:
        """Whether a report named in `builds_on` has any."""

    def has_partial(self, name: str) -> bool:
        """Whether any source gave a table of this partial. It needs no query."""

    def totals(self, sweep: Sweep) -> dict[str, int]:
        """The sum of each of its `integers`, over all sources. It needs no query."""

    def source_name(self, index: int) -> str:
        """The path of the source with this `source_index`."""

    def notes_of(self, name: str) -> Sequence[Note]:
        """Those that a report named in `builds_on` gave."""

    def pass_on_notes(self, name: str) -> None:
        """Add those to this result."""

    def revisit(
        self, make: Callable[[Selection, Given], Made], given: Mapping[int, Given]
    ) -> dict[int, Made]:
        """A second pass over the sources in `given`, wherever the first ran: what `make` gives for
        each, in their order. `make` is a function of a module, and its results are small."""

    def side_by_side(self, tasks: Sequence[Callable[[], Made]]) -> list[Made]:
        """Their results, in order. They may query, but not give notes."""

    def note(self, code: str, count: int, detail: str = "") -> None:
        """Add a note to this result."""


Merge = Callable[[Merger], pa.Table | Iterator[pa.Table]]
"""Gives the report's columns, in any order. It may give a key as `by_KEY`."""


@record
class Report(Description):
    _: KW_ONLY
    merge: Merge
    partials: tuple[Partial, ...] = ()
    builds_on: tuple[str, ...] = ()
    revisits_sources: bool = False
    """Whether its merge calls `revisit` or `selections`."""
    forks: bool = False
    """Whether its merge asks for `children`."""
    reads: tuple[Content, ...] = ("timeline",)
    """The report is empty unless a source holds one of these."""
    needs: tuple[str, ...] = ()
    """Tables, or `table.column`s, that a store may be too old to have captured."""
    reads_options: tuple[str, ...] = ()
    """Of `top`, `match` and `scale`, those that change the rows of its merge."""
    optional_tables: tuple[str, ...] = ()
    """Tables that only an option of the profiler fills. A note names it where one is empty."""
    context_columns: tuple[tuple[str, str], ...] = ()
    """Its own columns that hold a context key, each with that key's name."""
    only_with_rows: bool = False
    """Whether it is left out of the default reports when it is empty."""
    has_rows_if_summed_up: bool = False
    """Whether a terminal may then name it without making it. It must give no notes of its own."""
    compares_ranks: bool = False
    """Whether it is left out of the default reports when the input is one process."""
    default_with: str = ""
    """It is a default report only if this one has rows. It must then need no partial of its own."""
    explained_by: str = ""
    """The report that a person is also shown when `match` picks rows of this one."""

    @property
    def merges_alone(self) -> bool:
        """No other thread may be at work while a process forks."""
        return self.revisits_sources or self.forks

    def held_schema(self, keys: Keys) -> pa.Schema:
        return pa.schema(
            (column.name, _RECURRING if column.name in self.recurring else column.type)
            for column in self.columns_by(keys)
        )

    def grouping_under(self, options: ReportOptions) -> Grouping:
        """The part of `by` that changes its rows."""
        return tuple(by for by in self.by if by in options.by and not self.has_keys_of(by))

    def has_keys_of(self, grouping: str) -> bool:
        own = {column.name for column in self.columns}
        return all(key.name in own for key in keys_of((grouping,)))


def merge_in_sql(module_file: str, name: str, **values: Any) -> Merge:
    """A merge that is the file `NAME.sql` beside `module_file`."""
    return lambda merger: merger.batches(sql_file(module_file, name), **values)
