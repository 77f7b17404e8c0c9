"""That the profiler's record is not whole, mostly by its own word."""

from collections.abc import Iterator

from gputrace.model.units import counted
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence

_SIGNS_OF_LOSS = {
    "launches_without_work": "launches with no GPU work",
    "unlinked_ops": "ops with no launch",
}


def dropped_events(evidence: Evidence) -> Iterator[Finding]:
    if count := evidence.note_counts.get("dropped_events"):
        text = f"The profiler says that it dropped {counted(count, 'record')} of CUDA."
        yield from _finding(evidence, text)


def stopped_tracing(evidence: Evidence) -> Iterator[Finding]:
    if count := evidence.note_counts.get("gpu_tracing_stopped"):
        yield Finding(
            rule="lost_events",
            at_stake_ns=None,
            text=(
                f"The GPU's record ends early: {count:,} matrix products or convolutions follow "
                "the last call of its runtime. The steps and regions after that only seem idle."
            ),
            remedy="The profiler's buffers may have filled: capture fewer steps.",
            command="-r steps -r regions",
        )


def possibly_lost_events(evidence: Evidence) -> Iterator[Finding]:
    """The warning that Nsight Systems gives when a capture stops before its program does."""
    if "dropped_events" in evidence.note_counts:
        return
    for note in evidence.merger.source_notes:
        if note.code == "possibly_lost_events":
            yield from _finding(evidence, note.message)


def _finding(evidence: Evidence, text: str) -> Iterator[Finding]:
    with_rows = [name for name in ("devices", "api", "regions") if evidence.merger.has_rows(name)]
    if with_rows:
        yield Finding(
            rule="lost_events",
            at_stake_ns=None,
            text=f"{text}{_signs(evidence)}",
            remedy=(
                "To be safe, synchronise before the capture stops, and let the program end by "
                "itself."
            ),
            command=f"-r {with_rows[0]}",
        )


def _signs(evidence: Evidence) -> str:
    counts = evidence.note_counts
    signs = [
        f"{sign} ({counts[code]:,})" for code, sign in _SIGNS_OF_LOSS.items() if code in counts
    ]
    if signs:
        return f" The trace has {' and '.join(signs)}."
    if evidence.devices:
        return " The launches and ops on record show no sign of a loss."
    return ""
