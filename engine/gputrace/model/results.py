"""What a run gives, as renderers take it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import pyarrow as pa

from gputrace.model.columns import Column, Unit
from gputrace.model.description import Description, Drawing
from gputrace.model.notes import Note
from gputrace.model.options import ReportOptions

ROWS_OF_A_CHUNK = 1 << 15
"""The strings of one may take only 2 GB."""


@dataclass(frozen=True)
class Section:
    """One report of a result."""

    description: Description
    rows: pa.Table
    """Those that `match` and `top` picked. The `recurring` columns are dictionaries."""
    before_top: pa.Table
    """Those that `match` picked. Of a huge report, maybe only the first."""
    top: int | None = None
    dropped_rows: int = 0
    """How many `before_top` lacks."""
    dropped_share: float = 0
    """Their sum of the description's `additive_share`."""
    is_filtered: bool = False
    """Whether `match` applied to it."""
    notes: tuple[Note, ...] = ()
    """Those that this report gave."""
    missing_because: str = ""
    """Why it has no rows, if it could not be made."""
    has_unmade_rows: bool = False
    """Whether it stands in for a report that is only named."""
    later_rows: Iterable[pa.Table] = ()
    """Of a huge report for a data format: those that follow `rows`. They may wait on disk."""

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def plain_schema(self) -> pa.Schema:
        recurring = self.description.recurring
        return pa.schema(
            each.with_type(pa.string()) if each.name in recurring else each
            for each in self.rows.schema
        )

    @property
    def plain_rows(self) -> pa.Table:
        """As users get them."""
        if not self.description.recurring:
            return self.rows
        return pa.concat_tables(list(self.plain_batches()) or [self.plain_schema.empty_table()])

    def plain_batches(self) -> Iterator[pa.Table]:
        schema = self.plain_schema
        return (rows.cast(schema) for rows in self.batches(ROWS_OF_A_CHUNK))

    @property
    def row_count(self) -> int:
        """Before `top`."""
        return len(self.before_top) + self.dropped_rows

    def batches(self, size: int) -> Iterator[pa.Table]:
        """The `rows` and the `later_rows`. Only the last batch is shorter, and none is empty."""
        rest = self.rows[:0]
        for rows in chain([self.rows], self.later_rows):
            rest = pa.concat_tables([rest, rows]) if len(rest) else rows
            while len(rest) >= size:
                yield rest[:size]
                rest = rest[size:]
        if len(rest):
            yield rest


@dataclass(frozen=True)
class Result:
    sources: list[dict[str, str]]
    """The `path` and `format` of each."""
    reports: dict[str, pa.Table]
    notes: list[Note]
    sections: list[Section] = field(default_factory=list, repr=False, compare=False)
    """The reports again, with what renderers need. This is no part of the public library."""
    by_default: bool = field(default=False, repr=False, kw_only=True)
    """Whether nobody named the reports. This is no part of the public library."""
    options: ReportOptions = field(default_factory=ReportOptions, repr=False, kw_only=True)
    """Those of the run. This is no part of the public library."""

    def drawn_as(self, drawing: Drawing) -> list[Section]:
        return [section for section in self.sections if section.description.drawing == drawing]

    def rows_drawn_as(self, drawing: Drawing, most: int | None = None) -> list[dict[str, Any]]:
        """The rows before `top` of the first such report; none if there is none."""
        sections = self.drawn_as(drawing)
        return list(sections[0].before_top[:most].to_pylist()) if sections else []


@dataclass(frozen=True, kw_only=True)
class ComparisonResult(Result):
    """Each of its `sources` also has a `side`: "before" or "after"."""

    per_step: bool
    """Whether times and counts are those of one step."""
    failed: bool
    """Whether a gate of `fail_on` tripped. The report `gates` says which."""
    per_repeat: dict[str, Any] | None
    """With the note `different_steps`: the `repeat`, the `name` of the whole that is measured, and
    its `before_ns`, `after_ns` and `change_pct_of_before` for one repeat."""
    work: dict[str, Any] = field(repr=False)
    """What stands in for a span where there is none. This is no part of the public library."""


@dataclass(frozen=True, kw_only=True)
class Page(Result):
    """A result that has been drawn, and no longer needs its reports."""

    html: str = field(repr=False)


def tables_of(sections: list[Section]) -> dict[str, pa.Table]:
    return {section.name: section.plain_rows for section in sections}


def names_summed_up(sections: list[Section]) -> set[str]:
    """Of the reports whose gist these give."""
    names: set[str] = set()
    for section in sections:
        if sums_up := section.description.sums_up:
            names.update(sums_up(section.before_top))
    return names


def description_of_query(schema: pa.Schema) -> Description:
    """For a table that nobody described."""
    columns = tuple(Column(each.name, _unit_of(each.type), "", each.name) for each in schema)
    return Description("sql", "", columns, shown=(), footer="", drawing="exact")


def _unit_of(kind: pa.DataType) -> Unit:
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return "id" if is_number else "name"
