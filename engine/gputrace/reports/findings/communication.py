"""The finding on communication with no compute beside it, and on why ranks wait in it."""

from collections.abc import Iterator
from statistics import median

from gputrace.model.units import format_time
from gputrace.reports.collectives.rank_names import named_together
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence, total
from gputrace.reports.findings.moments import worst_of
from gputrace.reports.findings.pipelines import pipeline_remedy
from gputrace.reports.findings.straggler import find_stragglers, is_among_busy_hosts
from gputrace.reports.spec import Row

_WITH_NO_MATCH = "Look for a late rank; else overlap it with compute, or send less."
_PARTLY_MATCHED = "The unmatched part may be either: see which collectives it is in."
_LATE_HOSTS = (
    "The last rank is mostly one whose GPU had idled for its host. Start with the hosts: -r host "
    "shows what they do."
)
_UNEVEN_STEPS = (
    "The trace shows neither a slow rank nor late hosts behind it. Even out the work of each step "
    "among the ranks, as by sequence length, or synchronise less often."
)


def exposed_communication(evidence: Evidence) -> Iterator[Finding]:
    """Communication kernels running with no compute beside them."""
    exposed = evidence.total("exposed_comm_ns")
    if not evidence.notable(exposed):
        return
    ranks = evidence.rows("waiting")
    text = (
        f"{evidence.stake(exposed)} of communication is exposed, with no compute beside it, out "
        f"of {format_time(evidence.total('comm_ns'))} in all."
    )
    if ranks:
        split, remedy = _split(evidence, ranks, exposed)
        command = "-r collectives -r ranks"
    else:
        split = "That includes any waiting for other ranks."
        remedy = pipeline_remedy(evidence) or _WITH_NO_MATCH
        command = "-r ranks -r collectives" if evidence.has_ranks else "-r devices -r collectives"
    yield Finding(
        rule="exposed_communication",
        at_stake_ns=exposed,
        text=f"{text} {split}",
        remedy=remedy,
        command=command,
        rests_on=("busy_ns",),
        moment=worst_of(evidence, "exposed_comm_ns"),
    )


def _split(evidence: Evidence, ranks: list[Row], exposed: int) -> tuple[str, str]:
    """The sentence that divides it, and the remedy for its largest part."""
    wait = total(ranks, "exposed_wait_ns")
    transfer = total(ranks, "exposed_transfer_ns")
    rest = exposed - wait - transfer
    text = f"Of that, {format_time(wait)} is waiting for the last rank"
    if rest:
        text += f", {format_time(transfer)} is transfer, and {format_time(rest)} is unmatched."
    else:
        text += f", and {format_time(transfer)} is transfer."
    if rest > max(wait, transfer):
        return text, pipeline_remedy(evidence) or _PARTLY_MATCHED
    if transfer >= wait and evidence.lacks_ranks:
        return text, (
            "Waiting for the ranks that are not given counts as transfer, so add those first. If "
            "it stays, overlap it with compute, or send less."
        )
    if transfer >= wait:
        return text, "Overlap it with compute, or send less; compare its bandwidth with the link's."
    first_waits = total(ranks, "first_wait_ns")
    if 3 * first_waits > 2 * _waits(ranks):
        return text, (
            "Most of the waiting is in the first collective, so it may come from how the captures "
            "began. Capture more steps, or leave it out with --start."
        )
    stragglers = find_stragglers(evidence)
    if not stragglers and (remedy := pipeline_remedy(evidence)):
        return text, remedy
    cause = _cause_of_waiting(evidence, ranks, stragglers)
    return text, f"A faster network would not remove the waiting. {cause}"


def _cause_of_waiting(evidence: Evidence, ranks: list[Row], stragglers: list[Row]) -> str:
    if stragglers:
        if all(map(is_among_busy_hosts, stragglers)):
            return _LATE_HOSTS
        return f"Look at {_names(stragglers)}."
    mean_wait = total(ranks, "exposed_wait_ns") / len(ranks)
    if any(2 * row["delay_ns"] > mean_wait for row in evidence.rows("late_hosts")):
        return _LATE_HOSTS
    usual = median(rank["wait_ns"] for rank in ranks)
    early = [rank for rank in ranks if rank["wait_ns"] > 2 * usual]
    if 3 * _waits(early) > 2 * _waits(ranks):
        return (
            f"Most of it is on {_names(early)}, with less work or a faster GPU than the rest. Move "
            "work there, or speed up all the others."
        )
    return _UNEVEN_STEPS


def _waits(ranks: list[Row]) -> int:
    return total(ranks, "wait_ns")


def _names(ranks: list[Row]) -> str:
    return named_together([rank["rank_name"] for rank in ranks])
