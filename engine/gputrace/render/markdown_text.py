"""Text and tables in Markdown. Nothing in a name is read as markup."""

import html
import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from gputrace.model.columns import Column
from gputrace.model.notes import Note
from gputrace.render.cells import format_in_row, is_text
from gputrace.render.grid import marked
from gputrace.render.text import printable

# An underscore inside a word is no markup, so names such as `total_ns` stay as they are.
# Each choice starts with its letter, since looking behind at every place is slow.
_MARKUP = re.compile(r"[\\`*\[\]|~$#!@]|_(?<![^\W_]_)|_(?![^\W_])|:(?=//)|\.(?<=www\.)")


@lru_cache(1 << 14)
def escape(text: str) -> str:
    """Long names recur in many rows."""
    return "<br>".join(map(_escape_line, text.split("\n")))


def _escape_line(line: str) -> str:
    without_markup = _MARKUP.sub(lambda found: "\\" + found[0], printable(line))
    return html.escape(without_markup, quote=False)


def markdown_table(
    columns: Sequence[Column], rows: Sequence[dict[str, Any]], doubted: Collection[str] = ()
) -> str:
    lines = [
        [escape(marked(column.name, column.name in doubted)) for column in columns],
        ["---" if is_text(column) else "---:" for column in columns],
        *([escape(format_in_row(column, row)) for column in columns] for row in rows),
    ]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def markdown_notes(notes: Sequence[Note]) -> list[str]:
    items = (f"- `{note.code}` ({note.count:,}): {escape(note.message)}\n" for note in notes)
    return ["## notes\n", "".join(items)] if notes else []
