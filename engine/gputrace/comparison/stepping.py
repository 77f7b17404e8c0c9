"""Whether to compare per step, and over which steps."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from gputrace.comparison.capture import Process, Row, process_of
from gputrace.errors import UsageError
from gputrace.model.conventions import COUNTER
from gputrace.model.frameworks import SERVING_PHASES, is_serving_step, serving_phase
from gputrace.model.notes import Note, make_note
from gputrace.model.results import Result
from gputrace.model.units import format_time

_COUNTERS = re.compile(rf"{COUNTER}|[\s#:_]*\d+(?![\dA-Za-z])")
_SOUNDS_LIKE_A_STEP = re.compile(r"step|(?<![a-z])(iter|batch(?!_?norm))", re.IGNORECASE)
_MOST_SKEW = 0.25
"""Of a step."""
_MOST_BACKLOG = 0.01
"""Of all steps' time. More could decide a gate, since it differs from one capture to the next."""


@dataclass(frozen=True)
class Steps:
    name: str
    counts: dict[Process, int]
    start: int
    end: int
    """The steps' elapsed time, from the first to the last, as the options take times. It begins
    after any backlog."""
    backlog_ns: int
    """The backlog that `start` leaves out, if it matters and the options give no window."""
    host_start: int
    host_end: int
    """The same on the host, which may run ahead."""
    complete: bool
    """Whether every process with GPU work has steps."""
    convincing: bool
    """A guess can fall on any repeated region, such as one framework operator."""
    warm_up: int
    """How many slow steps come first."""
    warm_at: int | None
    """When they end, unless that differs too much between processes for one window."""
    host_warm_at: int
    phases: Counter[str]
    """Of a serving engine's steps, in all processes."""
    batches: Counter[str]
    """The same steps, by their whole names."""

    @property
    def count(self) -> str:
        least, most = min(self.counts.values()), max(self.counts.values())
        return f"{least:,}" if least == most else f"{least:,} to {most:,}"

    @property
    def mix(self) -> str:
        by_phase = [f"{count:,} {phase}" for phase, count in sorted(self.phases.items())]
        return ", ".join(by_phase) or f"{self.count} of {self.name}"


def find_steps(results: Result, *, only_repeats: bool = False) -> Steps | None:
    """`only_repeats`: the region is no step. It marks time, so its extents bound the window."""
    rows, devices = (results.reports[name].to_pylist() for name in ("steps", "devices"))
    if not rows:
        return None
    names = Counter(_COUNTERS.sub("", row["name"]) for row in rows)
    ((name, _),) = names.most_common(1)
    served = [row for row in rows if is_serving_step(row["name"])]
    phases = Counter(row["phase"] or "other" for row in served)
    counts = Counter(map(process_of, rows))
    at, length = ("at_ns", "region_ns") if only_repeats else ("elapsed_at_ns", "elapsed_ns")
    start = min(row[at] if only_repeats else row[at] + row["backlog_ns"] for row in rows)
    end = max(row[at] + row[length] for row in rows)
    # One window serves all processes, so it may leave some of a longer backlog in.
    left_out = sum(max(0, start - row[at]) for row in rows if row["backlog_ns"])
    backlog_matters = left_out > _MOST_BACKLOG * sum(row[length] for row in rows)
    host_start = min(row["at_ns"] for row in rows)
    host_end = max(row["at_ns"] + row["host_ns"] for row in rows)
    owns_most = 2 * sum(row["ops"] for row in rows) >= sum(row["ops"] for row in devices)
    sounds_like_a_step = bool(served or _SOUNDS_LIKE_A_STEP.search(name))
    slow_first = [row for row in rows if row["outlier"] == "warm-up"]
    if only_repeats or len(phases) > 1:  # Leaving steps out would change the mix of phases.
        slow_first = []
    warm_up = max((row["index"] + 1 for row in slow_first), default=0)
    host_starts_when_warm = [row["at_ns"] for row in rows if row["index"] >= warm_up]
    return Steps(
        name=" and ".join(sorted(phases)) + " step" if served else name,
        counts=dict(counts),
        start=start,
        end=max(end, start + 1),
        backlog_ns=left_out if backlog_matters and not results.options.windowed else 0,
        host_start=host_start,
        host_end=max(host_end, host_start + 1),
        complete=all(process_of(row) in counts for row in devices if row["span_ns"]),
        convincing=not only_repeats and (owns_most or sounds_like_a_step),
        warm_up=warm_up,
        warm_at=_end_of_step(rows, warm_up - 1, counts),
        host_warm_at=min(host_starts_when_warm, default=host_start),
        phases=phases,
        batches=Counter(row["name"] for row in served),
    )


