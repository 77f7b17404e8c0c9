"""`stragglers`: the ranks that hold the others up, and what each spends more time on than they do.

No user asks for it. Being last is no proof, since every collective has a last. A straggler is last
more often than chance explains, and also takes longer over its own work.
"""

import math
from collections import Counter
from collections.abc import Iterator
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
    Column("excess_ns", "ns", "What it spends on that beyond the median of the other ranks."),
)


def is_one_off(rank: Row) -> bool:
    """Whether a row of `waiting` caused most of the waiting, and most of that in one collective."""
    caused = rank["caused_wait_ns"]
    dominates = caused >= _ONE_OFF_SHARE * rank["group_wait_ns"]
    return bool(dominates and 3 * rank["longest_caused_ns"] > 2 * caused)


def began_late(rank: Row) -> bool:
    """Whether that collective is its first, before which the ranks cannot be compared."""
    return is_one_off(rank) and rank["first_caused_ns"] == rank["longest_caused_ns"]


def _merge(merger: Merger) -> pa.Table:
    ranks = merger.report("waiting").to_pylist()
    suspects = list(_late_ranks(ranks))
    times = own_times(merger, ranks) if suspects else {}
    rows = []
    for rank in suspects:
        others = [other for other in ranks if other is not rank]
        excess = _excess(rank, others, times)
        if began_late(rank):
            cost = median(other["exposed_wait_ns"] for other in others)
        else:
            cost = sum(excess.values())
        if _is_notable(cost, rank["span_ns"]):
            for part, time in excess.items():
                rows.append({"rank_name": rank["rank_name"], "part": part, "excess_ns": time})
    return pa.Table.from_pylist(rows, schema_of(_COLUMNS))


def _late_ranks(ranks: list[Row]) -> Iterator[Row]:
    wait = sum(rank["wait_ns"] for rank in ranks)
    for rank in ranks:
        if not _is_notable(rank["delay_ns"] or 0, rank["span_ns"]):
            continue
        # One that waits as long as the rest only passes on the delay of a rank in another group.
        others_wait = (wait - rank["wait_ns"]) / max(1, len(ranks) - 1)
        if 2 * rank["wait_ns"] > others_wait:
            continue
        if is_one_off(rank) or _chance(rank) * len(ranks) <= _MOST_CHANCE:
            yield rank


def _excess(rank: Row, others: list[Row], times: dict[str, Counter[str]]) -> dict[str, int]:
    """By part. A host that is only a steady distance behind the others is last every time, and its
    GPU idles where theirs wait. That costs nothing, unless their hosts have time to spare."""
    own = times[rank["rank_name"]]
    parts = sorted({part for each in times.values() for part in each} - {IN_CALLS})
    excess = {
        part: own[part] - round(median(times[other["rank_name"]][part] for other in others))
        for part in parts
    }

    def spare_time(each: Row) -> int:
        return times[each["rank_name"]][IN_CALLS] + int(each["gained_lead_ns"] or 0)

    spare = median(map(spare_time, others)) - spare_time(rank)
    if excess[HOST] > max(0, excess[IDLE]) and not _is_notable(spare, rank["span_ns"]):
        excess[HOST] = excess[IDLE] = 0
    return excess


def _is_notable(time: float, span: int) -> bool:
    return time > 0 and 100 * time >= LEAST_DELAY_PCT * span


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
