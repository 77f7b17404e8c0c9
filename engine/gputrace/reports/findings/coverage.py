"""What the findings do not cover."""

from collections.abc import Iterator

import pyarrow as pa

from gputrace.model.notes import doubts_on
from gputrace.model.units import counted, format_time
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.hardware.findings import FINDINGS_BUILD_ON, without_verdict
from gputrace.reports.spec import Extract
from gputrace.timeline.selection import Selection

LITTLE_PCT = 50

_SCHEMA = pa.schema(dict.fromkeys(("before_ns", "span_ns", "after_ns"), pa.int64()))
_UNCOUNTED = ("os_calls", "mpi_calls", "samples", "profiler_work")
"""What the events cover must not depend on whether these were traced too."""
_LACKING = {
    "no_gpu_work": "the trace holds no GPU work",
    "failed_launches": "a profiled launch failed, so its counters say nothing",
}


def _extents(selection: Selection) -> pa.Table:
    """The time that each process's events cover before, from first to last, and after its ops."""
    rows = []
    for process in selection.processes:
        if not process.runs["ops"] or process.faults:  # Lost work may lie outside the span.
            continue
        start, end = process.extent(without=_UNCOUNTED)
        first = process.runs["ops"].first_start
        last = process.runs["ops"].last_end
        rows.append({"before_ns": first - start, "span_ns": last - first, "after_ns": end - last})
    return pa.Table.from_pylist(rows, _SCHEMA)


EXTENTS = Extract("extents", _extents, schema=lambda keys: _SCHEMA)


def short_span(evidence: Evidence) -> Iterator[Finding]:
    """Every other figure is of the span, which may be a small part of what the user waited for."""
    if evidence.merger.options.narrowed or not evidence.devices:
        return
    (total,) = evidence.query("extents")
    if not total["processes"]:
        return
    before, span, after = (total[name] / total["processes"] for name in _SCHEMA.names)
    whole = before + span + after
    if 100 * span >= LITTLE_PCT * whole:
        return
    share = f"{span / whole:.1%}" if 1000 * span >= whole else "under 0.1%"
    each = "" if total["processes"] == 1 else ", on average for a process"
    yield Finding(
        rule="short_span",
        at_stake_ns=None,
        text=(
            f"The span of GPU work is only {format_time(span)} ({share}) of the "
            f"{format_time(whole)} captured{each}: {format_time(before)} pass before the first op "
            f"and {format_time(after)} after the last."
        ),
        remedy="If that time matters, look at start-up and shut-down on the host first.",
        command="-r api -r regions" if evidence.merger.has_rows("regions") else "-r api",
    )


def unjudged(evidence: Evidence) -> list[str]:
    """Why the rules' silence proves little."""
    merger = evidence.merger
    reasons = [reason for code, reason in _LACKING.items() if code in evidence.note_counts]
    if "timeline" not in merger.contents:
        reasons.append("idle time, overlap and launch cost need a timeline")
    elif not evidence.total("span_ns") and "no_gpu_work" not in evidence.note_counts:
        reasons.append("no GPU work is selected")
    reasons += doubts_on(("idle_ns",), merger.source_notes)
    if any(note.code == "unmatched_metrics" for note in merger.notes_of("kernel_metrics")):
        reasons.append("some profiled kernels match none of the timeline")
    if unknown := without_verdict(merger):
        kernels = counted(unknown, "kernel")
        reasons.append(f"what limits {kernels} is unknown without SM and memory throughputs")
        return reasons
    lacking = [
        report
        for report in FINDINGS_BUILD_ON
        if any(note.code == "missing_metrics" for note in merger.notes_of(report))
    ]
    if lacking:
        reasons.append(f"counters are missing for {', '.join(lacking)}")
    return reasons
