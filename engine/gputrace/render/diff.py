"""A comparison, for a terminal, a pull request or a program."""

from dataclasses import dataclass, replace
from typing import Any

from gputrace.comparison import Comparison
from gputrace.model.columns import Column
from gputrace.model.notes import DOUBTED_COLUMNS
from gputrace.model.units import format_time
from gputrace.render.cells import format_cell, is_text
from gputrace.render.data import json_document
from gputrace.render.grid import DOUBT, grid
from gputrace.render.markdown import escape, markdown_notes, markdown_table
from gputrace.render.shorten import cut, shorten
from gputrace.render.text import Line, printable, wrapped

PART_LABELS = {
    "span_ns": "span",
    "compute_ns": "compute",
    "exposed_comm_ns": "exposed communication",
    "exposed_memory_ns": "exposed memory",
    "idle_host_ns": "idle: host",
    "idle_launch_ns": "idle: launch",
    "idle_queued_ns": "idle: queued",
    "idle_unknown_ns": "idle: unknown",
}

_ROWS = 10
_MARKDOWN_NAME = 70


@dataclass(frozen=True)
class _Shown:
    """A report whose numbers are text already."""

    columns: list[Column]
    rows: list[dict[str, str]]
    footer: str


def comparison_document(comparison: Comparison) -> dict[str, Any]:
    document = json_document(comparison.sources, comparison.reports, comparison.notes)
    return document | {"per_step": comparison.per_step, "failed": comparison.failed}


def format_change(column: Column, row: dict[str, Any]) -> str:
    """Like `format_cell`, with a sign on every change, and times among other numbers as times."""
    value = row[column.name]
    if column.unit == "number" and row.get("unit") == "ns":
        column = replace(column, unit="ns")
    signed = "change" in column.name or "effect" in column.name
    return "+" * bool(signed and value and value > 0) + format_cell(column, value)


def headline(comparison: Comparison) -> str:
    each = " per step" * comparison.per_step
    if rows := comparison.reports["span"].to_pylist():
        span, *parts = rows
        text = _sentence(f"The span{each}", span["before_ns"], span["after_ns"])
        most = max(parts, key=lambda part: abs(part["change_ns"]))
        if change := most["change_ns"]:
            moved = f"{'+' * (change > 0)}{format_time(change)}"
            text += f" The part that moved most is {PART_LABELS[most['name']]} ({moved})."
        return text
    work = comparison._work
    if not work["before_ns"] or work["after_ns"] is None:
        return "There is no span or kernel time to compare."
    return _sentence(
        f"The summed {work['name']}", float(work["before_ns"]), float(work["after_ns"])
    )


def _sentence(what: str, before: float, after: float) -> str:
    if before == after:
        return f"{what} is unchanged at {format_time(before)}."
    change = abs(after - before)
    return (
        f"{what} {'grew' if after > before else 'shrank'} by {format_time(change)} "
        f"({change / before:.1%}), from {format_time(before)} to {format_time(after)}."
    )


def verdict(comparison: Comparison) -> str:
    if "gates" not in comparison.reports:
        return ""
    rows = comparison.reports["gates"].to_pylist()
    checks = f"{len(rows):,} check{'s' * (len(rows) != 1)}"
    if not (failed := [row["gate"] for row in rows if row["failed"]]):
        return f"Passed {checks}."
    gates = cut(printable(", ".join(dict.fromkeys(failed))), _MARKDOWN_NAME)
    return f"Failed {len(failed):,} of {checks}: {gates}."


def side_labels(comparison: Comparison, width: int) -> dict[str, str]:
    sides = {
        side: [source for source in comparison.sources if source["side"] == side]
        for side in ("before", "after")
    }
    paths = shorten([sources[0]["path"] for sources in sides.values()], width)
    return {
        side: f"{paths[first['path']]} ({first['format']})"
        + f" and {len(others):,} more" * bool(others)
        for side, (first, *others) in sides.items()
    }


def comparison_lines(comparison: Comparison, width: int) -> list[Line]:
    lines: list[Line] = [
        [(f"{side + ':':8}", "dim"), (label, "")]
        for side, label in side_labels(comparison, width - 40).items()
    ]
    lines += [[], *wrapped(headline(comparison), width, style="bold")]
    for name, table in comparison.reports.items():
        if not len(table):
            continue
        shown = _shown(comparison, name, None if comparison._top else _ROWS)
        lines += [[], [(_title(comparison, name), "bold underline")]]
        lines += grid(shown.columns, shown.rows, width)
        lines += wrapped(shown.footer, width, style="dim")
    style = "bold red" if comparison.failed else "bold green"
    return lines + wrapped(verdict(comparison), width, style=style)


def comparison_markdown(comparison: Comparison) -> str:
    """Every row, with all but the first few folded away."""
    sides = side_labels(comparison, _MARKDOWN_NAME).items()
    blocks = [
        f"**{escape(f'{verdict(comparison)} {headline(comparison)}'.strip())}**\n",
        "".join(f"- {side}: {escape(label)}\n" for side, label in sides),
    ]
    for name in sorted(comparison.reports, key=lambda name: name not in ("span", "gates")):
        shown = _shown(comparison, name, None)
        if not shown.rows:
            continue
        for key in (column.name for column in shown.columns if column.unit == "name"):
            short = shorten((row[key] for row in shown.rows), _MARKDOWN_NAME)
            for row in shown.rows:
                row[key] = short[row[key]]
        columns = [replace(column, name=column.label) for column in shown.columns]
        rows = [{c.label: row[c.name] for c in shown.columns} for row in shown.rows]
        blocks += [f"## {_title(comparison, name)}\n", markdown_table(columns, rows[:_ROWS])]
        if rest := rows[_ROWS:]:
            blocks.append(f"<details><summary>{len(rest):,} more</summary>\n")
            blocks += [markdown_table(columns, rest), "</details>\n"]
        blocks += [f"{escape(shown.footer)}\n"] * bool(shown.footer)
    return "\n".join([*blocks, *markdown_notes(comparison.notes)])


def _title(comparison: Comparison, name: str) -> str:
    return name.capitalize() + ", per step" * (comparison.per_step and name != "metrics")


def _shown(comparison: Comparison, name: str, most: int | None) -> _Shown:
    report, table = comparison._described[name], comparison.reports[name]
    table = table[: most if report.matched else None]
    described = {column.name: column for column in report.columns}
    columns = [described[key] for key in report.shown if table[key].null_count < len(table)]
    rows = [{c.name: format_change(c, row) for c in columns} for row in table.to_pylist()]
    left_out = len(comparison._before_top[name]) - len(rows)
    remarks = [f"{left_out:,} more not shown; see --top."] * bool(left_out) + [report.footer]
    if name == "span":
        doubted = {c for note in comparison.notes for c in DOUBTED_COLUMNS.get(note.code, ())}
        remarks += [f"{DOUBT} See the notes."] * bool(doubted & PART_LABELS.keys())
        for row in rows:
            row["name"] = PART_LABELS[row["name"]] + DOUBT * (row["name"] in doubted)
    as_text = [
        replace(
            c,
            heading=c.label,
            unit="id" if not is_text(c) else "text" if c.unit == "flag" else c.unit,
        )
        for c in columns
    ]
    return _Shown(as_text, rows, " ".join(remarks).strip())
