"""Which names of one capture are which names of the other."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

from gputrace.metrics.kernel_names import KernelMatcher

Pair = tuple[list[str], list[str]]
"""Names before and after. One side has several where the other tool shows less of a name, and
none for what is new or has vanished."""
Rule = Callable[[list[str], list[str]], Iterator[Pair]]

_AT_LINE = re.compile(r"(.* \(.+):(\d+)\)")


def pair_names(before: Collection[str], after: Collection[str], *rules: Rule) -> list[Pair]:
    """Equal names first; each rule then sees what is left. Every name is in exactly one pair."""
    pairs: list[Pair] = []
    old, new = dict.fromkeys(before), dict.fromkeys(after)
    for rule in (_equal, *rules):
        for olds, news in list(rule(list(old), list(new))) if old and new else ():
            pairs.append((olds, news))
            for names, left in ((olds, old), (news, new)):
                for name in names:
                    del left[name]
    return [*pairs, *(([name], []) for name in old), *(([], [name]) for name in new)]


def _equal(before: list[str], after: list[str]) -> Iterator[Pair]:
    known = set(before)
    return (([name], [name]) for name in after if name in known)


def respelled(before: list[str], after: list[str]) -> Iterator[Pair]:
    """The same function, as another tool writes it."""
    matcher, found = KernelMatcher(before), defaultdict(list)
    for name in after:
        if (match := matcher.match(name).name) is not None:
            found[match].append(name)
    return (([old], news) for old, news in found.items())


def respelled_backwards(before: list[str], after: list[str]) -> Iterator[Pair]:
    return ((olds, news) for news, olds in respelled(after, before))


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
