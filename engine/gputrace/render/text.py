"""Lines of styled text. Nothing in them is ever read as markup."""

import os
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator

Span = tuple[str, str]
"""Text, and its style in words: any of `_EFFECTS`, and a colour."""
Line = list[Span]

_EFFECTS = ("bold", "dim", "underline")
_PLAIN_TERMINALS = ("dumb", "unknown")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out what a terminal would act on, such as escape sequences."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (letter for letter in text if not unicodedata.combining(letter))
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in visible)


def wrapped(
    text: str,
    width: int,
    first: str = "",
    style: str = "",
    indent: str | None = None,
    *,
    whole_words: bool = False,
) -> list[Line]:
    """Paragraphs broken into lines. `first` leads the first, and `indent` the others.

    With `whole_words`, a word that is too long, such as a list to paste, runs over the width.
    """
    indent = " " * len(first) if indent is None else indent
    lines: list[str] = []
    for paragraph in map(printable, text.split("\n")):
        lines += textwrap.wrap(
            paragraph,
            max(width // 2, width - max(0, width_of(paragraph) - len(paragraph))),
            initial_indent=indent if lines else first,
            subsequent_indent=indent,
            break_on_hyphens=False,
            break_long_words=not whole_words,
        )
    return [[(line, style)] for line in lines]


def packed(items: list[Line], width: int) -> Iterator[Line]:
    """As many whole items on each line as fit."""
    line: Line = []
    for item in items:
        if line and sum(len(text) for text, _ in line + item) > width:
            yield line
            line = []
        line += item
    if line:
        yield line


def styled(lines: Iterable[Line], colour: bool) -> str:
    if not colour or os.environ.get("TERM") in _PLAIN_TERMINALS:
        return "".join("".join(text for text, _ in line).rstrip() + "\n" for line in lines)
    return "".join("".join(_in_style(*span) for span in line) + "\n" for line in lines)


def _in_style(text: str, style: str) -> str:
    """Importing Rich would add a tenth to a report that is asked for again."""
    import typer

    if not text or not style:
        return text
    words = style.split()
    colours = [word for word in words if word not in _EFFECTS]
    colour = colours[0] if colours and not os.environ.get("NO_COLOR") else None
    effects = {word: True for word in words if word in _EFFECTS}
    return typer.style(text, fg=colour, **effects)


def sentences(*texts: str) -> str:
    """Those that are not empty, in a row."""
    return " ".join(filter(None, texts))


def and_more(count: int) -> str:
    return f"and {count:,} more" if count else ""
