"""Words that can be looked up, and how people type or paste them."""

import re
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import Any

from gputrace.model.data_files import read_toml
from gputrace.model.record import record

_AROUND = " \"'`“”‘’,;:*?"  # noqa: RUF001
_INTRODUCTION = re.compile(r"^(section:|note:|(--by|--section|--report|-r)[ =])", re.IGNORECASE)
_LAST_BRACKETS = re.compile(r" ?[(\[][^()\[\]]*[)\]]$")
_INSIGNIFICANT = re.compile(r"[^\w%#]|_")


@record
class Word:
    kind: str
    spellings: tuple[str, ...]
    meaning: str
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further keys of its explanation."""


def read_words(path: Path) -> list[Word]:
    """The file has a table for each kind of word. A key lists spellings, parted by ` | `."""
    kinds = read_toml(path)
    return [
        Word(kind, tuple(spellings.split(" | ")), meaning)
        for kind, words in kinds.items()
        for spellings, meaning in words.items()
    ]


def unquoted(text: str) -> str:
    """Without what surrounds a word in a table, a sentence or a command."""
    text = " ".join(text.split()).strip(_AROUND)
    return _INTRODUCTION.sub("", text).strip(_AROUND)


def without_unit(text: str) -> str:
    return _LAST_BRACKETS.sub("", text)


def key_of(text: str) -> str:
    """`Time (%)` and `time%` have one key, as have `WarpStateStats` and `warp state stats`."""
    return _INSIGNIFICANT.sub("", text.lower())
