"""Markdown, as for a pull request."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from gputrace.model.columns import Column
from gputrace.model.notes import Note
from gputrace.render.cells import format_cell, is_text
from gputrace.render.layout import lay_out
from gputrace.render.text import printable
from gputrace.reports.common_columns import CAUSES, KEYS
from gputrace.results import Results

# An underscore inside a word is no markup, so names such as `total_ns` stay as they are.
_MARKUP = re.compile(r"[\\`*\[\]|~$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_DEVICE_PARTS = ("compute_ns", "exposed_comm_ns", "exposed_memory_ns", *(c.name for c in CAUSES))


def escape(text: str) -> str:
    lines = (_MARKUP.sub(r"\\\g<0>", printable(line)) for line in text.split("\n"))
    return "<br>".join(line.translate(_ENTITIES) for line in lines)


def markdown_table(
    columns: Sequence[Column], rows: Sequence[dict[str, Any]], doubted: Collection[str] = ()
) -> str:
    lines = [
        [escape(column.name + "*" * (column.name in doubted)) for column in columns],
        ["---" if is_text(column) else "---:" for column in columns],
        *([escape(format_cell(column, row[column.name])) for column in columns] for row in rows),
    ]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def markdown_notes(notes: Sequence[Note]) -> list[str]:
    items = (f"- `{note.code}` ({note.count:,}): {escape(note.message)}\n" for note in notes)
    return ["## notes\n", "".join(items)] if notes else []


def as_markdown(results: Results, default_rows: int | None = None) -> str:
    blocks = []
    for name, table in results.reports.items():
        layout = lay_out(results, name, default_rows)
        columns = [column for column in layout.columns if column.name != "bar"]
        if name == "devices":  # In a terminal these are the bar.
            columns += [column for column in layout.report.columns if column.name in _DEVICE_PARTS]
        if "level" in table.column_names:
            columns = [KEYS["path"] if column.name == "name" else column for column in columns]
        blocks.append(f"## {name}\n")
        if not layout.rows:
            blocks.append("None.\n")
            continue
        blocks.append(markdown_table(columns, layout.rows, layout.doubted))
        doubt = "* See the notes." * any(column.name in layout.doubted for column in columns)
        if remarks := " ".join(
            filter(None, (layout.left_out, layout.remark, layout.footer, doubt))
        ):
            blocks.append(f"{escape(remarks)}\n")
    return "\n".join([*blocks, *markdown_notes(results.notes)])
