"""The finding on idle time before the next launch began."""

import shlex
from collections.abc import Iterator

from gputrace.model.conventions import WAITING_CALL
from gputrace.model.units import format_time
from gputrace.reports.finding import Finding
from gputrace.reports.findings.blocked_python import blocked_python_ns
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.findings.gap_sentences import about_long_gap, is_mostly_one_gap
from gputrace.reports.findings.host_causes import HostCauses
from gputrace.reports.findings.host_remedies import REMEDY_OF_WAITING, known_remedy
from gputrace.reports.findings.launch_bound import MANY_WAITS
from gputrace.reports.findings.moments import worst_of
from gputrace.reports.findings.other_gpus import (
    mostly_waits_for_other_gpus,
    other_gpus_ns,
    remedy_of_other_gpus,
)
from gputrace.reports.findings.region_idle import idle_regions, narrowest
from gputrace.reports.findings.startup import may_be_start_up
from gputrace.reports.findings.uneven_gpus import with_uneven_gpus
from gputrace.reports.spec import Row
from gputrace.reports.wording import quoted


def host_starves_gpu(evidence: Evidence) -> Iterator[Finding]:
    idle = evidence.total("idle_host_ns")
    if not evidence.notable(idle):
        return
    text = f"The GPU sat idle for {evidence.stake(idle)} because the host had launched nothing"
    is_one_gap = is_mostly_one_gap(evidence, "idle_host_ns")
    command = "-r host -r longest_gaps" if is_one_gap else "-r host -r gaps -r longest_gaps"
    causes = HostCauses(evidence)
    regions = idle_regions(evidence, idle)
    region = narrowest(regions)
    if region and not causes.is_named(region["name"]):
        text += f"; {format_time(region['idle_ns'])} of that passed in {quoted(region['name'])}"
        if not is_one_gap and evidence.merger.options.within is None:
            command += f" --within={shlex.quote(region['name'])}"
    functions = causes.functions()
    long_gap = about_long_gap(
        evidence, "idle_host_ns", whole="the idle time" if functions else "it"
    )
    text += f".{functions}{long_gap or causes.neighbours()}"
    remedy = "Do less on the host between launches, or overlap it with GPU work."
    blocked = blocked_python_ns(evidence)
    if mostly_waits_for_other_gpus(evidence):
        text += f" The host was waiting for another GPU for {format_time(other_gpus_ns(evidence))}."
        remedy = remedy_of_other_gpus(evidence)
    elif 2 * blocked >= idle:
        text += f" Python was in a sleep, lock, queue or socket for {format_time(blocked)}."
        remedy = REMEDY_OF_WAITING
    elif is_one_gap:
        remedy = _remedy_of_one_gap(evidence)
    elif wait := _habitual_wait(evidence, idle):
        text += (
            f" The host does not run ahead: {wait['count']:,} of the gaps open while it waits in "
            f"{wait['name']}."
        )
        remedy = "Do less on the host between launches, or wait less often so that it overlaps."
    remedy += causes.advice() + causes.overhead()
    finding = Finding(
        rule="host_starves_gpu",
        at_stake_ns=idle,
        text=text,
        remedy=known_remedy(idle, regions, causes.rows) or remedy,
        command=command,
        rests_on=("idle_ns", "idle_host_ns"),
        moment=worst_of(evidence, "idle_host_ns"),
    )
    yield with_uneven_gpus(evidence, finding)


def _remedy_of_one_gap(evidence: Evidence) -> str:
    gap = max(evidence.long_gaps, key=lambda gap: gap["idle_host_ns"])
    if may_be_start_up(evidence, gap):
        return "If that is start-up, leave it out with --start; else shorten it, or overlap it."
    return "Shorten what the host does there, or overlap it with GPU work."


def _habitual_wait(evidence: Evidence, idle: int) -> Row | None:
    """A call that opens most of the idle time, and waits long enough to have hidden much of it."""
    waited = {row["name"]: row["total_ns"] for row in evidence.calls(WAITING_CALL)}
    for wait in evidence.rows("waits"):
        could_hide = min(wait["total_ns"], waited.get(wait["name"], 0))
        if wait["count"] >= MANY_WAITS and 2 * could_hide >= idle:
            return wait
    return None
