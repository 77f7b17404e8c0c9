"""How far one rank's clock is ahead of another's, told from collectives that end together.

Any op of one and any like op of the other suggest an offset. Steps repeat, so many offsets pair
many ops. The right one pairs them most closely.
"""

from typing import NamedTuple

import numpy as np

from gputrace.model.arrays import Array, distinct_values, order_by
from gputrace.model.record import record
from gputrace.runtime.threads import lazy
from gputrace.timeline.rows import Rows
from gputrace_kernels.clocks import NOISE_NS, find_nearest, follow_clock, weigh_offsets

SLACK_NS = 25_000
"""The ends of two members may differ by this, and half of the shorter."""
TOGETHER_NS = 2000
"""Ends that scatter by no more than this need no other support."""

_ANCHORS = 6
_CANDIDATES_NEAR_A_GUESS = 1024
_FOLLOWED = 4
_NEIGHBOURS = 8
_LEAST_EVIDENCE = 3.0
"""The logarithm of the odds against chance, beyond the number of offsets that were tried."""
_PRIOR_OPS = 4
"""So many ops with no evidence count with those that overlap, so a short overlap cannot win."""
_UNSHIFTED_BONUS = 0.1
_LEAST_LEAD = 0.3
_SHARES_AND_LOOSENESS = ((0.75, 1 / 3), (0.25, 1 / 20))
"""The share of ops that must have a partner, for a usual miss of this part of the tolerance. Pairs
that are chance miss by half of it."""
_NEAR_RANKS = 8


@record
class Alignment:
    """Each array has a value for each op."""

    partners: Array
    """Places among the other's ops, or -1."""
    misses: Array
    """How much later than the nearest it ends, by the offset that earlier pairs gave."""
    offsets: Array
    overlaps: Array
    """Whether the other side was being captured at the time."""
    is_unshifted: bool
    """Whether the two clocks agree as they are."""

    @lazy
    def scatter(self) -> float:
        """The usual miss of a pair. A few pairs can be close by chance, so they count as wider."""
        misses = self.misses[self.partners >= 0]
        return exact_median(np.abs(misses)) + SLACK_NS / len(misses) ** 2 if len(misses) else np.inf


def neighbour_distances(most: int) -> list[int]:
    """The ranks of a group are usually neighbours, or else a power of two apart."""
    powers = (2**power for power in range(most.bit_length()))
    return sorted({*range(1, min(most, _NEAR_RANKS) + 1), *powers})


class _Guess(NamedTuple):
    anchor: int
    """The op at which the offset holds."""
    offset: int


class _Trial(NamedTuple):
    alignment: Alignment
    evidence: float
    rate: float
    """The evidence of one op."""


