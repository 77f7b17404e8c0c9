"""Which communication ops of different ranks are one collective.

A *series* is a run of like collectives among some ranks. At first each holds the ops of one kernel
in one group, or on one stream, of one rank. Series of one job are joined where their ends bear that
out. The closest go first, since groups that share no collective may still keep nearly in step.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputrace.model.arrays import Array, order_by
from gputrace.model.record import record
from gputrace.reports.collectives.alignment import (
    SLACK_NS,
    TOGETHER_NS,
    Aligner,
    exact_median,
    neighbour_distances,
)
from gputrace.reports.collectives.clocks import MANY_RANKS, Rank, find_jobs
from gputrace.timeline.rows import Rows

_COLUMNS = ("end", "duration", "key", "signature", "member")
_EXACT_NS = 250
"""With a scatter this small, no closer series is sought."""
_NEARLY_CLOSEST = 1.5
_FAR_LOOSER = 8
_GPU_TICK_NS = 32
_CLOSE_SHARE = 0.5
_OUTLIER = 20
"""Times the usual miss."""
_LOST_SHARE = 0.25
"""If more of a series finds no partner, that may be another group's, and is a series of its own."""


@record
class _Series:
    collectives: Rows
    """Each one's first `member`, its `end` on the job's clock, and the shortest `duration`."""
    ranks: frozenset[int]
    has_group: bool
    side: int | None
    """1 for sends, -1 for receives and 0 for collectives. None for pairs of the first two."""
    usual_miss: int = 0
    """Between its own members' ends."""


class _Pairs(NamedTuple):
    first_places: Array
    second_places: Array
    scatter: float
    usual_miss: int


class _Pairing(NamedTuple):
    first: _Series
    second: _Series
    scatter: float


def find_leaders(ranks: Sequence[Rank], children: int) -> Array:
    """For each op of each rank in turn, the place of the first member of its collective."""
    starts = np.cumsum([0, *(len(rank.ops) for rank in ranks)])
    leaders = np.arange(starts[-1])
    for job in find_jobs(ranks, children):
        by_key = defaultdict(list)
        while job:
            number, ends = job.popitem()
            ops = Rows(len(ends), ranks[number].ops.peek)
            ops["end"] = ends
            ops["member"] = starts[number] + np.arange(len(ops))
            for own in ops.split("key", "lane", "side"):
                has_group, side = bool(own["has_group"][0]), int(own["side"][0])
                series = _Series(_by_end([own]), frozenset([number]), has_group, side)
                by_key[int(own["key"][0])].append(series)
        while by_key:
            _join_all(by_key.popitem()[1], leaders)
    return _followed_to_the_end(leaders)


def _followed_to_the_end(leaders: Array) -> Array:
    """A leader may have been given one of its own in a later join."""
    while True:
        further = leaders[leaders]
        if np.array_equal(further, leaders):
            return leaders
        leaders = further


def _join_all(series: list[_Series], leaders: Array) -> None:
    """In each round a series is joined at most once, and only to one of its closest."""
    known: dict[tuple[_Series, _Series], float | None] = {}
    is_crowded = len({rank for each in series for rank in each.ranks}) > MANY_RANKS
    while True:
        series.sort(key=lambda each: min(each.ranks))
        pairings = sorted(_pairings(series, known, is_crowded), key=lambda pairing: pairing.scatter)
        if not pairings:
            return
        closest: dict[_Series, float] = {}
        used: set[_Series] = set()
        for first, second, scatter in pairings:
            least = min(closest.setdefault(first, scatter), closest.setdefault(second, scatter))
            if scatter <= _NEARLY_CLOSEST * least + _EXACT_NS and used.isdisjoint((first, second)):
                used |= {first, second}
                series += _joined(first, second, leaders)
        series = [each for each in series if each not in used]
        known = {pair: scatter for pair, scatter in known.items() if used.isdisjoint(pair)}


def _pairings(
    series: list[_Series], known: dict[tuple[_Series, _Series], float | None], is_crowded: bool
) -> list[_Pairing]:
    """Of each with its neighbours. `known` keeps the scatters between rounds."""
    pairings = []
    for place, second in enumerate(series):
        for distance in neighbour_distances(place):
            first = series[place - distance]
            if not _can_join(first, second):
                continue
            if (first, second) not in known:
                is_unlikely = is_crowded and not _may_be_one_of_many(first, second)
                pairs = None if is_unlikely else _pair(first, second)
                known[first, second] = pairs.scatter if pairs else None
            scatter = known[first, second]
            if scatter is not None:
                pairings.append(_Pairing(first, second, scatter))
                if scatter <= _EXACT_NS or second.has_group:
                    break
    return pairings


