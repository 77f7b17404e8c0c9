"""The last step of a run: `match` and `top` pick a report's rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import Enum, auto
from itertools import chain

import pyarrow as pa

from gputrace.model.description import Description
from gputrace.model.formats import DATA_FORMATS, Format
from gputrace.model.options import ReportOptions
from gputrace.model.results import Section, description_of_query
from gputrace.model.rows import is_tree, matching_rows, top_rows
from gputrace.runtime.scratch import temporary_scratch
from gputrace.runtime.spill import ArrowSpill

KEPT_BYTES = 32 << 20


class _Excess(Enum):
    """What becomes of the rows beyond the first `KEPT_BYTES`."""

    HELD = auto()
    SPILLED = auto()
    DROPPED = auto()
    """They are only counted."""

    @classmethod
    def of(cls, description: Description, top: int | None, format: Format | None) -> "_Excess":
        if format in DATA_FORMATS:
            return cls.DROPPED if top else cls.SPILLED
        if description.is_whole or description.speaks_for_all_rows:
            return cls.HELD
        shows_first_rows = format == Format.TABLE and not description.ranked_by
        return cls.DROPPED if top or shows_first_rows else cls.HELD


def section_of(
    description: Description,
    batches: Iterable[pa.Table],
    options: ReportOptions,
    format: Format | None = None,
) -> Section:
    """There is at least one batch. With a `format`, the section is good for that alone."""
    top = None if description.is_whole else options.top
    matching = _matching(description, iter(batches), options.match)
    section = _gathered(description, matching, top, format)
    return replace(
        section,
        rows=top_rows(section.before_top, top) if top else section.rows,
        is_filtered=bool(options.match and description.matched),
    )


def section_of_query(
    batches: Iterator[pa.Table], top: int | None, format: Format | None
) -> Section:
    """Likewise."""
    first = next(batches)
    return _gathered(description_of_query(first.schema), chain([first], batches), top, format)


def _gathered(
    description: Description, batches: Iterator[pa.Table], top: int | None, format: Format | None
) -> Section:
    excess = _Excess.of(description, top, format)
    leading = list(batches if excess == _Excess.HELD else _leading(batches, top or 0))
    before_top = pa.concat_tables(leading).unify_dictionaries()  # Or none could be grouped.
    later_rows = None
    dropped_rows = 0
    dropped_share = 0.0
    for rows in batches:
        dropped_rows += len(rows)
        if excess == _Excess.SPILLED:
            later_rows = later_rows or _LaterRows()
            later_rows.add(rows)
        elif share := description.additive_share:
            dropped_share += sum(rows[share.name].drop_null().to_pylist())
    return Section(
        description,
        before_top[:top],
        before_top,
        top=top,
        dropped_rows=dropped_rows,
        dropped_share=dropped_share,
        later_rows=later_rows or (),
    )


def _leading(batches: Iterator[pa.Table], fewest_rows: int) -> Iterator[pa.Table]:
    row_count = 0
    byte_count = 0
    for rows in batches:
        yield rows
        row_count += len(rows)
        byte_count += rows.nbytes
        if row_count >= fewest_rows and byte_count >= KEPT_BYTES:
            return


class _LaterRows(ArrowSpill):
    """They are written out after their trace is closed, so their folder lasts as long as they."""

    def __init__(self) -> None:
        self._folder = temporary_scratch()
        super().__init__(self._folder.path)


def _matching(
    description: Description, batches: Iterator[pa.Table], pattern: str | None
) -> Iterator[pa.Table]:
    for rows in batches:
        if is_tree(rows):  # Its rows are picked with their ancestors, so it must be whole.
            rows = pa.concat_tables([rows, *batches])
        if pattern is not None and description.matched:
            rows = matching_rows(rows, description.matched, pattern)
        yield rows
