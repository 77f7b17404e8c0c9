"""A comparison, for a terminal or a pull request."""

from dataclasses import replace
from typing import Any

from gputrace.model.columns import Column
from gputrace.model.notes import doubted_columns
from gputrace.model.record import record
from gputrace.model.results import ComparisonResult, Section
from gputrace.model.units import counted, format_time
from gputrace.render.cells import format_in_row, is_text, signed
from gputrace.render.grid import DOUBT, grid, marked
from gputrace.render.markdown_text import escape, markdown_notes, markdown_table
from gputrace.render.shorten import cut, shorten
from gputrace.render.text import Line, and_more, printable, sentences, wrapped

SPAN_PARTS = {
    "compute_ns": "compute",
    "exposed_comm_ns": "exposed communication",
    "exposed_memory_ns": "exposed memory",
    "idle_host_ns": "idle: host",
    "idle_launch_ns": "idle: launch",
    "idle_queued_ns": "idle: queued",
    "idle_unknown_ns": "idle: unknown",
}
PART_LABELS = {"span_ns": "span"} | SPAN_PARTS

_ROWS = 10
_MARKDOWN_NAME = 70


@record
class _Shown:
    """A report whose numbers are text already."""

    columns: list[Column]
    rows: list[dict[str, str]]
    footer: str


def format_change(column: Column, row: dict[str, Any]) -> str:
    """Like `format_in_row`, with a sign on every change."""
    value = row[column.name]
    text = format_in_row(column, row)
    return signed(text, value) if "change" in column.name or "effect" in column.name else text


def headline(comparison: ComparisonResult) -> str:
    if not (repeat := comparison.per_repeat):
        return _about_whole(comparison)
    name = cut(printable(repeat["repeat"]), _MARKDOWN_NAME)
    what = f"The amounts of work differ: per repeat of {name}, the {repeat['name']}"
    per_repeat = _sentence(what, repeat["before_ns"], repeat["after_ns"])
    return f"{per_repeat} In all, {_about_whole(comparison).replace('The', 'the', 1)}"


def _about_whole(comparison: ComparisonResult) -> str:
    each = " per step" if comparison.per_step else ""
    if rows := comparison.rows_drawn_as("span_change"):
        span, *parts = rows
        text = _sentence(f"The span{each}", span["before_ns"], span["after_ns"])
        most = max(parts, key=lambda part: abs(part["change_ns"]))
        if change := most["change_ns"]:
            moved = signed(format_time(change), change)
            text += f" The part that moved most is {PART_LABELS[most['name']]} ({moved})."
        return text
    work = comparison.work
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


def verdict(comparison: ComparisonResult) -> str:
    rows = comparison.rows_drawn_as("checks")
    if not rows:
        return ""
    checks = counted(len(rows), "check")
    if not (failed := [row["gate"] for row in rows if row["failed"]]):
        return f"Passed {checks}."
    gates = cut(printable(", ".join(dict.fromkeys(failed))), _MARKDOWN_NAME)
    return f"Failed {len(failed):,} of {checks}: {gates}."


def side_labels(comparison: ComparisonResult, width: int) -> dict[str, str]:
    sides = {
        side: [source for source in comparison.sources if source["side"] == side]
        for side in ("before", "after")
    }
    paths = shorten([sources[0]["path"] for sources in sides.values()], width)
    return {
        side: sentences(f"{paths[first['path']]} ({first['format']})", and_more(len(others)))
        for side, (first, *others) in sides.items()
    }


def comparison_lines(comparison: ComparisonResult, width: int) -> list[Line]:
    lines: list[Line] = [
        [(f"{side + ':':8}", "dim"), (label, "")]
        for side, label in side_labels(comparison, width - 40).items()
    ]
    lines += [[], *wrapped(headline(comparison), width, style="bold")]
    for section in comparison.sections:
        if not len(section.rows):
            continue
        shown = _shown(comparison, section, section.top or _ROWS)
        lines += [[], [(section.description.title, "bold underline")]]
        lines += grid(shown.columns, shown.rows, width)
        lines += wrapped(shown.footer, width, style="dim")
    style = "bold red" if comparison.failed else "bold green"
    return lines + wrapped(verdict(comparison), width, style=style)


def comparison_markdown(comparison: ComparisonResult) -> str:
    """Every row, with all but the first few folded away."""
    sides = side_labels(comparison, _MARKDOWN_NAME).items()
    summary = sentences(verdict(comparison), headline(comparison))
    blocks = [
        f"**{escape(summary)}**\n",
        "".join(f"- {side}: {escape(label)}\n" for side, label in sides),
    ]
    # The short reports, which are always whole, come first.
    for section in sorted(comparison.sections, key=lambda each: bool(each.description.matched)):
        shown = _shown(comparison, section, None)
        if not shown.rows:
            continue
        for key in (column.name for column in shown.columns if column.unit == "name"):
            short = shorten((row[key] for row in shown.rows), _MARKDOWN_NAME)
            for row in shown.rows:
                row[key] = short[row[key]]
        columns = [replace(column, name=column.label) for column in shown.columns]
        rows = [{each.label: row[each.name] for each in shown.columns} for row in shown.rows]
        blocks += [f"## {section.description.title}\n", markdown_table(columns, rows[:_ROWS])]
        if rest := rows[_ROWS:]:
            blocks.append(f"<details><summary>{len(rest):,} more</summary>\n")
            blocks += [markdown_table(columns, rest), "</details>\n"]
        if shown.footer:
            blocks.append(f"{escape(shown.footer)}\n")
    return "\n".join([*blocks, *markdown_notes(comparison.notes)])


def _shown(comparison: ComparisonResult, section: Section, most: int | None) -> _Shown:
    description = section.description
    table = section.rows[:most] if description.matched else section.rows
    described = {column.name: column for column in description.columns}
    columns = [described[key] for key in description.shown if table[key].null_count < len(table)]
    rows = [{each.name: format_change(each, row) for each in columns} for row in table.to_pylist()]
    left_out = section.row_count - len(rows)
    remarks = [f"{left_out:,} more not shown; see --top." if left_out else "", description.footer]
    if description.drawing == "span_change":
        doubted = doubted_columns(comparison.notes)
        if doubted & PART_LABELS.keys():
            remarks.append(f"{DOUBT} See the notes.")
        for row in rows:
            row["name"] = marked(PART_LABELS[row["name"]], row["name"] in doubted)
    return _Shown(list(map(_as_text, columns)), rows, sentences(*remarks))


def _as_text(column: Column) -> Column:
    """A column that aligns the same way, and shows its values as they are."""
    if column.is_text:
        return replace(column, heading=column.label)
    return replace(column, heading=column.label, unit="text" if is_text(column) else "id")
