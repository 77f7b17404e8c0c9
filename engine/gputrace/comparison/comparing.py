"""Runs both sides of a comparison, and puts the result together."""

import inspect
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import pyarrow as pa

from gputrace import opening
from gputrace.comparison import changes
from gputrace.comparison.capture import Capture, Row, read_capture
from gputrace.comparison.described import described, note
from gputrace.comparison.gates import check, parse_gate
from gputrace.comparison.result import Comparison
from gputrace.comparison.stepping import Steps, decide, find_steps, without_warm_up
from gputrace.errors import UsageError
from gputrace.ingest.discover import Input
from gputrace.model.notes import Note
from gputrace.model.options import Options
from gputrace.model.rows import matching_rows
from gputrace.reports.spec import Report
from gputrace.trace import Trace

_OPENING = frozenset(inspect.signature(opening.open).parameters) - {"inputs"}
_BESIDE_THE_POINT = ("no_steps", "missing_metrics")


@dataclass(frozen=True)
class _Side:
    sources: list[dict[str, str]]
    notes: list[Note]
    capture: Capture


def diff(
    before: Trace | Input | Iterable[Input],
    after: Trace | Input | Iterable[Input],
    *,
    fail_on: str | Iterable[str] | None = None,
    per_step: bool | None = None,
    **options: Any,
) -> Comparison:
    """What changed between two captures: the span, then kernels, regions and metrics.

    Args:
        before: What `gputrace.open` takes, or an open trace, which stays open.
        after: Likewise.
        fail_on: Gates, such as "5%" or "kernel:gemm=10%". The result's `failed` is their outcome.
        per_step: By default, only if the captures hold different numbers of steps.
        options: Those of `gputrace.open` and, except for `by`, of `Trace.aggregate`.

    Raises:
        TraceError: An input cannot be read, an option is wrong, or a gate names nothing.
    """
    gates = list(map(parse_gate, [fail_on] if isinstance(fail_on, str) else fail_on or ()))
    for_opening = {name: options.pop(name) for name in _OPENING & options.keys()}
    parsed = Options.parse(**options)
    if parsed.by:
        raise UsageError("diff adds up all processes and devices, and takes no `by`")
    selecting = options | {"top": None, "match": None, "by": None}
    with ExitStack() as stack:
        traces = [
            side
            if isinstance(side, Trace)
            else stack.enter_context(opening.open(side, **for_opening))
            for side in (before, after)
        ]
        steps = [find_steps(trace.aggregate(["steps", "devices"], **selecting)) for trace in traces]
        per_step, notes = decide(steps[0], steps[1], per_step, parsed.step is not None)
        if per_step and not parsed.windowed:
            steady, warm_up_notes = without_warm_up([found for found in steps if found])
            steps, notes = [*steady], notes + warm_up_notes
        old, new = (
            _measure(label, trace, found if per_step else None, selecting, parsed.windowed)
            for label, trace, found in zip(("before", "after"), traces, steps, strict=True)
        )
    rows = _rows(old.capture, new.capture, per_step)
    rows["gates"] = [row for gate in gates for row in check(gate, old.capture, new.capture, rows)]
    reports = {
        name: described(name, per_step)
        for name in rows
        if rows[name] or name not in ("metrics", "gates")
    }
    tables = {name: _table(report, rows[name], parsed.match) for name, report in reports.items()}
    return Comparison(
        old.sources + new.sources,
        {
            name: table[: parsed.top if reports[name].matched else None]
            for name, table in tables.items()
        },
        [*notes, *_caveats(old.capture, new.capture), *old.notes, *new.notes],
        reports,
        tables,
        parsed.top,
        per_step=per_step,
        failed=any(row["failed"] for row in rows["gates"]),
        _work=changes.work_row(old.capture, new.capture),
    )


def _measure(
    label: str, trace: Trace, steps: Steps | None, options: dict[str, Any], windowed: bool
) -> _Side:
    # Start-up does not grow with the number of steps, so it would not divide evenly.
    hull = steps.hull if steps and not windowed else {}
    by = {"by": ["process"] if steps else None}
    timed = trace.aggregate(["devices", "kernels", "regions"], **options | hull | by)
    measured = trace.aggregate(["metrics", "instructions"], **options)
    notes = {(each.code, each.message): each for each in (*timed.notes, *measured.notes)}
    if any(len(table) for table in (*timed.reports.values(), *measured.reports.values())):
        notes = {key: each for key, each in notes.items() if each.code != "empty_selection"}
    return _Side(
        [source | {"side": label} for source in trace.sources],
        [
            replace(each, message=f"{label.capitalize()}: {each.message}")
            for each in notes.values()
            if each.code not in _BESIDE_THE_POINT
        ],
        read_capture(timed, measured, steps.counts if steps else None),
    )


def _rows(before: Capture, after: Capture, per_step: bool) -> dict[str, list[Row]]:
    return {
        "span": changes.span_rows(before, after),
        "kernels": changes.kernel_rows(before, after, per_step),
        "regions": changes.region_rows(before, after, per_step),
        "metrics": changes.metric_rows(before, after),
    }


def _caveats(before: Capture, after: Capture) -> list[Note]:
    notes = []
    if not (before.gpus and after.gpus):
        notes.append(note("no_span", (not before.gpus) + (not after.gpus), ""))
    elif before.gpus != after.gpus:
        notes.append(note("different_devices", 1, f"Before: {before.gpus}. After: {after.gpus}."))
    if before.profiled != after.profiled:
        notes.append(note("profiled_durations", 1, ""))
    return notes


def _table(report: Report, rows: list[Row], match: str | None) -> pa.Table:
    def plain(value: Any, kind: pa.DataType) -> Any:
        return float(value) if isinstance(value, Fraction | int) and kind == pa.float64() else value

    kinds = {column.name: column.type for column in report.columns}
    table = report.table(
        [{name: plain(row.get(name), kind) for name, kind in kinds.items()} for row in rows]
    )
    return matching_rows(table, report.matched, match) if match and report.matched else table
