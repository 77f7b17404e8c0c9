"""Running the rules, and choosing the findings that are shown."""

from dataclasses import replace
from functools import partial

import pyarrow as pa

from gputrace.model.notes import doubts_on
from gputrace.model.units import format_instant
from gputrace.reports.finding import Finding, Moment
from gputrace.reports.findings import FINDINGS, MOST_FINDINGS, idle_rules, work_rules
from gputrace.reports.findings.attention import ATTENTION_PARTIALS
from gputrace.reports.findings.coverage import EXTENTS, short_span, unjudged
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.findings.flop_rules import PRODUCTS
from gputrace.reports.findings.lost_events import (
    dropped_events,
    possibly_lost_events,
    stopped_tracing,
)
from gputrace.reports.findings.moments import WORST_OPS, on_all_ranks
from gputrace.reports.findings.small_grids import SMALL_GRIDS
from gputrace.reports.findings.startup import START_UPS, startup_dominates
from gputrace.reports.findings.transfers import TRANSFER_PARTIALS
from gputrace.reports.findings.unusual_step import STEP_TIMES
from gputrace.reports.gaps.awaited import AWAITED_PARTIALS
from gputrace.reports.gaps.grouped import GAP_PARTIALS
from gputrace.reports.hardware.findings import FINDINGS_BUILD_ON, hardware_findings
from gputrace.reports.spec import Merger

_LEAST_VERDICTS = 2
_LEAST_MARGIN_NS = 100_000


def _merge(merger: Merger) -> pa.Table:
    evidence = Evidence(merger)
    of_idle_time, of_work = merger.side_by_side(
        [partial(idle_rules.findings, evidence), partial(work_rules.findings, evidence)]
    )
    timed = [*of_idle_time, *of_work]
    start_up = list(startup_dominates(evidence))
    timed += [finding for finding in start_up if finding.at_stake_ns]
    timed.sort(key=lambda finding: -(finding.at_stake_ns or 0))
    # What has no time at stake comes last, but is not crowded out.
    verdicts = hardware_findings(merger)
    coverage = [finding for finding in start_up if not finding.at_stake_ns]
    if not start_up:
        coverage += short_span(evidence)
    coverage += dropped_events(evidence)
    coverage += stopped_tracing(evidence)
    room = MOST_FINDINGS - len(coverage)
    room_for_timed = room - min(len(verdicts), _LEAST_VERDICTS)
    findings = [*timed[:room_for_timed], *verdicts][:room]
    if not findings and (reasons := unjudged(evidence)):
        merger.note("not_judged", len(reasons), f"{'; '.join(reasons)}.")
    # A routine warning takes only a place that is free. Its note is shown in any case.
    ranked = [*findings, *coverage, *possibly_lost_events(evidence)][:MOST_FINDINGS]
    return FINDINGS.table([_row(evidence, finding) for finding in ranked])


def _row(evidence: Evidence, finding: Finding) -> dict[str, object]:
    merger = evidence.merger
    sentences = [finding.text]
    if doubts := doubts_on(finding.rests_on, merger.source_notes):
        sentences.append(f"This is in doubt, as {' and '.join(doubts)}.")
    row: dict[str, object] = {
        "rule": finding.rule,
        "at_stake_ns": finding.at_stake_ns,
        "text": " ".join([*sentences, finding.remedy]),
        "command": f"{merger.invocation} {finding.command}",
    }
    if moment := finding.moment:
        row |= {
            "start_ns": moment.start_ns,
            "end_ns": moment.end_ns,
            "source": merger.source_name(moment.source_index),
            "process": moment.process,
            "device": moment.device,
            "export_command": _export_command(evidence, moment),
        }
    return row


def _export_command(evidence: Evidence, moment: Moment) -> str:
    margin = max((moment.end_ns - moment.start_ns) // 2, _LEAST_MARGIN_NS)
    moment = on_all_ranks(evidence, moment)
    start, end = moment.start_ns - margin, moment.end_ns + margin
    flags = [f"--start {format_instant(start)}"] if start > 0 else []
    flags += [f"--end {format_instant(end)}", "-o moment.json.gz"]
    return " ".join([evidence.merger.export_invocation, *flags])


RANKING = replace(
    FINDINGS,
    name="ranking",
    merge=_merge,
    partials=(
        *idle_rules.IDLE_PARTIALS,
        GAP_PARTIALS,
        AWAITED_PARTIALS,
        EXTENTS,
        WORST_OPS,
        PRODUCTS,
        SMALL_GRIDS,
        *ATTENTION_PARTIALS,
        START_UPS,
        STEP_TIMES,
        *TRANSFER_PARTIALS,
    ),
    builds_on=(
        "devices",
        "kernels",
        "memory",
        "page_faults",
        "api",
        "regions",
        "categories",
        "gaps",
        "waits",
        "members",
        "waiting",
        "stragglers",
        "late_hosts",
        *FINDINGS_BUILD_ON,
    ),
)
