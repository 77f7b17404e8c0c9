"""Which names of one capture are which names of the other."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import TypeVar

from gputrace.metrics.kernel_names import KernelMatcher
from gputrace.model.cut_names import start_of_cut_name, without_cut_end

Pair = tuple[list[str], list[str]]
"""Names before and after. One side has several where the other tool shows less of a name, and
none for what is new or has vanished."""
Name = TypeVar("Name")
RuleFor = Callable[[list[Name], list[Name]], Iterator[tuple[list[Name], list[Name]]]]
Rule = RuleFor[str]

_AT_LINE = re.compile(r"(.* \(.+):(\d+)\)")


def pair_names(
    before: Collection[Name],
    after: Collection[Name],
    *rules: RuleFor[Name],
    given: Iterable[tuple[Name, Name]] = (),
) -> list[tuple[list[Name], list[Name]]]:
    """`given` pairs first, then equal names; each rule sees what is left. Every name is in exactly
    one pair."""
    pairs = []
    old, new = dict.fromkeys(before), dict.fromkeys(after)
    for one, other in given:
        if one in old and other in new:
            pairs.append(([one], [other]))
            del old[one], new[other]
    for rule in (_equal, *rules):
        if not old or not new:
            break
        for olds, news in list(rule(list(old), list(new))):
            pairs.append((olds, news))
            for name in olds:
                del old[name]
            for name in news:
                del new[name]
    pairs += [([name], []) for name in old]
    pairs += [([], [name]) for name in new]
    return pairs


def _equal(before: list[Name], after: list[Name]) -> Iterator[tuple[list[Name], list[Name]]]:
    known = set(before)
    return (([name], [name]) for name in after if name in known)


def alike(key: Callable[[Name], Hashable]) -> RuleFor[Name]:
    """All that share a key."""

    def rule(before: list[Name], after: list[Name]) -> Iterator[tuple[list[Name], list[Name]]]:
        groups: dict[Hashable, tuple[list[Name], list[Name]]] = defaultdict(lambda: ([], []))
        for side, names in enumerate((before, after)):
            for name in names:
                groups[key(name)][side].append(name)
        return ((olds, news) for olds, news in groups.values() if olds and news)

    return rule


def respelled(before: list[str], after: list[str]) -> Iterator[Pair]:
    """The same function, as another tool writes it."""
    spellings = defaultdict(list)
    for name in before:
        spellings[without_cut_end(name)].append(name)
    matcher = KernelMatcher(spellings)
    found = defaultdict(list)
    for name in after:
        match = matcher.match(without_cut_end(name)).name
        if match is not None and len(spellings[match]) == 1:
            found[spellings[match][0]].append(name)
    return (([old], news) for old, news in found.items())


def cut_short(before: list[str], after: list[str]) -> Iterator[Pair]:
    """A name that a summary cut, and all that start like it. Of two that fit, the longer wins."""
    by_start = defaultdict(list)
    for name in before:
        if start := start_of_cut_name(name):
            by_start[start].append(name)
    lengths = sorted(set(map(len, by_start)))  # A summary cuts all its names at the same column.
    found = defaultdict(list)
    for name in after:
        fitting = [cut for length in lengths for cut in by_start.get(name[:length], ())]
        if fitting:
            found[max(fitting, key=len)].append(name)
    return (([old], news) for old, news in found.items())


def backwards(rule: Rule) -> Rule:
    """The rule with the sides swapped."""
    return lambda before, after: ((olds, news) for news, olds in rule(after, before))


def moved(before: list[str], after: list[str]) -> Iterator[Pair]:
    """`function (file:line)` after an edit: in order, if the function has as many as before."""
    lines: dict[str, tuple[list[tuple[int, str]], ...]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((before, after)):
        for name in names:
            if place := _AT_LINE.fullmatch(name):
                lines[place[1]][side].append((int(place[2]), name))
    for olds, news in lines.values():
        if len(olds) == len(news):
            for (_, old), (_, new) in zip(sorted(olds), sorted(news), strict=True):
                yield [old], [new]
