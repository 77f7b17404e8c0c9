"""Ranks that pass work on to each other, as the stages of a pipeline do.

All stages wait while it fills and drains, so the slowest is no straggler by its waits.
"""

from statistics import median

from gputrace.model.collectives import MESSAGE_KINDS
from gputrace.reports.collectives.stragglers import LEAST_DELAY_PCT
from gputrace.reports.findings.evidence import Evidence, total

_FILLING = (
    "If this is a pipeline, its stages wait there while it fills and drains: use more "
    "micro-batches, or an interleaved schedule. -r what_if says what a faster network would save."
)


def pipeline_remedy(evidence: Evidence) -> str | None:
    """None unless sends and receives take most of the communication of several ranks."""
    merger = evidence.merger
    if not merger.has_rows("members"):
        return None
    ranks = evidence.query(
        "stages",
        members=merger.relation("members"),
        devices=merger.relation("devices"),
        message_kinds=list(MESSAGE_KINDS),
    )
    in_messages = total(ranks, "message_ns")
    if len(ranks) < 2 or 2 * in_messages <= total(ranks, "communication_ns"):
        return None
    busiest, *others = ranks
    usual = median(rank["own_share"] for rank in others)
    sentences = ["Most of it is in sends and receives."]
    if 100 * (busiest["own_share"] - usual) >= LEAST_DELAY_PCT:
        sentences.append(
            f"Take work off {busiest['rank_name']}, which spends {busiest['own_share']:.0%} of its "
            f"span on other things, against a median of {usual:.0%}."
        )
    return " ".join([*sentences, _FILLING])
