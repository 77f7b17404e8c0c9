"""`findings`: the few things most worth knowing, in plain sentences.

A rule speaks when the time at stake is at least `NOTABLE_PCT` of the devices' summed spans. It
states what was measured, and names a cause only where the trace shows one.
"""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from gputrace.model.arrays import to_arrow, to_numpy
from gputrace.model.columns import Column
from gputrace.model.conventions import LAUNCHING_CALL
from gputrace.model.notes import Note
from gputrace.model.units import counted, format_bytes, format_time
from gputrace.reports.finding import Finding
from gputrace.reports.hardware import FINDINGS_BUILD_ON, hardware_findings
from gputrace.reports.spec import Merger, Report

NOTABLE_PCT = 10
MOST_FINDINGS = 5
MANY_LAUNCHES = 50

Row = dict[str, Any]


class Evidence:
    """The other reports, as the rules use them."""

    def __init__(self, merger: Merger) -> None:
        self._merger = merger
        self.devices = self.rows("devices")

    def rows(self, report: str, where: Callable[[pa.Table], pa.Array] | None = None) -> list[Row]:
        rows: list[Row] = self._merger.report(report, where).to_pylist()
        return rows

    def total(self, column: str) -> int:
        return sum(device[column] for device in self.devices)

    def notable(self, time: float) -> bool:
        return time > 0 and 100 * time >= NOTABLE_PCT * self.total("span_ns")

    def stake(self, time: float) -> str:
        spans = "the span" if len(self.devices) == 1 else f"{len(self.devices)} GPUs' spans"
        return f"{format_time(time)} ({100 * time / self.total('span_ns'):.0f}% of {spans})"


def host_starves_gpu(evidence: Evidence) -> Iterator[Finding]:
    """Idle time before the next launch began. Names the narrowest region that holds half of it."""
    idle = evidence.total("idle_host_ns")
    if not evidence.notable(idle):
        return
    text = f"The GPU sat idle for {evidence.stake(idle)} because the host had launched nothing"
    holders = evidence.rows(
        "regions", lambda rows: to_arrow(2 * to_numpy(rows["idle_host_ns"], 0) >= idle)
    )
    command = "-r longest_gaps"
    if region := min(holders, key=lambda row: row["region_ns"], default=None):
        text += f"; the host starves it in {_region_split(region)}"
        if region["ops"]:
            command += f" --within {shlex.quote(region['name'])}"
    yield Finding("host_starves_gpu", idle, f"{text}.", command)


def launch_bound(evidence: Evidence) -> Iterator[Finding]:
    """Many kernels shorter than the median launch call, on a GPU that waits for launches."""
    calls = [row for row in evidence.rows("api") if re.search(LAUNCHING_CALL, row["name"])]
    call = max(calls, key=lambda row: row["count"], default=None)
    if call is None:
        return
    kernels = [row for row in evidence.rows("kernels") if row["median_ns"] is not None]
    tiny = [row for row in kernels if row["median_ns"] < call["median_ns"]]
    count = min(sum(row["count"] for row in tiny), sum(row["count"] for row in calls))
    starved = evidence.total("idle_host_ns") + evidence.total("idle_launch_ns")
    stake = min(starved, round(count * call["median_ns"]))
    if count >= MANY_LAUNCHES and evidence.notable(stake):
        mean = sum(row["total_ns"] for row in tiny) / sum(row["count"] for row in tiny)
        text = (
            f"{count:,} launches are of tiny kernels, which run for {format_time(mean)} on average "
            f"while a launch call takes {format_time(call['median_ns'])}: launch cost accounts for "
            f"up to {evidence.stake(stake)} of idle time."
        )
        yield Finding("launch_bound", stake, text, "-r launches")


def exposed_communication(evidence: Evidence) -> Iterator[Finding]:
    """Communication kernels running with no compute beside them."""
    if evidence.notable(exposed := evidence.total("exposed_comm_ns")):
        text = (
            f"{evidence.stake(exposed)} of communication is exposed, with no compute beside it, "
            f"out of {format_time(evidence.total('comm_ns'))} of communication in all."
        )
        yield Finding("exposed_communication", exposed, text, "-r ranks -r kernels")


def exposed_copies(evidence: Evidence) -> Iterator[Finding]:
    """Time in which only memory ops ran; `pageable_copies` if enough of it may be those."""
    exposed, rows = evidence.total("exposed_memory_ns"), evidence.rows("memory")
    pageable = sum(row["pageable_ns"] or 0 for row in rows)
    if evidence.notable(stake := min(exposed, pageable)):
        size = sum(row["pageable_bytes"] or 0 for row in rows)
        copies = f"Copies of {format_bytes(size)}" if size else "Copies"
        text = (
            f"{copies} from or to pageable memory took "
            f"{evidence.stake(pageable)}; the driver stages those, which pinned memory avoids."
        )
        yield Finding("pageable_copies", stake, text, "-r memory --by region")
    elif evidence.notable(exposed) and evidence.total("ops") > 1:
        text = f"For {evidence.stake(exposed)} the GPU only moved memory, with no compute beside it"
        text += f"; the largest part is {rows[0]['name']}." if rows else "."
        yield Finding("exposed_copies", exposed, text, "-r memory --by region")


