"""The finding on the ranks that the others wait for."""

from collections.abc import Iterator
from statistics import mean

from gputrace.model.units import format_time
from gputrace.reports.collectives import own_time
from gputrace.reports.collectives.rank_names import named_together
from gputrace.reports.collectives.stragglers import began_late, is_one_off
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence, total
from gputrace.reports.findings.host_causes import HOST_CAUSES, spent_in
from gputrace.reports.findings.host_remedies import known_remedy
from gputrace.reports.findings.moments import longest_wait
from gputrace.reports.spec import Row
from gputrace.reports.wording import joined_with_and, quoted

_MOST_NAMED = 3
_LEAST_PART = 0.15
"""Of all by which a rank exceeds the median."""
_MOST_OWN_WAIT = 0.125
"""Of the others' mean. A rank that is slow in every step stays well below it."""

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
_SEVERAL = "Speeding up only one of them may gain little. See what they share, such as a machine."


def straggler(evidence: Evidence) -> Iterator[Finding]:
    """Ranks that come last to collectives so often, or by so much, that the others stand idle."""
    stragglers = find_stragglers(evidence)
    if not stragglers:
        return
    worst = stragglers[0]
    sentences = [_waited_for(evidence, stragglers)]
    command = "-r ranks -r categories --by source --by device"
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
        else:
            sentences += _doubt(evidence, stragglers)
        parts = _largest_parts(worst["excess"])
        sentences.append(_difference(stragglers, parts))
        remedy = _REMEDIES.get(parts[0], _SLOW_KERNELS)
        if parts[0] == own_time.HOST:
            about_host, remedy = _about_host(evidence, worst)
            sentences += about_host
            command = "-r ranks -r host --by source --by process"
        if len(stragglers) > 1:
            remedy += f" {_SEVERAL}"
    if evidence.lacks_ranks:
        sentences.append("A rank that is not given may be later still.")
    yield Finding(
        rule="straggler",
        at_stake_ns=_stake(evidence, stragglers),
        text=" ".join(sentences),
        remedy=remedy,
        command=command,
        rests_on=("busy_ns",),
        moment=longest_wait(evidence, worst["rank_name"]),
    )


def find_stragglers(evidence: Evidence) -> list[Row]:
    """Their rows of `waiting`, the worst first, with `most_saved_ns` and `excess` by part."""
    found: dict[str, Row] = {}
    for row in evidence.rows("stragglers"):
        own = found.setdefault(row["rank_name"], {"excess": {}})
        own["excess"][row["part"]] = row["excess_ns"]
        own["most_saved_ns"] = row["most_saved_ns"]
    ranks = (rank for rank in evidence.rows("waiting") if rank["rank_name"] in found)
    stragglers = (rank | found[rank["rank_name"]] for rank in ranks)
    return sorted(stragglers, key=lambda rank: -rank["caused_wait_ns"])


def is_among_busy_hosts(late: Row) -> bool:
    """Whether most of its extra time would move to the other hosts, and not be saved."""
    return bool(2 * late["most_saved_ns"] < sum(late["excess"].values()))


def _others(evidence: Evidence, stragglers: list[Row]) -> list[Row]:
    names = {rank["rank_name"] for rank in stragglers}
    return [rank for rank in evidence.rows("waiting") if rank["rank_name"] not in names]


def _doubt(evidence: Evidence, stragglers: list[Row]) -> list[str]:
    """The tests of chance take collectives to be independent, which those of one step are not."""
    usual = mean(rank["wait_ns"] for rank in _others(evidence, stragglers))
    late = max(stragglers, key=lambda rank: rank["wait_ns"])
    if late["wait_ns"] <= _MOST_OWN_WAIT * usual:
        return []
    waited = f"At other times {late['rank_name']} waited {format_time(late['wait_ns'])} itself"
    return [f"{waited}, so in a capture of few steps this may be by chance."]


def _stake(evidence: Evidence, stragglers: list[Row]) -> int:
    others = _others(evidence, stragglers)
    caused = sum(
        len(others) * rank["most_saved_ns"] if is_among_busy_hosts(rank) else rank["caused_wait_ns"]
        for rank in stragglers
    )
    return int(min(caused, total(others, "exposed_wait_ns")))


def _waited_for(evidence: Evidence, stragglers: list[Row]) -> str:
    caused = total(stragglers, "caused_wait_ns")
    names = named_together([rank["rank_name"] for rank in stragglers])
    text = f"The other ranks waited {format_time(caused)} in all for {names}, which is"
    if len(stragglers) > 1:
        waits = sum(rank["wait_ns"] for rank in evidence.rows("waiting"))
        return f"{text} {min(1, caused / waits):.0%} of all waiting."
    (late,) = stragglers
    return (
        f"{text} {caused / late['group_wait_ns']:.0%} of the waiting in its collectives. It came "
        f"last to {late['late']:,} of {late['matched']:,}."
    )


def _largest_parts(excess: dict[str, int]) -> list[str]:
    largest, *rest = sorted(excess, key=lambda part: (-excess[part], part))[:_MOST_NAMED]
    least_named = _LEAST_PART * sum(time for time in excess.values() if time > 0)
    return [largest, *(part for part in rest if excess[part] >= least_named)]


def _difference(stragglers: list[Row], parts: list[str]) -> str:
    worst = stragglers[0]
    who = "it" if len(stragglers) == 1 else worst["rank_name"]
    excess = worst["excess"]
    described = [f"{format_time(excess[part])} more in {_part_name(part)}" for part in parts]
    return f"Against the median of the others, {who} has {joined_with_and(described)}."


def _part_name(part: str) -> str:
    return _PARTS.get(part) or f"{quoted(part)} kernels"


def _about_host(evidence: Evidence, late: Row) -> tuple[list[str], str]:
    """Sentences, and the remedy."""
    sentences = []
    idle = late["excess"][own_time.HOST]
    causes = _extra_host_time(evidence, late)
    if causes and 2 * causes[0]["idle_ns"] >= idle:
        spent = spent_in(causes[0]["name"], causes[0]["evidence"], causes[0]["idle_ns"])
        sentences.append(f"Beyond the other hosts, its own spent {spent} while the GPU waited.")
    if is_among_busy_hosts(late):
        saved = format_time(late["most_saved_ns"])
        sentences.append(f"All hosts are busy, so matching theirs would save at most {saved}.")
    return sentences, known_remedy(idle, [], causes) or _REMEDIES[own_time.HOST]


def _extra_host_time(evidence: Evidence, late: Row) -> list[Row]:
    """What its host did more of than the mean other one, the most first."""
    if not evidence.merger.has_partial(HOST_CAUSES.name):
        return []
    return evidence.query(
        "extra_host_time",
        source_index=late["source_index"],
        process=late["process"],
        others=max(1, len(evidence.gpus_by_process) - 1),
    )
