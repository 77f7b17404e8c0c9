"""`stragglers`: the ranks that hold the others up, and what each spends more time on than they do.

No user asks for it. Being last is no proof, since every collective has a last. A straggler is last
more often than chance explains, and also takes longer over its own work. Several that are equally
slow take turns at being last, and are told by how little they wait.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

import pyarrow as pa

from gputrace.model.columns import Column, schema_of
from gputrace.reports.collectives.own_time import HOST, IDLE, IN_CALLS, own_times
from gputrace.reports.spec import Merger, Report, Row

LEAST_DELAY_PCT = 5
"""Of the span."""
_MOST_CHANCE = 0.3
"""For a bound that is several times the true chance."""
_ONE_OFF_SHARE = 0.75

_COLUMNS = (
    Column("rank_name", "text", "As in `members`."),
    Column("part", "text", "A category of kernels, or another part of its own time."),
    Column("excess_ns", "ns", "What it spends on that beyond the median of those not late."),
    Column("most_saved_ns", "ns", "A bound on what the run gains without all of its excess."),
)


def is_one_off(rank: Row) -> bool:
    """Whether a row of `waiting` caused most of the waiting, and most of that in one collective."""
    caused = rank["caused_wait_ns"]
    dominates = caused >= _ONE_OFF_SHARE * rank["group_wait_ns"]
    return bool(dominates and 3 * rank["longest_caused_ns"] > 2 * caused)


def began_late(rank: Row) -> bool:
    """Whether that collective is its first, before which the ranks cannot be compared."""
    return is_one_off(rank) and rank["first_caused_ns"] == rank["longest_caused_ns"]


def least_waiting(waits: Sequence[int]) -> list[int]:
    """The places of the ranks below the widest step between waits. They must be several, no more
    than the rest, and wait at most half as long as any of those."""
    ascending = sorted(waits)
    below, above = max(pairwise(ascending), key=lambda pair: pair[1] - pair[0], default=(0, 0))
    places = [place for place, wait in enumerate(waits) if wait <= below]
    return places if 2 * below <= above and 2 <= len(places) <= len(waits) / 2 else []


def is_notable_delay(time: float, span: int) -> bool:
    return time > 0 and 100 * time >= LEAST_DELAY_PCT * span


def _merge(merger: Merger) -> pa.Table:
    ranks = merger.report("waiting").to_pylist()
    late = {rank["rank_name"]: rank for rank in (*_late_alone(ranks), *_late_together(ranks))}
    times = own_times(merger, ranks) if late else {}
    others = [rank for rank in ranks if rank["rank_name"] not in late]
    rows = []
    for name, rank in late.items():
        excess, most_saved = _excess(rank, others, times)
        if began_late(rank):
            most_saved = round(median(other["exposed_wait_ns"] for other in others))
        if is_notable_delay(most_saved, rank["span_ns"]):
            shared = {"rank_name": name, "most_saved_ns": most_saved}
            rows += [shared | {"part": part, "excess_ns": time} for part, time in excess.items()]
    return pa.Table.from_pylist(rows, schema_of(_COLUMNS))


def _late_alone(ranks: list[Row]) -> Iterator[Row]:
    wait = sum(rank["wait_ns"] for rank in ranks)
    for rank in ranks:
        if not is_notable_delay(rank["delay_ns"] or 0, rank["span_ns"]):
            continue
        # One that waits as long as the rest only passes on the delay of a rank in another group.
        others_wait = (wait - rank["wait_ns"]) / max(1, len(ranks) - 1)
        if 2 * rank["wait_ns"] >= others_wait:
            continue
        if is_one_off(rank) or _chance(rank) * len(ranks) <= _MOST_CHANCE:
            yield rank


def _late_together(ranks: list[Row]) -> list[Row]:
    ranks = [rank for rank in ranks if rank["matched"]]
    late = [ranks[place] for place in least_waiting([rank["wait_ns"] for rank in ranks])]
    if not late or _chance_of_differences(ranks) > _MOST_CHANCE:
        return []
    others_wait = sum(rank["wait_ns"] for rank in ranks) - sum(rank["wait_ns"] for rank in late)
    usual = others_wait / (len(ranks) - len(late))
    return [rank for rank in late if is_notable_delay(usual - rank["wait_ns"], rank["span_ns"])]


def _excess(
    rank: Row, others: list[Row], times: dict[str, Counter[str]]
) -> tuple[dict[str, int], int]:
    """By part, and the most that removing it saves. A host that is only a steady distance behind
    the others is last every time, and its GPU idles where theirs wait. That costs no more than the
    time that their hosts have to spare."""
    own = times[rank["rank_name"]]
    parts = sorted({part for each in times.values() for part in each} - {IN_CALLS})
    excess = {
        part: own[part] - round(median(times[other["rank_name"]][part] for other in others))
        for part in parts
    }
    if excess[HOST] <= max(0, excess[IDLE]):
        return excess, sum(excess.values())

    def spare_time(each: Row) -> int:
        return times[each["rank_name"]][IN_CALLS] + int(each["gained_lead_ns"] or 0)

    spare = round(median(map(spare_time, others))) - spare_time(rank)
    if not is_notable_delay(spare, rank["span_ns"]):
        excess[HOST] = excess[IDLE] = 0
    return excess, sum(excess.values()) - max(0, excess[HOST] + excess[IDLE] - max(0, spare))


def _chance(rank: Row) -> float:
    """Chernoff's bound on the chance that it causes so much, if any member may be last. Collectives
    with unequal waits count as fewer."""
    total = rank["group_wait_ns"]
    share = rank["caused_wait_ns"] / total
    even_share = rank["even_wait_ns"] / total
    if not 0 < even_share < share:
        return 1
    divergence = share * math.log(share / even_share)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - even_share))
    return math.exp(-divergence * total**2 / rank["squared_waits"])


def _chance_of_differences(ranks: list[Row]) -> float:
    """The same bound, on the chance that their waits differ so steadily if the ranks are alike.
    Each rank's summed deviation is then about normal, and their squares add up to a chi-square."""
    squares = sum(
        (rank["wait_ns"] - rank["even_wait_ns"]) ** 2 / rank["squared_deviations"]
        for rank in ranks
        if rank["squared_deviations"]
    )
    ratio = squares / len(ranks)
    if ratio <= 1:
        return 1
    return math.exp(-(len(ranks) - 1) * (ratio - 1 - math.log(ratio)) / 2)


STRAGGLERS = Report(
    "stragglers",
    "",
    _COLUMNS,
    merge=_merge,
    shown=(),
    footer="",
    builds_on=("waiting",),
    revisits_sources=True,
)
