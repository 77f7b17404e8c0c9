"""What a finding on idle time says of its longest gap."""

import re

from gputrace.model.conventions import ALLOCATING_CALL, WAITING_CALL
from gputrace.model.units import format_instant, format_time
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.findings.host_causes import between, spent_in
from gputrace.reports.findings.queued_waits import awaited_op
from gputrace.reports.spec import Row
from gputrace.reports.wording import quoted
from gputrace.timeline.occupants import LEAST_PART

_CALLS_OF_CAUSE = {"idle_sync_ns": WAITING_CALL, "idle_alloc_ns": ALLOCATING_CALL}

_FUNCTIONS = ("mpi", "os", "frame", "sample")
"""Evidence that a gap's call, operator and region do not already give."""


def is_mostly_one_gap(evidence: Evidence, cause: str) -> bool:
    return any(2 * gap[cause] > evidence.total(cause) for gap in evidence.long_gaps)


def about_long_gap(evidence: Evidence, cause: str, whole: str = "it") -> str:
    """A sentence on the gap that holds most of a cause's time, or a notable part of the span."""
    gap = max(evidence.long_gaps, key=lambda gap: gap[cause], default=None)
    if gap is None:
        return ""
    if is_mostly_one_gap(evidence, cause):
        text = f" {format_time(gap[cause])} of {whole} is one gap"
    elif evidence.notable(gap[cause]):
        text = f" The longest gap is {format_time(gap[cause])}"
    else:
        return ""
    text += f", at {format_instant(gap['at_ns'])}"
    if len(evidence.devices) > 1:
        text += f" on {_device_of(evidence, gap)}"
    if 2 * gap["profiler_ns"] > gap["duration_ns"]:
        return f"{text}, with {format_time(gap['profiler_ns'])} in the profiler's own work."
    if cause == "idle_queued_ns" and gap["awaited"]:
        return f"{text}, {between(gap)}, waiting for {awaited_op(evidence, gap)}."
    return f"{text}, {between(gap)}{_host_during(gap, cause)}."


def _host_during(gap: Row, cause: str) -> str:
    """A clause on what the host was in, or nothing."""
    if cause in _CALLS_OF_CAUSE and not re.search(_CALLS_OF_CAUSE[cause], gap["call"] or ""):
        return ""
    part = gap["host_part_ns"] if cause == "idle_host_ns" else None
    if part and gap["evidence"] in _FUNCTIONS and LEAST_PART * part > gap["duration_ns"]:
        return f", with {spent_in(gap['host'], gap['evidence'], part)}"
    if places := [quoted(gap[column]) for column in ("call", "operator", "region") if gap[column]]:
        return f", with the host in {', in '.join(places)}"
    if part and gap["evidence"] == "none" and 2 * part > gap["duration_ns"]:
        return ", with the host mostly outside any recorded call or region"
    return ""


def _device_of(evidence: Evidence, gap: Row) -> str:
    text = "a GPU" if gap["device"] is None else f"GPU {gap['device']}"
    return f"{text} of {evidence.process_name(gap)}" if evidence.has_ranks else text