def _can_join(first: _Series, second: _Series) -> bool:
    sides_fit = first.side is not None and second.side == -first.side
    return sides_fit and first.ranks.isdisjoint(second.ranks)


def _may_be_one_of_many(first: _Series, second: _Series) -> bool:
    """Among many ranks some keep loosely in step by chance. So with no recorded group, a good part
    of the ends must agree closely."""
    if second.has_group:
        return True
    fewer, more = sorted((first.collectives["end"], second.collectives["end"]), key=len)
    near = more.searchsorted(fewer + SLACK_NS) - more.searchsorted(fewer - SLACK_NS)
    return bool(np.count_nonzero(near) >= _CLOSE_SHARE * len(fewer))


def _pair(first: _Series, second: _Series) -> _Pairs | None:
    """None if the ends do not bear out that the two belong together."""
    own, others = second.collectives, first.collectives
    aligner = Aligner(own, others)
    alignment = aligner.unshifted()
    if not aligner.is_borne_out(alignment):
        return None
    places = np.flatnonzero(alignment.partners >= 0)
    ends = own["end"][places] - alignment.offsets[places]
    misses = np.abs(ends - others["end"][alignment.partners[places]])
    closest_first = np.argsort(misses, kind="stable")
    partners, firsts = np.unique(alignment.partners[places][closest_first], return_index=True)
    closest = closest_first[firsts]
    places = places[closest]
    misses = misses[closest]
    durations = own["duration"][places]
    other_durations = others["duration"][partners]
    usual_miss = exact_median(misses)
    usual_wait = exact_median(np.abs(durations - other_durations))
    if usual_miss > _allowed_miss(first, second, usual_miss, usual_wait):
        return None
    shorter = np.minimum(durations, other_durations)
    is_close = misses <= SLACK_NS + np.maximum(_OUTLIER * usual_miss, shorter // 10)
    return _Pairs(partners[is_close], places[is_close], alignment.scatter, usual_miss)


def _allowed_miss(first: _Series, second: _Series, usual_miss: int, usual_wait: int) -> float:
    """Members wait for each other, so their durations differ more than their ends. That is not so
    of groups that only keep in step, or of two runs of one program."""
    if second.has_group:
        return TOGETHER_NS + 4 * usual_wait
    if _is_far_looser(usual_miss, first, second):
        return usual_wait / 4
    return TOGETHER_NS + 1.5 * usual_wait


def _is_far_looser(usual_miss: int, first: _Series, second: _Series) -> bool:
    """Than the members that either has already, as finely as their times can tell."""
    inner_misses = [each.usual_miss for each in (first, second) if len(each.ranks) > 1]
    if not inner_misses:
        return False
    resolution = int(np.gcd.reduce(second.collectives["duration"]))
    return usual_miss > _FAR_LOOSER * max(*inner_misses, resolution, _GPU_TICK_NS)


def _joined(first: _Series, second: _Series, leaders: Array) -> list[_Series]:
    """What takes their place."""
    pairs = _pair(first, second)
    assert pairs
    first_places, second_places = pairs.first_places, pairs.second_places
    shared = first.collectives.take(first_places)
    added = second.collectives.take(second_places)
    leaders[added["member"]] = shared["member"]
    shared["duration"] = np.minimum(shared["duration"], added["duration"])
    shared["signature"] = np.maximum(shared["signature"], added["signature"])
    parts = [shared]
    apart = []
    for series, places in ((first, first_places), (second, second_places)):
        left = series.collectives.take(np.delete(np.arange(len(series.collectives)), places))
        if len(left) > _LOST_SHARE * len(series.collectives) and not series.has_group:
            apart.append(replace(series, collectives=_by_end([left])))
        else:
            parts.append(left)
    usual_miss = max(first.usual_miss, second.usual_miss, pairs.usual_miss)
    ranks = first.ranks | second.ranks
    side = None if first.side else 0
    return [_Series(_by_end(parts), ranks, first.has_group, side, usual_miss), *apart]


def _by_end(parts: Sequence[Rows]) -> Rows:
    joined = Rows.concat(parts)
    return joined.take(order_by(joined["end"])).copy(_COLUMNS)
