"""Sentences on what the host was doing while the GPU waited, and between which ops."""

import numpy as np

from gputrace.model.arrays import to_numpy
from gputrace.model.conventions import MPI_DOMAIN
from gputrace.model.units import format_time
from gputrace.reports.findings.evidence import Evidence, total
from gputrace.reports.findings.long_gaps import device_spans
from gputrace.reports.gaps.host import UNNAMED_PCT, host_search
from gputrace.reports.spec import Row
from gputrace.reports.wording import function_of, joined_with_and, quoted
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice

SHORT_GAP_NS = 300_000
SHORT_GAP_PARTS = 10_000
"""Findings do not look into a gap whose host part is shorter than both that time and this part of
the span. Such gaps are most of a large trace's, and `-r host` has them."""

LEADING_PCT = 20
FOLLOWING_PCT = 10
"""Of the host's idle time: for the first function to be named, and for the others."""
MOST_NAMED = 3

_UNNAMED = ("region", "none")


def _not_short(piece: Slice, gaps: Rows) -> Rows:
    least = np.minimum(SHORT_GAP_NS, device_spans(piece, gaps) // SHORT_GAP_PARTS)
    return gaps.where(gaps["launch_start"] - gaps["start"] >= least)


HOST_CAUSES = host_search("host_causes", _not_short)


class HostCauses:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._idle = evidence.total("idle_host_ns")
        self.rows = evidence.query("host_causes")
        self._named = self._standing_out()

    def is_named(self, region: str) -> bool:
        """Whether `functions` names it. Profilers also record MPI calls and operators as ranges."""
        return region.removeprefix(f"{MPI_DOMAIN}:") in [row["name"] for row in self._named]

    def functions(self) -> str:
        """Empty if none stands out."""
        if not self._named:
            return ""
        parts = [spent_in(row["name"], row["evidence"], row["idle_ns"]) for row in self._named]
        listed = joined_with_and(parts)
        studied = format_time(total(self.rows, "idle_ns"))
        if studied == format_time(self._idle):
            return f" The host spent {listed}."
        return f" In the longer gaps ({studied}) the host spent {listed}."

    def advice(self) -> str:
        """Empty unless much of the time has no name, and more than `functions` names."""
        unnamed = [row for row in self.rows if row["evidence"] in _UNNAMED]
        time = total(unnamed, "idle_ns")
        named_time = total(self._named, "idle_ns")
        if time <= named_time or not self._reaches(time, UNNAMED_PCT):
            return ""
        return f" No call or function is on record for {format_time(time)}. {unnamed[0]['advice']}"

    def overhead(self) -> str:
        """Empty unless Python frames were recorded, and short gaps can hold most of the time."""
        if not any(row["evidence"] == "frame" for row in self.rows):
            return ""
        gaps = self._evidence.merger.report("gaps")
        if_short = SHORT_GAP_NS * to_numpy(gaps["count"])
        if 2 * np.minimum(to_numpy(gaps["idle_host_ns"]), if_short).sum() < self._idle:
            return ""
        return " Recording stacks slows the host: check this on a capture without with_stack."

    def neighbours(self) -> str:
        """Empty unless much of the time lies between the same two ops."""
        (pair,) = self._evidence.query("host_neighbours")
        if not self._reaches(pair["idle_ns"], LEADING_PCT):
            return ""
        time = format_time(pair["idle_ns"])
        part = "All" if time == format_time(self._idle) else time
        return f" {part} of the idle time lies {between(pair)}."

    def _standing_out(self) -> list[Row]:
        named = [row for row in self.rows if row["evidence"] not in _UNNAMED]
        if not named or not self._reaches(named[0]["idle_ns"], LEADING_PCT):
            return []
        return [row for row in named[:MOST_NAMED] if self._reaches(row["idle_ns"], FOLLOWING_PCT)]

    def _reaches(self, time: int, pct: int) -> bool:
        return 100 * time >= pct * self._idle


def between(gap: Row) -> str:
    before = quoted(function_of(gap["before"]))
    after = quoted(function_of(gap["after"]))
    return f"between {before} and {after}"


def spent_in(name: str, evidence: str, time: int) -> str:
    if evidence == "sample":
        return f"about {format_time(time)} in {quoted(name)} (sampled)"
    return f"{format_time(time)} in {quoted(name)}"
