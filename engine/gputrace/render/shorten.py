"""Shortens long C++ names so that names that differ still do."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable

from gputrace.render.text import printable, width_of

ELLIPSIS = "…"

_SCOPES = re.compile(r"(\(anonymous namespace\)|<?unnamed>|\b\w+)::")
_CASTS = re.compile(r"\((?:unsigned )?(?:int|long|bool|short|char)\)(?=-?\d)")
_WORD_END = re.compile(r"[A-Za-z0-9]{0,10}$")


def shorten(names: Iterable[str], width: int) -> dict[str, str]:
    shown = {name: printable(name) for name in names}
    simple = {
        name: text if width_of(text) <= width else _simplify(text) for name, text in shown.items()
    }
    short = {name: cut(text, width) for name, text in simple.items()}
    # Names that now look alike show where they part: in what is left, else in their whole text.
    for texts in (simple, simple, simple, shown, shown):
        for group in _lookalikes(short):
            parting = len(os.path.commonprefix([texts[name] for name in group]))  # noqa: RUF071
            if len({texts[name] for name in group}) > 1:
                short |= {name: _around(texts[name], parting, width) for name in group}
    while groups := _lookalikes(short):
        numbers = {name: number for number, name in enumerate(short, 1)}
        for name in (name for group in groups for name in group):
            short[name] = f"{cut(short[name], width - len(f' #{numbers[name]}'))} #{numbers[name]}"
    return short


def cut(text: str, width: int) -> str:
    if width_of(text) <= width:
        return text
    text = text[: max(0, width - 1)]
    while text and width_of(text) >= width:
        text = text[:-1]
    return text + ELLIPSIS


def _simplify(name: str) -> str:
    if os.sep in name and "(" not in name:  # Of a path, the end says the most.
        return name.rpartition(os.sep)[2] or name
    if (
        not name.startswith("void ")
        and "<" not in name
        and not ("::" in name and name.endswith(")"))
    ):
        return name
    return _CASTS.sub("", _SCOPES.sub("", name.removeprefix("void ")))


def _around(text: str, position: int, width: int) -> str:
    head = width * 2 // 5
    word = _WORD_END.search(text[max(0, position - width // 4) : position])
    start = min(position - len(word[0] if word else ""), len(text) - (width - head))
    if start <= head:
        return cut(text, width)
    return cut(cut(text, head) + text[start:], width)


def _lookalikes(short: dict[str, str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name, text in short.items():
        groups[text].append(name)
    return [group for group in groups.values() if len(group) > 1]
