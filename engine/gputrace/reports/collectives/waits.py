"""What matched collectives say: who came last, how long the transfer took, and how clocks differ.

Members have `end`, `duration` and `rank`, a number by which they are sorted.
"""

import random
from collections import defaultdict

import numpy as np

from gputrace.model.arrays import NULL, Array, distinct_values
from gputrace.model.group_by import number_rows, order_by_group, sum_by
from gputrace.model.record import record
from gputrace.reports.collectives.alignment import exact_median
from gputrace.timeline.rows import Rows
from gputrace_kernels.arrays import FAR


@record
class Collectives:
    of_member: Array
    """Each member's collective, or -1."""
    transfers: Array
    late_members: Array
    total_waits: Array
    sizes: Array
    """How many members each has."""


def find_collectives(members: Rows, leaders: Array) -> Collectives:
    """Of the members that share a leader, those sets that lack no rank."""
    numbers, firsts = number_rows([leaders], len(leaders))
    is_whole = _are_whole(members, numbers, firsts)
    count = int(is_whole.sum())
    of_member = np.where(is_whole, np.cumsum(is_whole) - 1, -1).astype(np.int32)[numbers]
    matched = np.flatnonzero(of_member >= 0)
    collectives, durations = of_member[matched], members["duration"][matched]
    transfers = np.full(count, FAR)
    np.minimum.at(transfers, collectives, durations)
    is_shortest = durations == transfers[collectives]
    late_members = np.full(count, FAR)
    np.minimum.at(late_members, collectives[is_shortest], matched[is_shortest])
    total_waits = sum_by(collectives, durations - transfers[collectives], count)
    sizes = np.bincount(collectives, minlength=count)
    return Collectives(of_member, transfers, late_members, total_waits, sizes)


def clock_offsets(members: Rows, starts: Array, collectives: Collectives) -> Array:
    """For each rank: how far its clock is ahead of the first matched rank's, or `NULL`. One that
    shares no collective with that rank is compared with one that does, and so on."""
    offsets = np.full(len(starts) - 1, NULL)
    common_ends = np.full(len(collectives.transfers), NULL)
    to_place = distinct_values(members["rank"][collectives.of_member >= 0]).tolist()
    first = to_place[0] if to_place else None
    while to_place:
        for rank in to_place:
            own = np.arange(starts[rank], starts[rank + 1])
            own = own[collectives.of_member[own] >= 0]
            numbers, ends = collectives.of_member[own], members["end"][own]
            is_known = common_ends[numbers] != NULL
            if is_known.any() or rank == first:
                differences = ends[is_known] - common_ends[numbers[is_known]]
                offsets[rank] = 0 if rank == first else exact_median(differences)
                common_ends[numbers[~is_known]] = ends[~is_known] - offsets[rank]
        unplaced = [rank for rank in to_place if offsets[rank] == NULL]
        if len(unplaced) == len(to_place):
            break
        to_place = unplaced
    return offsets


def _are_whole(members: Rows, numbers: Array, firsts: Array) -> Array:
    """A set of members lacks a rank if its series usually has more, or has more from some time on.
    The missing one may have come last, so the waits of the rest are unknown.

    A *roster* is the set of series that a collective's members are of. There are few.
    """
    series, _ = number_rows([members[name] for name in ("rank", "key", "lane")], len(members))
    rosters, examples = number_rows([_set_hashes(series, numbers, len(firsts))], len(firsts))
    order, offsets = order_by_group(numbers, len(firsts))
    sizes = np.diff(offsets)[examples]
    counts = np.bincount(rosters, minlength=len(examples))
    whole_by_series: dict[int, dict[int, frozenset[int]]] = defaultdict(dict)
    is_whole = np.zeros(len(examples), np.bool_)
    largest_first = np.argsort(-sizes, kind="stable")
    for roster in largest_first[sizes[largest_first] > 1].tolist():
        example = examples[roster]
        own = frozenset(series[order[offsets[example] : offsets[example + 1]]].tolist())
        first_series = min(own)
        larger = [
            other for other, its_series in whole_by_series[first_series].items() if own < its_series
        ]
        if any(counts[other] >= counts[roster] for other in larger):
            continue
        if larger:
            in_order = rosters[numbers[series == first_series]]
            if not all(_interleave(in_order, roster, other) for other in larger):
                continue
        is_whole[roster] = True
        for each in own:
            whole_by_series[each][roster] = own
    of_collective: Array = is_whole[rosters]
    return of_collective


def _set_hashes(items: Array, sets: Array, count: int) -> Array:
    """A number for each set, which sets of the same items share."""
    generator = random.Random(0)  # Importing NumPy's would take longer than all of this.
    hashes = np.array([generator.getrandbits(40) for _ in range(items.max(initial=0) + 1)])
    return sum_by(sets, hashes[items], count)


def _interleave(rosters: Array, roster: int, other: int) -> bool:
    """Whether most of one roster's collectives lie between the first and last of another's, as
    when two groups share a stream."""
    own, others = np.flatnonzero(rosters == roster), np.flatnonzero(rosters == other)
    return bool(2 * np.count_nonzero((others[0] < own) & (own < others[-1])) > len(own))
