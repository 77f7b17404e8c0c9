"""Putting ranks on one clock.

Each rank is aligned with a few before it. The closest of these links make trees, and a tree is a
*job*: its ranks can be compared in time, and so may share collectives.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gputrace.model.arrays import Array, distinct_values, is_among
from gputrace.model.record import record
from gputrace.reports.collectives.alignment import TOGETHER_NS, Aligner, neighbour_distances
from gputrace.runtime.processes import map_groups_in_children
from gputrace.timeline.rows import Rows

_MOST_KNOTS = 1024
MANY_RANKS = 64
"""Among more, a search of all neighbours is slow, and some of them fit by chance."""
SOURCES_WORTH_FORKING = 32

_Pair = tuple[int, int]
"""The numbers of a rank and of an earlier one."""


@record
class Rank:
    ops: Rows
    """By `end`, with `duration`, `key`, `signature`, `lane`, `side` and `has_group`."""
    process: tuple[int, int | None]
    """Its source and process, which all the GPUs of a process share."""
    stated: tuple[int, int] | None
    """Its number and the size of its world, if the profiler states both."""
    has_source_clock: bool
    """Whether its profiler puts all processes of a source on one clock. A merged file may not."""


@record
class _Link:
    """At `times` on the clock of `rank`, that clock is `offsets` ahead of the clock of `other`."""

    rank: int
    other: int
    times: Array
    offsets: Array
    scatter: float
    is_certain: bool
    """Whether the two surely share collectives, so that no other link need be sought."""
    shares_clock: bool
    """Whether they are in one file, and agree as recorded. They may still share no collective."""

    def reversed(self) -> "_Link":
        times = self.times - self.offsets
        return replace(self, rank=self.other, other=self.rank, times=times, offsets=-self.offsets)

    @property
    def doubt(self) -> tuple[bool, bool, float]:
        return not self.is_certain, not self.shares_clock, self.scatter


class _Jobs:
    """Sets of ranks. Two processes that state the same rank, or different worlds, are never in
    one."""

    def __init__(self, ranks: Sequence[Rank]) -> None:
        self._of_rank = [{number} for number in range(len(ranks))]
        self._ranks = ranks
        self._any_is_stated = any(rank.stated for rank in ranks)

    def can_join(self, first: int, second: int) -> bool:
        if second in self._of_rank[first]:
            return False
        if not self._any_is_stated:
            return True
        ranks = [self._ranks[number] for number in self._of_rank[first] | self._of_rank[second]]
        claims = {(rank.stated, rank.process) for rank in ranks if rank.stated}
        stated = {stated for stated, _ in claims}
        return len(stated) == len(claims) and len({world for _, world in stated}) <= 1

    def join(self, first: int, second: int) -> None:
        smaller, larger = sorted((self._of_rank[first], self._of_rank[second]), key=len)
        larger |= smaller
        for number in smaller:
            self._of_rank[number] = larger


def find_jobs(ranks: Sequence[Rank], children: int) -> Iterator[dict[int, Array]]:
    """For each job of several ranks: by a rank's number, the ends of its ops on the job's clock."""
    links_to: dict[int, list[_Link]] = defaultdict(list)
    jobs = _Jobs(ranks)
    for link in sorted(_links(ranks, children), key=lambda link: link.doubt):
        if jobs.can_join(link.rank, link.other):
            jobs.join(link.rank, link.other)
            links_to[link.other].append(link)
            links_to[link.rank].append(link.reversed())
    for root in sorted(links_to):
        if root not in links_to:
            continue
        ends = {root: ranks[root].ops["end"]}
        to_visit = [root]
        while to_visit:
            for link in links_to.pop(to_visit.pop()):
                if link.rank not in ends:
                    ends[link.rank] = _on_common_clock(ranks, link, ends[link.other])
                    to_visit.append(link.rank)
        yield dict(sorted(ends.items()))


def _on_common_clock(ranks: Sequence[Rank], link: _Link, common_ends_of_other: Array) -> Array:
    own, others = ranks[link.rank].ops["end"], ranks[link.other].ops["end"]
    on_other_clock = own - _interpolated(own, link.times, link.offsets)
    other_offsets = others - common_ends_of_other
    ends: Array = on_other_clock - _interpolated(on_other_clock, others, other_offsets)
    return ends


def _links(ranks: Sequence[Rank], children: int) -> Iterator[_Link]:
    neighbours = list(_neighbours(ranks))
    certain = _Jobs(ranks)
    searched = _searched_ahead(ranks, neighbours, children)
    for number, others in enumerate(neighbours):
        for other in others:
            if not certain.can_join(number, other):
                continue
            pair = number, other
            link = searched[pair] if pair in searched else _link(ranks, *pair)
            if link is None:
                continue
            if link.is_certain:
                certain.join(number, other)
            yield link


def _neighbours(ranks: Sequence[Rank]) -> Iterator[list[int]]:
    """For each rank, the earlier ones that it is tried against, the nearest first."""
    ranks_with_key: dict[int, list[int]] = defaultdict(list)
    for number, rank in enumerate(ranks):
        keys = distinct_values(rank.ops["key"]).tolist()
        others = {
            ranks_with_key[key][-distance]
            for key in keys
            for distance in neighbour_distances(len(ranks_with_key[key]))
        }
        yield sorted(others, reverse=True)
        for key in keys:
            ranks_with_key[key].append(number)


def _searched_ahead(
    ranks: Sequence[Rank], neighbours: Sequence[list[int]], children: int
) -> dict[_Pair, _Link | None]:
    """The links that are likely to be needed, by forked children: each rank's, up to its first
    certain one. Which are needed in fact depends on the links of all ranks before it."""
    sources = {rank.process[0] for rank in ranks}
    if children < 2 or len(sources) < SOURCES_WORTH_FORKING:
        return {}
    apart = _Jobs(ranks)

    def search(numbers: Sequence[int]) -> Iterator[tuple[_Pair, _Link | None]]:
        for number in numbers:
            for other in neighbours[number]:
                if apart.can_join(number, other):
                    link = _link(ranks, number, other)
                    yield (number, other), link
                    if link and link.is_certain:
                        break

    return dict(map_groups_in_children(search, range(len(ranks)), children))


def _link(ranks: Sequence[Rank], number: int, other_number: int) -> _Link | None:
    rank, other = ranks[number], ranks[other_number]
    is_one_file = rank.process[0] == other.process[0]
    if is_one_file and rank.has_source_clock and len(ranks) > MANY_RANKS:
        times, offsets = rank.ops["end"][:1], np.zeros(1, np.int64)
        return _Link(number, other_number, times, offsets, 0, is_certain=True, shares_clock=True)
    own = rank.ops.where(is_among(rank.ops["key"], other.ops["key"]))
    others = other.ops.where(is_among(other.ops["key"], rank.ops["key"]))
    # With no recorded groups, the two may share only the collectives of one stream.
    series = list(own.split("key", "lane"))
    choices = [own] if len(series) == 1 or own["has_group"].all() else [own, *series]
    best = None
    for ops in choices:
        alignment = Aligner(ops, others).search(trusts_order=bool(rank.stated and other.stated))
        if alignment is None or (best and best.scatter <= alignment.scatter):
            continue
        knots = slice(None, None, 1 + len(ops) // _MOST_KNOTS)
        best = _Link(
            rank=number,
            other=other_number,
            times=ops["end"][knots].copy(),
            offsets=alignment.offsets[knots].copy(),
            scatter=alignment.scatter,
            is_certain=bool(alignment.scatter <= TOGETHER_NS or ops["has_group"].all()),
            shares_clock=is_one_file and alignment.is_unshifted,
        )
        if best.is_certain:
            break
    return best


def _interpolated(times: Array, known_times: Array, offsets: Array) -> Array:
    """Floats cannot hold times since 1970, so they are given only differences."""
    zero = known_times[0]
    changes = np.interp(times - zero, known_times - zero, offsets - offsets[0])
    interpolated: Array = offsets[0] + changes.astype(np.int64)
    return interpolated
