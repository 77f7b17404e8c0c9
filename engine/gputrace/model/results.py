"""What a run gives, as renderers take it."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from gputrace.model.columns import Column, Unit
from gputrace.model.description import Description, Drawing
from gputrace.model.notes import Note
from gputrace.model.options import ReportOptions

_ROWS_OF_A_CHUNK = 1 << 15
"""The strings of one may take only 2 GB."""


@dataclass(frozen=True)
class Section:
    """One report of a result."""

    description: Description
    rows: pa.Table
    """Those that `match` and `top` picked. The `recurring` columns are dictionaries."""
    before_top: pa.Table
    """Those that `match` picked. Of a huge report under `top`, only the first."""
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

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def plain_rows(self) -> pa.Table:
        """As users get them."""
        recurring = self.description.recurring
        if not recurring:
            return self.rows
        schema = pa.schema(
            each.with_type(pa.string()) if each.name in recurring else each
            for each in self.rows.schema
        )
        batches = self.rows.to_batches(_ROWS_OF_A_CHUNK)
        return pa.Table.from_batches([batch.cast(schema) for batch in batches], schema)

    @property
    def row_count(self) -> int:
        """Before `top`."""
        return len(self.before_top) + self.dropped_rows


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


def section_of_query(rows: pa.Table, top: int | None) -> Section:
    """For a table that nobody described."""
    columns = tuple(Column(each.name, _unit_of(each.type), "", each.name) for each in rows.schema)
    description = Description("sql", "", columns, shown=(), footer="", drawing="exact")
    return Section(description, rows[:top], rows, top)


def _unit_of(kind: pa.DataType) -> Unit:
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return "id" if is_number else "name"
