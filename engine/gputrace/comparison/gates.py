"""`--fail-on [WHAT=]LIMIT`: what is checked, and whether it got worse by more than that."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import pyarrow as pa

from gputrace.comparison.breakdowns import holds, in_categories, in_modules, in_operators
from gputrace.comparison.capture import (
    DEVICE_TIMES,
    Amount,
    Capture,
    Figures,
    Row,
)
from gputrace.comparison.changes import percent, work_row
from gputrace.errors import UsageError
from gputrace.model.groupings import MODULE, OPERATOR
from gputrace.model.units import format_time, parse_time
from gputrace.timeline.category_rules import OTHER


@dataclass(frozen=True)
class _Breakdown:
    report: str
    work_under: Callable[[Capture, set[str]], Figures]
    unattributed: str
    """The name of the work that could belong to any other."""
    needs: str


_BREAKDOWNS = {
    "category": _Breakdown("categories", in_categories, OTHER, "the times of all its kernels"),
    "operator": _Breakdown(
        "operators",
        in_operators,
        OPERATOR.lacking,
        "operators, which need ProfilerActivity.CPU or emit_nvtx()",
    ),
    "module": _Breakdown(
        "modules", in_modules, MODULE.lacking, "modules, which need with_stack=True"
    ),
}
_KINDS = ("kernel", "region", "metric", *_BREAKDOWNS)
_PERCENT = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))\s*%")
_EXAMPLES = (
    "as in 5%, idle_ns=2ms, kernel:gemm=10%, category:gemm=5%, operator:aten::mm=5%, "
    "module:Attention=5%, region:forward=5% or metric:NAME=5%"
)


class HiddenWork(UsageError):
    """A gate would pass, but what it measures may only have lost its name."""


@dataclass(frozen=True)
class Gate:
    text: str
    kind: str
    """One of `_KINDS`, or `column`."""
    target: str
    """Empty for the whole: the span, or the summed work where there is no span."""
    limit: Fraction
    relative: bool
    falling: bool
    """Whether less is worse, as for a hit rate."""

    def is_exceeded(self, old: Amount | float, new: Amount | float) -> bool:
        worse = Fraction(old) - Fraction(new) if self.falling else Fraction(new) - Fraction(old)
        return worse > (self.limit * abs(Fraction(old)) if self.relative else self.limit)

    def error(self, cause: str) -> UsageError:
        return UsageError(f"--fail-on {self.text}: {cause}")


def parse_gate(text: str) -> Gate:
    if not isinstance(text, str):
        raise UsageError(f"--fail-on takes text, {_EXAMPLES}; not {text!r}")
    what, _, limit = (part.strip() for part in text.rpartition("="))
    kind, colon, target = what.partition(":")
    if not colon:
        kind = "column"
        target = f"{what.removesuffix('_ns')}_ns" if what else ""
    relative = _PERCENT.fullmatch(limit)
    try:
        amount = Fraction(relative[1]) / 100 if relative else Fraction(parse_time(limit))
    except UsageError:
        raise UsageError(f"--fail-on {text}: give a percentage or a time, {_EXAMPLES}") from None
    gate = Gate(
        text,
        kind,
        target,
        limit=abs(amount),
        relative=bool(relative),
        falling=limit.startswith("-"),
    )
    if colon and (kind not in _KINDS or not target):
        raise gate.error(
            f"name a kernel, a region, a metric, a category, an operator or a module, {_EXAMPLES}"
        )
    if kind == "column" and target and target not in DEVICE_TIMES:
        raise gate.error(f"the columns are {', '.join(DEVICE_TIMES)}; or name more, {_EXAMPLES}")
    if gate.falling and kind != "metric":
        raise gate.error("only a metric takes a limit below 0")
    if kind == "metric" and not relative:
        raise gate.error("a metric takes a percentage")
    return gate


def check(gate: Gate, before: Capture, after: Capture, rows: dict[str, list[Row]]) -> list[Row]:
    """One row for each time that the gate names; there is at least one."""
    return _outcomes(gate, _figures(gate, before, after, rows))


def check_metric(gate: Gate, metrics: pa.Table) -> list[Row]:
    """One row for each kernel that has the metric."""
    import pyarrow.compute as pc

    found = metrics.filter(pc.equal(metrics["metric"], gate.target))
    if not len(found):
        raise gate.error("no kernel has this metric in both captures")
    return _outcomes(gate, found.to_pylist())


def _outcomes(gate: Gate, figures: list[Row]) -> list[Row]:
    outcomes = []
    for figure in figures:
        old, new = figure["before"], figure["after"]
        if old is None or new is None:
            raise gate.error(f"a capture gives no time for {figure['name']}")
        outcome = {
            "change_pct_of_before": percent(new - old, old),
            "failed": gate.is_exceeded(old, new),
        }
        outcomes.append({"gate": gate.text} | figure | outcome)
    return outcomes


def _figures(gate: Gate, before: Capture, after: Capture, rows: dict[str, list[Row]]) -> list[Row]:
    if gate.kind in _BREAKDOWNS:
        return [_of_breakdown(gate, before, after, rows)]
    if gate.kind == "column" and before.gpus and after.gpus:
        name = gate.target or "span_ns"
        row = {"before_ns": before.devices[name], "after_ns": after.devices[name]}
        return [_summed(name, [row])]
    if gate.kind == "column" and gate.target:
        raise gate.error("this needs a timeline of GPU work in both captures")
    # An empty capture would otherwise pass as a great improvement.
    for side, capture in (("first", before), ("second", after)):
        if not (capture.regions if gate.kind == "region" else capture.kernels):
            lacking = "regions" if gate.kind == "region" else "kernels"
            raise gate.error(f"the {side} capture holds no {lacking}")
        if gate.kind == "column" and capture.missing_kernel_ns != 0:
            advice = "Give the whole table, or name a kernel, as in kernel:gemm=10%"
            raise gate.error(f"the {side} capture is a summary with rows missing. {advice}")
    if gate.kind == "column":
        work = work_row(before, after)
        return [_summed(work["name"], [work])]
    found = _named(gate, rows[f"{gate.kind}s"])
    if gate.kind == "kernel" and len(found) > 1:
        return [_summed(f"{len(found):,} kernels", found)]
    return [_summed(row["name"], [row]) for row in found]  # Regions nest, so they are not added.


def _of_breakdown(gate: Gate, before: Capture, after: Capture, rows: dict[str, list[Row]]) -> Row:
    """The work of all the rows that the gate names, each op once."""
    breakdown = _BREAKDOWNS[gate.kind]
    for side, capture in (("first", before), ("second", after)):
        if not (capture.kernels and holds(capture, gate.kind)):
            raise gate.error(f"the {side} capture lacks {breakdown.needs}")
    found = _named(gate, rows[breakdown.report])
    wanted = {name for row in found for name in row["spellings"]}
    old, new = (breakdown.work_under(side, wanted) for side in (before, after))
    names = {row["name"] for row in found}
    name = found[0]["name"] if len(names) == 1 else f"{len(names):,} {breakdown.report}"
    if breakdown.unattributed not in wanted:
        old_rest = breakdown.work_under(before, {breakdown.unattributed})["total_ns"] or 0
        new_rest = breakdown.work_under(after, {breakdown.unattributed})["total_ns"] or 0
        _check_not_hidden(gate, old, new, more_unattributed=new_rest - old_rest)
    return {"name": name, "unit": "ns", "before": old["total_ns"], "after": new["total_ns"]}


def _check_not_hidden(gate: Gate, old: Figures, new: Figures, more_unattributed: Amount) -> None:
    """Work that moves into a graph loses its operator, and an unknown kernel has no category."""
    was, now = old["total_ns"], new["total_ns"]
    if was is None or now is None or gate.is_exceeded(was, now):
        return
    has_fewer_ops = (new["count"] or 0) < (old["count"] or 0)
    if has_fewer_ops and gate.is_exceeded(was, now + more_unattributed):
        raise HiddenWork(
            f"--fail-on {gate.text}: the second capture has fewer such ops, and "
            f"{format_time(float(more_unattributed))} more in {_BREAKDOWNS[gate.kind].unattributed}"
            ", which may be the same work. Gate on the span instead"
        )


def _named(gate: Gate, rows: list[Row]) -> list[Row]:
    if exact := [row for row in rows if gate.target in row["spellings"]]:
        return exact
    try:
        search = re.compile(gate.target).search
    except re.error as error:
        raise gate.error(f"this is no {gate.kind}'s name, and no pattern: {error}") from None
    if found := [row for row in rows if any(map(search, row["spellings"]))]:
        return found
    raise gate.error(f"no {gate.kind} of either capture matches {gate.target!r}")


def _summed(name: str, rows: list[Row]) -> Row:
    figure: Row = {"name": name, "unit": "ns"}
    for side in ("before", "after"):
        times = [row[f"{side}_ns"] for row in rows]
        figure[side] = None if None in times else sum(times)
    return figure
