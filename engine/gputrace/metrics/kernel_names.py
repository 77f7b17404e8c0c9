"""Match kernel names across tools, which spell templates and arguments differently."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from gputrace.model.record import record

_ANONYMOUS = re.compile(r"(\(anonymous namespace\)|<?unnamed>|_GLOBAL__N_\w+)::")
_DECORATION = re.compile(r"( \[clone [^\]]*\]|\.kd| \[\d+\])$|\[abi:\w+\]")
# A kernel returns void, which a template may spell `enable_if<...>::type`.
_RETURN_TYPE = re.compile(r"^(void |[\w:]+ ?<.*?>::type (?=[\w:]+<))")
_SPELLINGS = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\(instance (\d+)\)\]", r"#\1}"),
        (r"\[lambda", "{lambda"),
        (r"\b\w+::", ""),
        (r"(?<![\w)])\((?:\w+ )*\w+\)(?=-?\d)", ""),  # the cast in (int)4
        (r"\b(\d+)[uUlL]+\b", r"\1"),
        (r"\btrue\b", "1"),
        (r"\bfalse\b", "0"),
        (r"\b(const|void|struct|class|__restrict__|restrict)\b|\s", ""),
    )
)


@record
class KernelName:
    scope: tuple[str, ...]
    base: str
    template: str | None
    """In a spelling common to all tools; None where the name shows none. Likewise `arguments`."""
    arguments: str | None


@dataclass(frozen=True)
class Match:
    name: str | None
    how: str
    """`exact`, `signature`, `base name`, `ambiguous` or `none`."""


class _Fit(NamedTuple):
    """Compared in this order: the greater is the better match."""

    same_signature: bool
    same_arguments: bool
    same_scope: bool


def undecorated(name: str) -> str:
    """Without its return type, anonymous namespaces and the suffixes that tools add."""
    return _RETURN_TYPE.sub("", _DECORATION.sub("", _ANONYMOUS.sub("", name.strip())))


@lru_cache(maxsize=1 << 14)
def parse_kernel_name(name: str) -> KernelName:
    parts = _as_written(name)
    return KernelName(
        tuple(filter(None, map(_common_spelling, parts.scope))),
        parts.base,
        None if parts.template is None else _common_spelling(parts.template),
        None if parts.arguments is None else _common_spelling(parts.arguments),
    )


@lru_cache(maxsize=1 << 14)
def base_name(name: str) -> str:
    """The function's own name, without namespaces, template arguments and parameters."""
    return _as_written(name).base or name


def _as_written(name: str) -> KernelName:
    """Its parts, which are not yet in the common spelling."""
    rest = undecorated(name)
    rest, arguments = _split_last_group(rest, "(", ")")
    rest, template = _split_last_group(rest, "<", ">")
    if "(" not in rest and "<" not in rest and arguments is not None:
        rest = rest.rpartition(" ")[2]
    *scope, base = rest.split("::")
    return KernelName(tuple(scope), base, template, arguments)


def _split_last_group(text: str, opening: str, closing: str) -> tuple[str, str | None]:
    if not text.endswith(closing):
        return text, None
    depth = 0
    for position in range(len(text) - 1, 0, -1):
        if text[position] == closing:
            depth += 1
        elif text[position] == opening:
            depth -= 1
        if depth == 0:
            # After a space it is a remark, as in "Memcpy HtoD (Pageable -> Device)".
            if text[position - 1] == " ":
                return text, None
            return text[:position], text[position + 1 : -1]
    return text, None


def _common_spelling(text: str) -> str:
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    # Inside a lambda's name one tool writes the types of parameters and another T1, T2.
    return _without_parameter_lists(text) if "{lambda" in text else text


def _without_parameter_lists(text: str) -> str:
    replaced = 1
    while replaced:
        text, replaced = re.subn(r"\([^()]*\)", "", text)
    return text


class KernelMatcher:
    """Finds, for a name from one tool, the same kernel among the names from another."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_base: dict[str, dict[str, KernelName]] = defaultdict(dict)
        self._by_template: dict[tuple[str, str | None], dict[str, KernelName]] = defaultdict(dict)
        for name in names:
            parsed = parse_kernel_name(name)
            self._by_base[parsed.base][name] = parsed
            self._by_template[parsed.base, parsed.template][name] = parsed

    def match(self, name: str) -> Match:
        wanted = parse_kernel_name(name)
        candidates = self._candidates(wanted)
        if name in candidates:
            return Match(name, "exact")
        fits = {}
        for other, parsed in candidates.items():
            if fit := _fit(wanted, parsed):
                fits[other] = fit
        if not fits:
            return Match(None, "none")
        best = max(fits.values())
        winners = [other for other, fit in fits.items() if fit == best]
        if len(winners) > 1:
            return Match(None, "ambiguous")
        return Match(winners[0], "signature" if best.same_signature else "base name")

    def _candidates(self, wanted: KernelName) -> dict[str, KernelName]:
        """A template may have thousands of instances, and only one with equal arguments fits."""
        if wanted.template is None:
            return self._by_base.get(wanted.base, {})
        same = self._by_template.get((wanted.base, wanted.template), {})
        return same | self._by_template.get((wanted.base, None), {})


def _fit(one: KernelName, other: KernelName) -> _Fit | None:
    """How much of two names with one base agrees; None if something contradicts."""
    shared = min(len(one.scope), len(other.scope))
    # Tools drop outer namespaces, and some drop inner ones.
    if shared and not (set(one.scope) <= set(other.scope) or set(other.scope) <= set(one.scope)):
        return None
    both_templates = one.template is not None and other.template is not None
    both_arguments = one.arguments is not None and other.arguments is not None
    if both_templates and one.template != other.template:
        return None
    # The arguments of a template may be written T1, T2, so only those of plain functions count.
    if both_arguments and not both_templates and one.arguments != other.arguments:
        return None
    if both_arguments and (one.template is None) != (other.template is None):
        return None
    same_arguments = both_arguments and one.arguments == other.arguments
    return _Fit(
        same_signature=both_templates or same_arguments,
        same_arguments=same_arguments,
        same_scope=one.scope == other.scope,
    )
