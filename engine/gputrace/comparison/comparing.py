"""Runs both sides of a comparison, and puts the result together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import pyarrow as pa

from gputrace.comparison import caveats, changes, profiles, summaries
from gputrace.comparison.breakdowns import breakdown_rows, on_common_evidence
from gputrace.comparison.capture import WORK_GROUPING, Capture, Row, read_capture
from gputrace.comparison.chosen_pairs import NamePair, resolve
from gputrace.comparison.described import described
from gputrace.comparison.gates import Gate, HiddenWork, check, check_metric
from gputrace.comparison.profile_changes import profile_tables
from gputrace.comparison.repeats import common_region, repeated_kernel
from gputrace.comparison.stepping import Steps, common_phase, decide, find_steps, without_warm_up
from gputrace.errors import UsageError
from gputrace.execution.sections import section_of
from gputrace.metrics.kernel_names import base_name
from gputrace.model.description import Description
from gputrace.model.notes import Note, make_note
from gputrace.model.options import ReportOptions
from gputrace.model.results import ComparisonResult, Result, Section, tables_of

Aggregate = Callable[[Sequence[str], ReportOptions], Result]
"""Gives the named reports of one capture."""

_IRRELEVANT_NOTES = ("no_steps", "missing_metrics", "unmatched_kernels", "unmatched_metrics")
_ONLY_WITH_ROWS = (
    "categories",
    "operators",
    "modules",
    "memory",
    "api",
    "verdicts",
    "figures",
    "metrics",
    "gates",
)


@dataclass(frozen=True)
class _Side:
    sources: list[dict[str, str]]
    notes: list[Note]
    capture: Capture


@dataclass(frozen=True)
class _Repeat:
    """The figures of one repeat, in captures that hold different numbers of them."""

    name: str
    before: Capture
    after: Capture


def compare(
    sides: tuple[Aggregate, Aggregate],
    options: ReportOptions,
    *,
    gates: Sequence[Gate],
    per_step: bool | None,
    pairs: Sequence[NamePair],
) -> ComparisonResult:
    selecting = replace(options, top=None, match=None)
    steps = _find_steps(sides, selecting, per_step)
    per_step, notes = decide(steps[0], steps[1], per_step, options.step is not None)
    has_different_steps = any(note.code == "different_steps" for note in notes)
    if (per_step or has_different_steps) and not options.windowed:
        steady, warm_up_notes = without_warm_up([found for found in steps if found])
        steps = list(steady)
        if per_step:
            notes += warm_up_notes
    old = _measure("before", sides[0], steps[0] if per_step else None, selecting)
    new = _measure("after", sides[1], steps[1] if per_step else None, selecting)
    before, after = on_common_evidence(old.capture, new.capture, selecting)
    chosen = resolve(pairs, before.kernels, after.kernels)
    repeat = None
    if has_different_steps:
        repeat = _repeat_of_steps(sides, steps, selecting)
    elif any(note.code == "different_phases" for note in notes):
        repeat = _repeat_of_phase(sides, common_phase(steps), selecting)
    elif None in steps and (kernel := repeated_kernel(before, after, chosen)):
        name = base_name(kernel.name)
        counts = f"Before: {kernel.before:,} of {name}. After: {kernel.after:,}."
        detail = f"{counts} Nearly all kernels changed in count alike."
        notes.append(make_note("different_steps", 1, detail))
        repeat = _Repeat(name, before.divided_by(kernel.before), after.divided_by(kernel.after))
    rows = _rows(before, after, per_step, chosen)
    tables = _tables(rows, per_step) | profile_tables(before.profiles, after.profiles, chosen)
    if before.is_summary or after.is_summary:
        summarised = [side(summaries.READS, selecting) for side in sides]
        tables |= _tables(summaries.summary_rows(summarised), per_step)
    outcomes = []
    for gate in gates:
        if gate.kind == "metric":
            outcomes += check_metric(gate, tables["metrics"])
        else:
            outcomes += check(gate, before, after, rows)
    if repeat:
        outcomes += _gates_per_repeat(gates, repeat, chosen)
    tables |= _tables({"gates": outcomes}, per_step)
    sections = [
        _section(described(name, per_step), table, options)
        for name, table in tables.items()
        if len(table) or name not in _ONLY_WITH_ROWS
    ]
    return ComparisonResult(
        sources=old.sources + new.sources,
        reports=tables_of(sections),
        notes=[
            *notes,
            *caveats.unlike_captures(before, after),
            *caveats.renamed_kernels(rows),
            *old.notes,
            *new.notes,
        ],
        sections=sections,
        options=options,
        per_step=per_step,
        failed=any(row["failed"] for row in outcomes),
        work=changes.work_row(before, after),
        per_repeat=_per_repeat(repeat) if repeat else None,
    )


def _find_steps(
    sides: Sequence[Aggregate], options: ReportOptions, per_step: bool | None
) -> list[Steps | None]:
    """Where there are none, any repeated region can still show that the amounts of work differ."""
    steps = [find_steps(aggregate(["steps", "devices"], options)) for aggregate in sides]
    if options.step is not None:
        pairs = zip(sides, steps, strict=True)
        return [_with_all_phases(aggregate, found, options) for aggregate, found in pairs]
    if None not in steps:
        return steps
    before, after = (side(["regions"], options).reports["regions"].to_pylist() for side in sides)
    name, differs = common_region(before, after) or (None, False)
    if name is None or not (differs or per_step):
        return steps
    naming = replace(options, step=name)
    return [find_steps(side(["steps", "devices"], naming), only_repeats=True) for side in sides]


def _with_all_phases(
    aggregate: Aggregate, steps: Steps | None, options: ReportOptions
) -> Steps | None:
    """`step` may name only decode steps, but the prefills between them would be divided too."""
    if steps is None or not steps.phases:
        return steps
    every = find_steps(aggregate(["steps", "devices"], replace(options, step=None)))
    return replace(steps, phases=every.phases) if every and every.phases else steps


def _repeat_of_steps(
    sides: Sequence[Aggregate], steps: Sequence[Steps | None], options: ReportOptions
) -> _Repeat:
    before, after = (
        _measure("", side, found, options).capture for side, found in zip(sides, steps, strict=True)
    )
    names = dict.fromkeys(found.name or "a numbered region" for found in steps if found)
    before, after = on_common_evidence(before, after, options)
    return _Repeat(" and ".join(names), before, after)


def _repeat_of_phase(
    sides: Sequence[Aggregate], phase: str | None, options: ReportOptions
) -> _Repeat | None:
    if phase is None or options.owned_by is not None:
        return None
    owned = replace(options, owned_by=phase, step=None)
    steps = [find_steps(aggregate(["steps", "devices"], owned)) for aggregate in sides]
    return None if None in steps else _repeat_of_steps(sides, steps, owned)


def _gates_per_repeat(
    gates: Sequence[Gate], repeat: _Repeat, chosen: Sequence[NamePair]
) -> list[Row]:
    rows = _rows(repeat.before, repeat.after, per_step=True, chosen=chosen)
    outcomes = []
    for gate in gates:
        if gate.kind == "metric":
            continue
        try:
            outcomes += check(gate, repeat.before, repeat.after, rows)
        except HiddenWork:
            raise
        except UsageError:
            # It held for the whole captures, so what it names may only lie outside the repeats.
            continue
    return [row | {"name": f"{row['name']} per repeat"} for row in outcomes]


def _per_repeat(repeat: _Repeat) -> dict[str, Any] | None:
    row = changes.whole_row(repeat.before, repeat.after)
    if not row["before_ns"] or row["after_ns"] is None:
        return None
    times = {name: float(row[name]) for name in ("before_ns", "after_ns", "change_pct_of_before")}
    return {"repeat": repeat.name, "name": row["name"], **times}


def _measure(
    label: str, aggregate: Aggregate, steps: Steps | None, options: ReportOptions
) -> _Side:
    timing = options
    entered = None
    if steps:
        timing = options.grouped_by(("process",))
        if not options.windowed:  # Start-up does not grow with the steps, so it would not divide.
            timing = replace(timing, start=steps.start, end=steps.end)
            on_host = replace(timing, start=steps.host_start, end=steps.host_end)
            if on_host != timing:
                entered = aggregate(["regions"], on_host)
    timed = aggregate(["devices", "kernels", "regions"], timing)
    work = aggregate(["categories"], timing.grouped_by((*timing.by, *WORK_GROUPING)))
    measured = aggregate(profiles.READS, options)
    irrelevant = set(_IRRELEVANT_NOTES)
    if any(len(table) for table in (*timed.reports.values(), *measured.reports.values())):
        irrelevant.add("empty_selection")
    sources = [source | {"side": label} for source in timed.sources]
    notes = [
        replace(note, message=f"{label.capitalize()}: {note.message}")
        for note in dict.fromkeys((*timed.notes, *measured.notes))
        if note.code not in irrelevant
    ]
    step_counts = steps.counts if steps else None
    capture = read_capture(timed, work, measured, steps=step_counts, entered=entered)
    return _Side(sources, notes, capture)


def _rows(
    before: Capture, after: Capture, per_step: bool, chosen: Sequence[NamePair]
) -> dict[str, list[Row]]:
    breakdowns = breakdown_rows(before, after)
    return {
        "span": changes.span_rows(before, after),
        "categories": breakdowns["categories"],
        "kernels": changes.kernel_rows(before, after, per_step, chosen),
        "operators": breakdowns["operators"],
        "modules": breakdowns["modules"],
        "regions": changes.region_rows(before, after, per_step),
    }


def _tables(rows: dict[str, list[Row]], per_step: bool) -> dict[str, pa.Table]:
    return {name: _table(described(name, per_step), own) for name, own in rows.items()}


def _table(description: Description, rows: list[Row]) -> pa.Table:
    def plain(value: Any, kind: pa.DataType) -> Any:
        return float(value) if isinstance(value, Fraction | int) and kind == pa.float64() else value

    kinds = {column.name: column.type for column in description.columns}
    return description.table(
        [{name: plain(row.get(name), kind) for name, kind in kinds.items()} for row in rows]
    )


def _section(description: Description, table: pa.Table, options: ReportOptions) -> Section:
    # The parts of the span and the gates are always whole.
    return section_of(description, [table], options if description.matched else ReportOptions())