def _end_of_step(rows: list[Row], index: int, counts: dict[Process, int]) -> int | None:
    ends = [row["elapsed_at_ns"] + row["elapsed_ns"] for row in rows if row["index"] == index]
    if len(ends) != len(counts) or min(counts.values()) <= index + 1:
        return None
    together = max(ends) - min(ends) <= _MOST_SKEW * min(row["median_ns"] for row in rows)
    return int(min(ends)) if together else None


def without_warm_up(sides: list[Steps]) -> tuple[list[Steps], list[Note]]:
    """A slow first step would weigh more in the shorter capture. It goes from both, or neither."""
    count = sum(side.warm_up for side in sides)
    if not count:
        return sides, []
    detail = f"Before: {sides[0].warm_up}. After: {sides[1].warm_up}."
    if any(side.warm_up and side.warm_at is None for side in sides):
        return sides, [make_note("warm_up_kept", count, detail)]
    steady = [
        replace(
            side,
            counts={process: steps - side.warm_up for process, steps in side.counts.items()},
            start=side.start if side.warm_at is None else side.warm_at,
            host_start=side.host_warm_at,
        )
        for side in sides
    ]
    return steady, [make_note("warm_up_left_out", count, detail)]


def decide(
    before: Steps | None, after: Steps | None, wanted: bool | None, named: bool
) -> tuple[bool, list[Note]]:
    """Whether to compare per step, and what to say of it. `named`: the user named the region."""
    for side, steps in (("first", before), ("second", after)):
        if wanted and not (steps and steps.complete):
            where = f"a process of the {side} capture" if steps else f"the {side} capture"
            raise UsageError(f"--per-step: {where} has no steps. Name their region with --step.")
    if before is None or after is None:
        return False, []
    if not _in_proportion(before.phases, after.phases):
        detail = f"Before: {before.mix}. After: {after.mix}."
        if wanted:
            raise UsageError(
                f"--per-step: the steps are unlike mixes of prefill and decode. {detail} "
                "Pick one phase, as with --owned-by decode."
            )
        phase = common_phase([before, after])
        notes = _about_batches(before, after, [phase] if phase else [])
        return False, [make_note("different_phases", 1, detail), *notes]
    per_step, notes = _decide_by_counts(before, after, wanted, named)
    return per_step, notes + _about_batches(before, after, [*SERVING_PHASES, None])


def common_phase(sides: Sequence[Steps | None]) -> str | None:
    """Of the phases that both sides have, the one with the most steps."""
    before, after = (side.phases if side else Counter() for side in sides)
    shared = [phase for phase in SERVING_PHASES if before[phase] and after[phase]]
    return max(shared, key=lambda phase: before[phase] + after[phase], default=None)


def _about_batches(before: Steps, after: Steps, phases: Sequence[str | None]) -> list[Note]:
    """A note if the steps of these phases have other names, or in other proportions."""
    old, new = (
        Counter({name: n for name, n in side.batches.items() if serving_phase(name) in phases})
        for side in (before, after)
    )
    if not old or not new or _in_proportion(old, new):
        return []
    detail = f"Before: {_typical(old, new)}. After: {_typical(new, old)}."
    return [make_note("different_batches", 1, detail)]


def _in_proportion(before: Counter[str], after: Counter[str]) -> bool:
    return _shares(before) == _shares(after)


def _shares(counts: Counter[str]) -> dict[str, Fraction]:
    total = counts.total()
    return {name: Fraction(count, total) for name, count in counts.items()}


def _typical(own: Counter[str], other: Counter[str]) -> str:
    """The name whose share most exceeds its share on the other side."""
    shares, other_shares = _shares(own), _shares(other)
    name = max(shares, key=lambda name: shares[name] - other_shares.get(name, 0))
    return f"{own[name]:,} of {own.total():,} are {name}"


def _decide_by_counts(
    before: Steps, after: Steps, wanted: bool | None, named: bool
) -> tuple[bool, list[Note]]:
    detail = (
        f"Before: {before.count} of {before.name or 'a numbered region'}. "
        f"After: {after.count} of {after.name or 'a numbered region'}."
    )
    differ = set(before.counts.values()) != set(after.counts.values()) or (
        len(before.counts) == len(after.counts)
        and sum(before.counts.values()) != sum(after.counts.values())
    )
    sure = named or (before.convincing and after.convincing and before.name == after.name)
    has_backlog = bool(before.backlog_ns or after.backlog_ns)
    is_per_step_by_default = (differ or has_backlog) and sure and before.complete and after.complete
    if wanted or (wanted is None and is_per_step_by_default):
        if has_backlog:
            detail += (
                f" Work from before the captures is left out: {format_time(before.backlog_ns)} "
                f"and {format_time(after.backlog_ns)}."
            )
        return True, [make_note("per_step", 1, f"{detail} --no-per-step compares whole captures.")]
    if not differ:
        return False, []
    advice = "If these are steps, use --per-step; else name the step with --step."
    return False, [make_note("different_steps", 1, f"{detail} {advice}")]
