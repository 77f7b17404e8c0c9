"""All that people are told of a report, and all that a renderer knows of it."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY
from typing import Any, Literal

import pyarrow as pa

from gputrace.model.columns import Column, schema_of
from gputrace.model.groupings import Keys
from gputrace.model.notes import Note
from gputrace.model.record import record

Drawing = Literal[
    "table",
    "exact",  # A table whose values are shown as they are.
    "whole_rows",  # A table whose columns go below their row where they do not fit.
    "sentences",
    "commands",
    "span_bars",
    "timeline",
    "rank_heatmap",
    "split_bars",
    "total_bars",
    "share_bars",
    "length_histogram",
    "gap_list",
    "close_ups",  # The ops around the moments that a timeline zooms to.
    "evidence_bars",
    "gain_bars",
    "path_bars",
    "wait_bars",
    "icicle",
    "levels",
    "stall_bars",
    "roofline",
    "peaks",  # The roofs of a roofline.
    "span_change",
    "effect_bars",
    "change_bars",
    "checks",
]
"""The form that suits a report's rows. A renderer that cannot draw it shows a table."""

_WHOLE_DRAWINGS = ("length_histogram", "levels", "span_change", "checks")


def _unabridged(rows: pa.Table) -> pa.Table:
    return rows


def _no_remark(rows: pa.Table) -> str:
    return ""


@record
class Description:
    name: str
    summary: str
    """One line: what a row is."""
    columns: tuple[Column, ...]
    _: KW_ONLY
    shown: tuple[str, ...]
    """The columns of the terminal table."""
    footer: str
    """The line under the table that says what its percentages are a share of."""
    by: tuple[str, ...] = ()
    """The groupings that it honours."""
    matched: tuple[str, ...] = ("name",)
    """The columns that `match` searches."""
    recurring: tuple[str, ...] = ()
    """Text columns whose few values may fill very many rows. They are held as dictionaries."""
    ranked_by: str = ""
    """The column by which people are shown the rows, largest first, where not in their order."""
    abridge: Callable[[pa.Table], pa.Table] = _unabridged
    """Picks the rows that people are shown. Data formats have all."""
    heading: str = ""
    """Where the name makes a poor one."""
    drawing: Drawing = "table"
    remark: Callable[[pa.Table], str] = _no_remark
    """What the top rows may not reveal."""
    when_empty: Callable[[Sequence[Note]], str] = lambda notes: "None."
    fewest_rows: int = 1
    """With fewer, people are shown it only if they ask for it."""
    default_rows: int | None = None
    """The most that a terminal shows of it, unless it was asked for."""
    sums_up: Callable[[pa.Table], tuple[str, ...]] | None = None
    """The reports that a terminal only names beside these rows, unless they were asked for."""

    @property
    def title(self) -> str:
        return self.heading or self.name.replace("_", " ").capitalize()

    @property
    def is_whole(self) -> bool:
        """Whether its rows make sense only together, so that no row limit applies."""
        return self.drawing in _WHOLE_DRAWINGS

    @property
    def speaks_for_all_rows(self) -> bool:
        """Whether what people are shown is worked out from every row, however few they see."""
        return self.abridge is not _unabridged or self.remark is not _no_remark

    @property
    def additive_share(self) -> Column | None:
        """The percentage that adds up to 100 over the rows."""
        shares = (c for c in self.columns if c.unit == "percent" and c.name.endswith("_time"))
        return next(shares, None)

    def columns_by(self, keys: Keys) -> list[Column]:
        """Its columns, after those that a grouping adds."""
        leading = {key.name: key.column for key in keys}
        own = {c.name: c for c in self.columns if not c.only_by or c.only_by in leading}
        if leading.keys() <= own.keys():
            return list(own.values())
        return list((leading | own).values())

    def table(self, rows: list[dict[str, Any]]) -> pa.Table:
        return pa.Table.from_pylist(rows, schema_of(self.columns))