class Aligner:
    """Both sides have `end`, `duration`, `key` and `signature`, and are sorted by `end`.

    Ops can be partners if their keys are equal, and their signatures are equal or one is 0. The
    other side has every key of the own.
    """

    def __init__(self, own: Rows, other: Rows) -> None:
        self.own = own
        self.other = other.take(order_by(other["key"]))
        self._lows = self.other["key"].searchsorted(own["key"])
        self._highs = self.other["key"].searchsorted(own["key"], "right")
        self._tolerances = SLACK_NS + own["duration"] // 2
        self._other_tolerances = SLACK_NS + self.other["duration"] // 2
        self._earliest = other["end"][0] - SLACK_NS
        self._latest = other["end"][-1] + SLACK_NS

    def search(self, *, trusts_order: bool) -> Alignment | None:
        """The closest alignment, if chance does not explain it. With `trusts_order`, it is enough
        that every op of both sides has a partner."""
        spacings = _spacings(self.own)
        guesses, tried = self._guesses(spacings)
        trials = [self._trial(anchor, offset, spacings) for anchor, offset in guesses]
        # In a run that repeats exactly, the least shift is the best guess.
        trials.sort(key=lambda trial: (-round(trial.rate, 3), abs(trial.alignment.offsets[0])))
        if not trials or not self.is_borne_out(trials[0].alignment):
            return None
        best, *rest = trials
        partners = best.alignment.partners
        is_paired = partners >= 0
        is_whole = trusts_order and is_paired.sum() == len(self.own) == len(self.other)
        if is_whole or best.alignment.is_unshifted:
            return best.alignment
        if best.evidence < _LEAST_EVIDENCE + np.log(tried):
            return None
        # Two runs of one program fit about as well at every step.
        rivals = [
            trial for trial in rest if not (trial.alignment.partners == partners)[is_paired].any()
        ]
        stands_out = not rivals or best.rate >= rivals[0].rate + _LEAST_LEAD
        return best.alignment if stands_out or best.alignment.scatter <= TOGETHER_NS else None

    def unshifted(self) -> Alignment:
        """Of two sides that are on one clock already, give or take a tolerance."""
        ops = np.arange(len(self.own))
        partners = self._nearest(ops, self.own["end"])
        misses = self.own["end"] - self.other["end"][partners]
        close = np.flatnonzero(self._are_close(ops, partners, misses))
        return self._follow(int(close[len(close) // 2]) if len(close) else 0, 0)

    def _trial(self, anchor: int, offset: int, spacings: Array) -> _Trial:
        alignment = self._follow(anchor, offset)
        is_paired = alignment.partners >= 0
        evidence = _evidence(spacings, alignment.misses, is_paired)[is_paired | alignment.overlaps]
        total = evidence.sum() - evidence.max(initial=0)  # The offset made one pair exact.
        rate = total / (len(evidence) + _PRIOR_OPS)
        if alignment.is_unshifted:
            rate += abs(rate) * _UNSHIFTED_BONUS
        return _Trial(alignment, total, rate)

    def _follow(self, anchor: int, offset: int) -> Alignment:
        partners, misses, offsets = np.empty((3, len(self.own)), np.int64)
        follow_clock(
            self.own["end"],
            self._tolerances,
            self._lows,
            self._highs,
            self.other["end"],
            self._other_tolerances,
            anchor,
            self._centred(anchor, offset),
            partners,
            misses,
            offsets,
        )
        partners[~_agree(self.own["signature"], self.other["signature"][partners])] = -1
        overlaps = self._overlaps(self.own["end"] - offsets)
        return Alignment(
            partners=partners,
            misses=misses,
            offsets=offsets,
            overlaps=overlaps,
            is_unshifted=bool(abs(offset) <= self._tolerances[anchor]),
        )

    def is_borne_out(self, alignment: Alignment) -> bool:
        """Whether enough ops have a partner, and more closely than the tolerance makes them."""
        ops = np.flatnonzero(alignment.partners >= 0)
        if not len(ops):
            return False
        partners, misses = alignment.partners[ops], alignment.misses[ops]
        first, last = self.own["end"][[0, -1]] - alignment.offsets[[0, -1]]
        ends = self.other["end"]
        others = int(np.count_nonzero((first - SLACK_NS <= ends) & (ends <= last + SLACK_NS)))
        share = len(ops) / max(1, min(int(np.count_nonzero(alignment.overlaps)), others))
        tolerances = np.minimum(self._tolerances[ops], self._other_tolerances[partners])
        looseness = exact_median(1000 * np.abs(misses) // tolerances) / 1000
        return any(share >= least and looseness <= most for least, most in _SHARES_AND_LOOSENESS)

    def _centred(self, anchor: int, offset: int) -> int:
        """The offset that the anchor's neighbours agree on, since its own end may be off."""
        ops = np.arange(max(0, anchor - _NEIGHBOURS), min(len(self.own), anchor + _NEIGHBOURS + 1))
        times = self.own["end"][ops] - offset
        partners = self._nearest(ops, times)
        misses = times - self.other["end"][partners]
        close = misses[self._are_close(ops, partners, misses)]
        return offset + exact_median(close) if len(close) else offset

    def _guesses(self, spacings: Array) -> tuple[list[_Guess], int]:
        """The least shift and the most promising others; and how many were tried."""
        anchors = distinct_values(np.linspace(0, len(self.own) - 1, _ANCHORS).astype(np.int64))
        rates: dict[_Guess, float] = {}
        least_shifts = []
        tried = 1
        for anchor in anchors.tolist():
            offsets = self.own["end"][anchor] - self.other["end"][self._candidates(anchor)]
            if not len(offsets):
                continue
            tried += len(offsets)
            shifts = np.abs(offsets)
            sampled = self._sampled_rates(anchor, offsets, spacings)
            for place in _most_promising(sampled, shifts).tolist():
                rates[_Guess(anchor, int(offsets[place]))] = sampled[place]
            least_shifts.append(_Guess(anchor, int(offsets[shifts.argmin()])))
        chosen = sorted(least_shifts, key=lambda guess: abs(guess.offset))[:1]
        for guess in sorted(rates, key=lambda guess: (-rates[guess], guess)):
            is_new = all(abs(guess.offset - other.offset) > SLACK_NS for other in chosen)
            if is_new and len(chosen) <= _FOLLOWED:
                chosen.append(guess)
        return chosen, tried

    def _candidates(self, anchor: int) -> Array:
        """Of very many, those near its place by time, from the first op, or from the last."""
        low, high = int(self._lows[anchor]), int(self._highs[anchor])
        places = np.arange(low, high)
        places = places[_agree(self.own["signature"][anchor], self.other["signature"][low:high])]
        if len(places) <= 2 * _CANDIDATES_NEAR_A_GUESS:
            return places
        ends, own_ends = self.other["end"][places], self.own["end"]
        shifts = np.array([0, own_ends[0] - ends[0], own_ends[-1] - ends[-1]])
        centres = ends.searchsorted(own_ends[anchor] - shifts)
        around = np.arange(-_CANDIDATES_NEAR_A_GUESS, _CANDIDATES_NEAR_A_GUESS)
        near: Array = places[
            distinct_values(np.add.outer(centres, around).clip(0, len(places) - 1))
        ]
        return near

    def _sampled_rates(self, anchor: int, offsets: Array, spacings: Array) -> Array:
        """The evidence of an op for each offset, judged by a few: more near the anchor than far."""
        odds = np.ones(len(offsets))
        counts = np.zeros(len(offsets), np.int64)
        weigh_offsets(
            self.own["end"],
            self.own["signature"],
            spacings,
            self._lows,
            self._highs,
            self.other["end"],
            self.other["signature"],
            self._earliest,
            self._latest,
            anchor,
            offsets,
            odds,
            counts,
        )
        rates: Array = (np.log(odds) - counts) / (counts + _PRIOR_OPS)  # As `_evidence` adds up.
        return rates

    def _nearest(self, ops: Array, times: Array) -> Array:
        found = np.empty(len(ops), np.int64)
        find_nearest(times, self._lows[ops], self._highs[ops], self.other["end"], found)
        return found

    def _are_close(self, ops: Array, partners: Array, misses: Array) -> Array:
        tolerances = np.minimum(self._tolerances[ops], self._other_tolerances[partners])
        close: Array = np.abs(misses) <= tolerances
        return close

    def _overlaps(self, times: Array) -> Array:
        """Whether the other side was being captured at each time, which is on its clock."""
        inside: Array = (self._earliest <= times) & (times <= self._latest)
        return inside


def exact_median(values: Array) -> int:
    """Unlike NumPy's median, it is exact for times since 1970."""
    in_order = np.sort(values)
    lower = int(in_order[(len(values) - 1) // 2])
    upper = int(in_order[len(values) // 2])
    return (lower + upper) // 2


def _most_promising(rates: Array, shifts: Array) -> Array:
    """The places of the highest rates; of equal ones, of the least shifts."""
    count = min(_FOLLOWED, len(rates))
    places = np.flatnonzero(rates >= np.partition(rates, -count)[-count])
    best: Array = places[np.lexsort((shifts[places], -rates[places]))[:count]]
    return best


def _agree(signatures: Array, others: Array) -> Array:
    agree: Array = (signatures == others) | (signatures == 0) | (others == 0)
    return agree


def _spacings(ops: Rows) -> Array:
    """How far each op ends from the nearest of its key; at least its own duration."""
    order = order_by(ops["key"])
    gaps = np.diff(ops["end"][order]).astype(np.float64)
    gaps[np.diff(ops["key"][order]) != 0] = np.inf
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    spacings = np.empty(len(ops))
    spacings[order] = np.where(np.isinf(nearest), 0, nearest)
    at_least: Array = np.maximum(spacings, np.maximum(1, ops["duration"]))
    return at_least


def _evidence(spacings: Array, misses: Array, is_paired: Array) -> Array:
    """The logarithm of how much closer each end is than chance would put it. Chance averages 0."""
    closeness = np.log(spacings / (2 * (np.abs(misses) + NOISE_NS)))
    return np.where(is_paired, np.maximum(closeness, 0), 0) - 1
