"""What a person is shown of a report: which rows, which columns, and what to say of the rest."""

import re
from collections import Counter
from dataclasses import dataclass
from statistics import median
from typing import Any

import pyarrow as pa

from gputrace.model.columns import Column
from gputrace.model.notes import DOUBTED_COLUMNS
from gputrace.model.rows import top_rows
from gputrace.model.units import format_time
from gputrace.reports.common_columns import CAUSES, KEYS
from gputrace.reports.spec import Report
from gputrace.results import Results

_BAR_CELLS = 30
_DERIVED = {
    "main_cause": Column("main_cause", "text", "The largest cause, and its part.", "cause"),
    "bar": Column("bar", "text", "The last percentage, drawn.", " "),
}


@dataclass(frozen=True)
class Layout:
    report: Report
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
        hidden = {c.label for c in self.report.columns} - {c.label for c in self.columns}
        sentences = re.split(r"(?<=\.) ", self.report.footer)
        derived = any(column.name in _DERIVED for column in self.columns)
        return " ".join(s for s in sentences if derived or s.partition(":")[0] not in hidden)

    @property
    def doubted(self) -> set[str]:
        return {name for names in self.doubts.values() for name in names}


def lay_out(results: Results, name: str, default_rows: int | None) -> Layout:
    report, whole = results._described[name], results._before_top[name]
    shown = top_rows(whole, results._top or default_rows or len(whole))
    rows = shown.to_pylist()
    described = KEYS | _DERIVED | {column.name: column for column in report.columns}
    own = {column.name for column in report.columns}
    added = [key for key in whole.column_names if key not in own]
    wanted = dict.fromkeys([*added, *report.shown])
    columns = [described[key] for key in wanted if _tells_something(key, whole, added)]
    for row in rows:
        row["main_cause"] = _main_cause(row) if "main_cause" in wanted else None
        row["bar"] = "█" * round((row.get("pct_of_idle_time") or 0) * _BAR_CELLS / 100)
    doubts = {
        note.code: sorted(DOUBTED_COLUMNS[note.code])
        for note in results.notes
        if note.code in DOUBTED_COLUMNS
    }
    remark = _step_summary(whole.to_pylist()) if name == "steps" and len(whole) > 1 else ""
    return Layout(report, columns, rows, _left_out(report, whole, shown), remark, doubts)


def _tells_something(key: str, table: pa.Table, added: list[str]) -> bool:
    if key in _DERIVED:
        return True
    if key not in table.column_names or table[key].null_count == len(table):
        return False
    if key == "path":
        return "level" not in table.column_names  # A tree shows it by indenting.
    if key == "gap_per_entry_ns":
        return bool(table["idle_ns"].null_count)  # It stands in for the columns that logs lack.
    if key in ("source", "process", "device"):
        if key in added[-1:] or (key == "device" and "span_ns" in table.column_names):
            return True
        return _tells_apart(key, table)
    return True


def _tells_apart(key: str, table: pa.Table) -> bool:
    """Whether some rows differ in this key, and in no key that is shown by preference."""
    preferred = {"source": ["rank"], "process": ["source", "device"], "device": []}[key]
    others = [table[name].to_pylist() for name in preferred if name in table.column_names]
    values = table[key].to_pylist()
    return len(set(zip(values, *others, strict=True))) > max(1, len(set(zip(*others, strict=True))))


def _main_cause(row: dict[str, Any]) -> str:
    cause = max(CAUSES, key=lambda column: row[column.name])
    return f"{cause.label} {row[cause.name] / max(1, sum(row[c.name] for c in CAUSES)):.0%}"


def _step_summary(steps: list[dict[str, Any]]) -> str:
    typical = format_time(median(step["region_ns"] for step in steps))
    worst = max(steps, key=lambda step: step["region_ns"])
    outliers = Counter(step["outlier"] for step in steps)
    return (
        f"Of {len(steps):,} steps the median takes {typical}; the worst, index {worst['index']}, "
        f"{format_time(worst['region_ns'])}. Outliers: {outliers['warm-up']} warm-up, "
        f"{outliers['slow']} slow."
    )


def _left_out(report: Report, whole: pa.Table, shown: pa.Table) -> str:
    if not (count := len(whole) - len(shown)):
        return ""
    text = f"{count:,} more row{'s' * (count != 1)} not shown"
    additive = (c for c in report.columns if c.name.endswith("_time") and c.unit == "percent")
    if column := next(additive, None):
        rest = sum(share or 0 for share in whole[column.name][len(shown) :].to_pylist())
        text += f", with {rest:.1f}% of {column.name.removeprefix('pct_of_').replace('_', ' ')}"
    return f"{text}; see --top."
