"""Findings on communication, and on the rank that the others wait for."""

from collections.abc import Iterator

from gputrace.model.units import counted, format_time
from gputrace.reports.collectives import own_time
from gputrace.reports.collectives.stragglers import began_late, is_one_off
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.findings.moments import longest_wait, worst_of
from gputrace.reports.findings.pipelines import pipeline_remedy
from gputrace.reports.spec import Row
from gputrace.reports.wording import joined_with_and, quoted

_MOST_NAMED = 3
_LEAST_PART = 0.15
"""Of all by which a rank exceeds the median."""

_PARTS = {
    own_time.HOST: "idle time for want of launches",
    own_time.IDLE: "other idle time",
    own_time.COPIES: "copies and memsets",
}
_REMEDIES = {
    own_time.HOST: (
        "Look at that rank's host: data loading, logging, garbage collection, or cores that it "
        "shares."
    ),
    own_time.IDLE: "See what its GPU waits for between ops.",
    own_time.COPIES: "Compare its copies with the others': their size, pinning and PCIe link.",
}
_SLOW_KERNELS = (
    "If its inputs are larger, balance the work; if they are alike, check that GPU's clocks, "
    "power and temperature."
)
_WITH_NO_MATCH = "Look for a late rank; else overlap it with compute, or send less."
_PARTLY_MATCHED = "The unmatched part may be either: see which collectives it is in."
_WITH_NO_STRAGGLER = (
    "A faster network would not remove the waiting, and no one rank is slower than the rest. "
    "If the GPUs also idle for their hosts, start there; else even out the work of each step "
    "among the ranks, or synchronise less often."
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
    wait = sum(rank["exposed_wait_ns"] for rank in ranks)
    transfer = sum(rank["exposed_transfer_ns"] for rank in ranks)
    rest = exposed - wait - transfer
    text = f"Of that, {format_time(wait)} is waiting for the last rank"
    if rest:
        text += f", {format_time(transfer)} is transfer, and {format_time(rest)} is unmatched."
    else:
        text += f", and {format_time(transfer)} is transfer."
    if rest > max(wait, transfer):
        return text, pipeline_remedy(evidence) or _PARTLY_MATCHED
    if transfer >= wait and _lacks_ranks(evidence):
        return text, (
            "Waiting for the ranks that are not given counts as transfer, so add those first. If "
            "it stays, overlap it with compute, or send less."
        )
    if transfer >= wait:
        return text, "Overlap it with compute, or send less; compare its bandwidth with the link's."
    first_waits = sum(rank["first_wait_ns"] for rank in ranks)
    all_waits = sum(rank["wait_ns"] for rank in ranks)
    if 3 * first_waits > 2 * all_waits:
        return text, (
            "Most of the waiting is in the first collective, so it may come from how the captures "
            "began. Capture more steps, or leave it out with --start."
        )
    if stragglers := _stragglers(evidence):
        return text, f"A faster network would not remove the waiting. Look at {_names(stragglers)}."
    return text, pipeline_remedy(evidence) or _WITH_NO_STRAGGLER


def straggler(evidence: Evidence) -> Iterator[Finding]:
    """A rank that comes last to collectives so often, or by so much, that the others stand idle."""
    ranks = evidence.rows("waiting")
    stragglers = _stragglers(evidence)
    if not stragglers:
        return
    worst, *others = stragglers
    caused = worst["caused_wait_ns"]
    sentences = [
        f"The other ranks waited {format_time(caused)} in all for {worst['rank_name']}, which is "
        f"{caused / worst['group_wait_ns']:.0%} of the waiting in its collectives. It came last to "
        f"{worst['late']:,} of {worst['matched']:,}."
    ]
    if began_late(worst):
        sentences.append(
            f"{format_time(worst['first_caused_ns'])} of that is in the first, so it may come from "
            "how the captures began."
        )
        remedy = "Capture more steps to see whether it recurs."
    else:
        if is_one_off(worst):
            longest = format_time(worst["longest_caused_ns"])
            sentences.append(f"{longest} of that is in one collective, so it may not recur.")
        difference, remedy = _difference(evidence, worst)
        sentences.append(difference)
    if others:
        sentences.append(f"Also late: {_names(others)}.")
    if _lacks_ranks(evidence):
        sentences.append("A rank that is not given may be later still.")
    exposed = sum(rank["exposed_wait_ns"] for rank in ranks if rank not in stragglers)
    yield Finding(
        rule="straggler",
        at_stake_ns=min(exposed, sum(rank["caused_wait_ns"] for rank in stragglers)),
        text=" ".join(sentences),
        remedy=remedy,
        command="-r ranks -r categories --by source --by device",
        rests_on=("busy_ns",),
        moment=longest_wait(evidence, worst["rank_name"]),
    )


def _difference(evidence: Evidence, late: Row) -> tuple[str, str]:
    """Where its own time exceeds the median rank's, and the remedy for the largest part."""
    excess = {
        row["part"]: row["excess_ns"]
        for row in evidence.rows("stragglers")
        if row["rank_name"] == late["rank_name"] and row["excess_ns"] > 0
    }
    largest, *rest = sorted(excess, key=lambda part: (-excess[part], part))[:_MOST_NAMED]
    least_named = _LEAST_PART * sum(excess.values())
    parts = [largest, *(part for part in rest if excess[part] >= least_named)]
    described = [f"{format_time(excess[part])} more in {_part_name(part)}" for part in parts]
    text = f"Against the median of the others, it has {joined_with_and(described)}."
    return text, _REMEDIES.get(largest, _SLOW_KERNELS)


def _part_name(part: str) -> str:
    return _PARTS.get(part) or f"{quoted(part)} kernels"


def _stragglers(evidence: Evidence) -> list[Row]:
    """Their rows of `waiting`, the worst first."""
    names = {row["rank_name"] for row in evidence.rows("stragglers")}
    stragglers = (rank for rank in evidence.rows("waiting") if rank["rank_name"] in names)
    return sorted(stragglers, key=lambda rank: -rank["caused_wait_ns"])


def _names(ranks: list[Row]) -> str:
    names = [rank["rank_name"] for rank in ranks[:_MOST_NAMED]]
    if more := len(ranks) - len(names):
        names.append(counted(more, "other"))
    return joined_with_and(names)


def _lacks_ranks(evidence: Evidence) -> bool:
    return any(note.code == "missing_ranks" for note in evidence.merger.notes_of("waiting"))
