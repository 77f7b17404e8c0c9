"""What a person is shown of a report: which rows, which columns, and what to say of the rest."""

import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from gputrace.model.columns import CAUSES, Column
from gputrace.model.description import Description
from gputrace.model.groupings import KEY_COLUMNS
from gputrace.model.notes import DOUBTS, Note
from gputrace.model.record import record
from gputrace.model.results import Result, Section, names_summed_up
from gputrace.model.rows import is_tree, largest_first, top_rows
from gputrace.model.units import counted
from gputrace.render.awaited import waited_for

_BAR_CELLS = 30
_COMPARED_ROWS = 4096
_ROWS_WORTH_GROUPING = 20_000
"""Fewer are not worth importing Arrow's grouping for."""
_DERIVED = {
    "main_cause": Column("main_cause", "text", "The largest cause, and its part.", "cause"),
    "host_part": Column("host_part", "text", "The part of the gap that `host` took.", "part"),
    "waited_for": Column("waited_for", "prose", "What queued time waited for, in words."),
    "bar": Column("bar", "text", "The last percentage, drawn.", " "),
}


@record
class Layout:
    description: Description
    columns: list[Column]
    rows: list[dict[str, Any]]
    left_out: str
    remark: str
    """What the rows shown may not reveal."""
    doubts: dict[str, list[str]]
    """By note code, the columns that it casts doubt on."""

    @property
    def footer(self) -> str:
        """Without the sentences, `label: meaning`, about columns that are not shown."""
        if any(column.name in _DERIVED for column in self.columns):
            return self.description.footer
        hidden = {column.label for column in self.description.columns}
        hidden -= {column.label for column in self.columns}
        sentences = re.split(r"(?<=\.) ", self.description.footer)
        return " ".join(each for each in sentences if each.partition(":")[0] not in hidden)

    @property
    def doubted(self) -> set[str]:
        return {name for names in self.doubts.values() for name in names}


def shown_sections(result: Result) -> list[Section]:
    """A report that nobody asked for needs rows, unless having none is an answer.

    That is so of findings, and of a report that `match` searched.
    """
    if not result.by_default:
        return result.sections
    informative = [
        section
        for section in result.sections
        if section.row_count >= section.description.fewest_rows
        or section.description.drawing == "sentences"
        or section.is_filtered
        or section.has_unmade_rows
    ]
    return informative or result.sections


def summed_up(result: Result) -> list[Section]:
    """Those that nobody asked for, and whose gist another report gives."""
    if not result.by_default or any(section.is_filtered for section in result.sections):
        return []
    names = names_summed_up(result.sections)
    return [section for section in shown_sections(result) if section.name in names]


def lay_out(section: Section, notes: Sequence[Note], default_rows: int | None) -> Layout:
    description = section.description
    whole = section.before_top
    if description.ranked_by and not is_tree(whole):
        whole = largest_first(whole, description.ranked_by)
    most_rows = None if description.is_whole else section.top or default_rows
    remark = description.remark(whole)
    whole = description.abridge(whole)
    shown = top_rows(whole, most_rows or len(whole))
    rows = shown.to_pylist()
    own = {column.name: column for column in description.columns}
    described = KEY_COLUMNS | _DERIVED | own
    added = [key for key in whole.column_names if key not in own]
    wanted = dict.fromkeys([*added, *(_or_mean(key, whole) for key in description.shown)])
    for row in rows:
        row["main_cause"] = main_cause(row) if "main_cause" in wanted else None
        row["host_part"] = _host_part(row) if "host_part" in wanted else None
        row["waited_for"] = waited_for(row) if "waited_for" in wanted else None
        row["bar"] = "█" * round((row.get("pct_of_idle_time") or 0) * _BAR_CELLS / 100)
    if not any(row["waited_for"] for row in rows):
        wanted.pop("waited_for", None)
    columns = [described[key] for key in wanted if _tells_something(key, whole, added)]
    doubts = {note.code: sorted(DOUBTS[note.code].columns) for note in notes if note.code in DOUBTS}
    left_out = _left_out(section, len(whole) + section.dropped_rows, len(shown))
    return Layout(description, columns, rows, left_out, remark, doubts)


def _or_mean(key: str, table: pa.Table) -> str:
    """The mean stands in for a median that a summary does not give."""
    if key == "median_ns" and "avg_ns" in table.column_names and table[key].null_count:
        return "avg_ns"
    return key


def _tells_something(key: str, table: pa.Table, added: list[str]) -> bool:
    if key == "host_part":
        return _tells_something("host", table, added)
    if key in _DERIVED:
        return True
    if key not in table.column_names or table[key].null_count == len(table):
        return False
    if key == "path":
        return not is_tree(table)  # A tree shows it by indenting.
    if key == "elapsed_gap_per_entry_ns":
        return bool(table["idle_ns"].null_count)  # It stands in for the columns that logs lack.
    if key == "combined_by":
        return any(launches > 1 for launches in table["launches"].unique().to_pylist())
    if key in ("source", "process", "device"):
        is_about_devices = bool({"span_ns", "on_host"}.intersection(table.column_names))
        if key in added[-1:] or (key == "device" and is_about_devices):
            return True
        return _tells_apart(key, table)
    return True


def _tells_apart(key: str, table: pa.Table) -> bool:
    """Whether some rows differ in this key, and in no key that is shown by preference."""
    if table[key][1:].equals(table[key][:-1]):
        return False
    preferred = {"source": ["rank"], "process": ["source", "device"], "device": []}[key]
    names = [key, *(name for name in preferred if name in table.column_names)]
    keys = table.select(names)
    if len(keys) > _ROWS_WORTH_GROUPING:
        keys = keys.group_by(names).aggregate([])
    with_key: set[tuple[Any, ...]] = set()
    without_key: set[tuple[Any, ...]] = set()
    for batch in keys.to_batches(_COMPARED_ROWS):  # The first mostly settles it.
        rows = set(zip(*batch.to_pydict().values(), strict=True))
        with_key |= rows
        without_key |= {row[1:] for row in rows}
        if len(with_key) > len(without_key):
            return True
    return False


def main_cause(row: dict[str, Any]) -> str:
    idle = sum(row[column.name] for column in CAUSES)
    if 2 * row.get("profiler_ns", 0) > idle:
        return f"profiler {row['profiler_ns'] / idle:.0%}"
    cause = max(CAUSES, key=lambda column: row[column.name])
    return f"{cause.label} {row[cause.name] / max(1, idle):.0%}"


def _host_part(row: dict[str, Any]) -> str | None:
    if row["host"] is None:
        return None
    mark = "~" if row["evidence"] == "sample" else ""
    return f"{mark}{row['host_part_ns'] / row['duration_ns']:.0%}"


def _left_out(section: Section, row_count: int, shown: int) -> str:
    if shown == row_count:
        return ""
    text = f"{counted(row_count - shown, 'more row')} not shown"
    if column := section.description.additive_share:
        shares = section.before_top[column.name][shown:].to_pylist()
        known = [share for share in shares if share is not None]
        if known or section.dropped_share:
            whole = column.name.removeprefix("pct_of_").replace("_", " ")
            text += f", with {section.dropped_share + sum(known):.1f}% of {whole}"
    return f"{text}; see --top."
