"""The category that the names of a kernel and its operator give, by `category_rules.toml`."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from gputrace.metrics.kernel_names import undecorated
from gputrace.model.data_files import read_toml
from gputrace.model.record import record

OTHER = "other"

_MOST_NAMES = 8
"""A launcher such as `cutlass::Kernel` has the real kernel among its first template arguments.
Later ones are details, such as the activation after a product."""

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_PARENTHESES = re.compile(r"\([^()]*\)")
# The digits of a literal, a back reference or a float's width are no identifier's length.
_MANGLED_NUMBER = re.compile(r"L[a-z]n?\d+E|[ST][\dA-Z]{0,2}_|DF\d+|(?P<length>\d{1,4})")
_INDUCTOR_KERNEL = "triton_"


@record
class _Rule:
    category: str
    patterns: tuple[re.Pattern[str], ...]
    """All must be found."""
    in_arguments: bool


def category_by_rules(kernel: str, operator: str | None) -> str:
    purpose, hint = _of_operator(operator or "")
    return purpose or _of_kernel(kernel) or hint or OTHER


@lru_cache(1 << 16)
def _of_kernel(kernel: str) -> str | None:
    names = _mangled_names(kernel) if kernel.startswith("_Z") else _qualified_names(kernel)
    for place, name in enumerate(islice(names, _MOST_NAMES)):
        if category := _first_fit("names", name, is_argument=place > 0):
            return category
    return None


@lru_cache(1 << 14)
def _of_operator(operator: str) -> tuple[str | None, str | None]:
    """The category that overrides its kernels', and the one for those that have none."""
    name = operator.rpartition("/")[2]  # XLA puts the path of layers first.
    hint = _first_fit("names", name)
    if name.startswith(_INDUCTOR_KERNEL):  # It is recorded as its own operator.
        return None, hint
    return _first_fit("operators", name), hint


def _qualified_names(kernel: str) -> Iterator[str]:
    """The function's, then those in its template arguments, each with its namespace."""
    text = undecorated(kernel)
    removed = 1
    while removed:
        text, removed = _PARENTHESES.subn("", text)
    before_cut_parameters = text.partition("(")[0]
    names = re.split("[<>,]", before_cut_parameters)
    return (name for name in names if re.search("[A-Za-z]", name))


def _mangled_names(symbol: str) -> Iterator[str]:
    """The same of a symbol, in which each identifier follows its length."""
    identifiers: list[str] = []
    place = 0
    while number := _MANGLED_NUMBER.search(symbol, place):
        if identifiers and number.start() > place:
            yield "::".join(identifiers)
            identifiers = []
        place = number.end()
        if number["length"]:
            place += int(number["length"])
            identifiers.append(symbol[number.end() : place])
    yield "::".join(identifiers)


@lru_cache(1 << 14)
def _first_fit(section: str, name: str, *, is_argument: bool = False) -> str | None:
    words = " ".join(_WORD.findall(name)).lower()
    for rule in compiled_rules()[section]:
        if is_argument and not rule.in_arguments:
            continue
        if all(pattern.search(words) for pattern in rule.patterns):
            return rule.category
    return None


@cache
def compiled_rules() -> dict[str, list[_Rule]]:
    sections = read_toml(Path(__file__).with_suffix(".toml"))
    return {section: list(map(_compiled, rules)) for section, rules in sections.items()}


def _compiled(rule: dict[str, Any]) -> _Rule:
    choices = ("|".join(rule[key]).replace(" ", " ?") for key in ("words", "also") if key in rule)
    patterns = tuple(re.compile(rf"\b(?:{choice})\b") for choice in choices)
    return _Rule(rule["category"], patterns, rule.get("in_arguments", True))
