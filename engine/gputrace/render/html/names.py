"""Names from a trace, as labels that are short, differ from each other, and stay text."""

import html
import os
import re
import textwrap
from collections.abc import Iterable, Sequence

from gputrace.model.groupings import KEY_COLUMNS
from gputrace.model.shared_start import shared_start
from gputrace.render.cells import device_label
from gputrace.render.html.chart import Row
from gputrace.render.shorten import ELLIPSIS, cut, shorten
from gputrace.render.text import printable

_LABEL_LETTERS = 44
_PATH_LETTERS = 24
_HOVER_LINE_LETTERS = 44
_FULL_NAME_LETTERS = 320
_MOST_LETTERS_READ = 8 * _FULL_NAME_LETTERS
_LAST_WORD = re.compile(r"[A-Za-z]*[^A-Za-z]*$")


def short_names(names: Sequence[str]) -> list[str]:
    short = shorten([name[:_MOST_LETTERS_READ] for name in names], _LABEL_LETTERS)
    return [short[name[:_MOST_LETTERS_READ]] for name in names]


def full_name(name: str) -> str:
    return cut(printable(name[: _FULL_NAME_LETTERS + 1]), _FULL_NAME_LETTERS)


def short_paths(paths: Iterable[str]) -> dict[str, str]:
    """Without the folder that they share; if still long, from the last word before they differ."""
    distinct = list(dict.fromkeys(paths))
    shared = shared_start(distinct)
    start = shared.rfind(os.sep) + 1
    mark = ""
    if len(distinct) > 1 and max(map(len, distinct)) - start > _PATH_LETTERS:
        word = _LAST_WORD.search(shared, max(start, len(shared) - _PATH_LETTERS // 2))
        if word and word.start() > start:
            start, mark = word.start(), ELLIPSIS
    whole = {path: printable(mark + path[start:]) for path in distinct}
    short = {path: cut(text, _PATH_LETTERS) for path, text in whole.items()}
    return short if len(set(short.values())) == len(short) else whole


def row_names(rows: Sequence[Row]) -> list[str]:
    """Each row's name, after those of its keys that tell rows apart."""
    keys = [key for key in KEY_COLUMNS if len({row.get(key) for row in rows}) > 1]
    files = short_paths(row["source"] for row in rows if "source" in keys)
    if len({(row.get("source"), row.get("process")) for row in rows}) == len(files):
        keys = [key for key in keys if key != "process"]

    def named(row: Row) -> str:
        parts = [
            files[row[key]] if key == "source" else f"{key} {row[key]}"
            for key in keys
            if key not in ("device", "path")
        ]
        if "device" in row:
            parts.append("host" if row.get("on_host") else device_label(row))
        if "name" in row:
            parts.append(row["name"])
        return ", ".join(parts)

    return list(map(named, rows))


def for_plotly(text: str) -> str:
    """Plotly reads tags, links among them, in its labels. It shows entities as their letters."""
    return html.escape(text, quote=False)


def plotly_hover(name: str) -> str:
    return "<br>".join(map(for_plotly, textwrap.wrap(full_name(name), _HOVER_LINE_LETTERS)))