def draining_wait(evidence: Evidence) -> Iterator[Finding]:
    """Gaps that open while the launching thread is inside one waiting call."""
    for wait in evidence.rows("waits")[:1]:
        if evidence.notable(wait["total_ns"]):
            text = (
                f"{wait['name']} drains the queue: the GPU ran dry "
                f"{counted(wait['count'], 'time')} while the host waited in it, and then stayed "
                f"idle for {evidence.stake(wait['total_ns'])}."
            )
            yield Finding("draining_wait", wait["total_ns"], text, "-r waits -r longest_gaps")


def allocation_stalls(evidence: Evidence) -> Iterator[Finding]:
    """Idle time while the launching thread allocates, frees or loads modules."""
    if evidence.notable(idle := evidence.total("idle_alloc_ns")):
        text = (
            f"The GPU was idle for {evidence.stake(idle)} while the host allocated or freed "
            "memory, or loaded modules."
        )
        yield Finding("allocation_stalls", idle, text, "-r longest_gaps -r api")


def submitted_but_idle(evidence: Evidence) -> Iterator[Finding]:
    """Idle time inside launch calls (`slow_launches`), or after them (`queued_work`)."""
    if evidence.notable(idle := evidence.total("idle_launch_ns")):
        text = (
            f"The GPU was idle for {evidence.stake(idle)} while the host was inside launch calls."
        )
        yield Finding("slow_launches", idle, text, "-r longest_gaps -r launches")
    if evidence.notable(idle := evidence.total("idle_queued_ns")):
        text = (
            f"The GPU was idle for {evidence.stake(idle)} with work already submitted; the trace "
            "does not show whether a dependency, the driver or the hardware held it."
        )
        yield Finding("queued_work", idle, text, "-r gaps -r gap_histogram")


def unexplained_idle(evidence: Evidence) -> Iterator[Finding]:
    """Idle time before ops with no launch record."""
    if evidence.notable(idle := evidence.total("idle_unknown_ns")):
        text = f"The GPU was idle for {evidence.stake(idle)}, and no launch record shows why."
        yield Finding("unexplained_idle", idle, text, "-r gaps")


def region_gap(evidence: Evidence) -> Iterator[Finding]:
    """In a log of totals: regions whose gap is a tenth of the time of all regions."""
    rows = evidence.rows("regions", lambda rows: rows["idle_ns"].is_null())
    rows = [row for row in rows if row["gap_ns"] is not None]
    whole = sum(row["region_ns"] for row in rows)
    for row in rows:
        if row["gap_ns"] > 0 and 100 * row["gap_ns"] >= NOTABLE_PCT * whole:
            text = (
                f"{format_time(row['gap_ns'])} ({row['gap_pct_of_region']:.1f}% of the region, "
                f"{format_time(row['gap_per_entry_ns'] or 0)} an entry) is neither kernel nor data "
                f"time in {_region_split(row)}; this log does not record why."
            )
            yield Finding("region_gap", row["gap_ns"], text, "-r regions")


RULES: tuple[Callable[[Evidence], Iterator[Finding]], ...] = (
    host_starves_gpu,
    launch_bound,
    exposed_communication,
    exposed_copies,
    draining_wait,
    allocation_stalls,
    submitted_but_idle,
    unexplained_idle,
    region_gap,
)


def _region_split(row: Row) -> str:
    name = row["name"] if len(row["name"]) <= 80 else row["name"][:77] + "..."
    return (
        f"`{name}`, which took {format_time(row['region_ns'])} while its kernels took "
        f"{format_time(row['kernel_ns'])} and its transfers {format_time(row['data_ns'])}"
    )


def _merge(merger: Merger) -> pa.Table:
    evidence = Evidence(merger)
    findings = [finding for rule in RULES for finding in rule(evidence)]
    findings.sort(key=lambda finding: -(finding.at_stake_ns or 0))
    # Counters show no time at stake, so their verdicts come last, but are not crowded out.
    verdicts = hardware_findings(merger) if "metrics" in merger.contents else []
    findings = findings[: MOST_FINDINGS - min(len(verdicts), 2)] + verdicts
    return FINDINGS.table(
        [
            vars(finding) | {"command": f"{merger.invocation} {finding.command}"}
            for finding in findings[:MOST_FINDINGS]
        ]
    )


def _nothing_found(notes: Sequence[Note]) -> str:
    if any(note.code == "no_gpu_work" for note in notes):
        return "The trace holds no GPU work."
    return "Nothing stands out."


FINDINGS = Report(
    "findings",
    f"At most {MOST_FINDINGS} plain sentences, ranked by the time at stake.",
    (
        Column("rule", "text", "The rule that spoke."),
        Column("at_stake_ns", "ns", "The time that the sentence is about. Findings may overlap."),
        Column("text", "prose", "What was measured."),
        Column("command", "prose", "The command that shows more."),
    ),
    merge=_merge,
    drawing="sentences",
    when_empty=_nothing_found,
    shown=("at_stake_ns", "text", "command"),
    footer="",
    builds_on=("devices", "kernels", "memory", "api", "regions", "waits", *FINDINGS_BUILD_ON),
    reads=("timeline", "totals", "metrics"),
    matched=(),
)
