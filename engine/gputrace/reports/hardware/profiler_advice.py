"""The `profiler_advice` report: the messages of the profiler's own rules, as it wrote them."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from gputrace.model.columns import Column
from gputrace.reports.hardware.figures import KERNEL_NAME, table_of
from gputrace.reports.hardware.launches import GROUPINGS, Launches
from gputrace.reports.spec import Extract, Merger, Report
from gputrace.runtime.sql import sql_file
from gputrace.timeline.selection import Selection


def _extract(selection: Selection) -> Iterator[pa.Table]:
    if selection.store.parts("rule_messages"):
        launches = Launches(selection).with_durations()
        yield selection.query(sql_file(__file__, "longest_messages"), launches=launches)


MESSAGES = Extract("longest_messages", _extract, reads="metrics")


def messages(merger: Merger, **grouping: Any) -> pa.Table:
    """`grouping` overrides the run's."""
    if not merger.has_partial(MESSAGES.name):
        return table_of([], REPORT.columns)
    return merger.query(sql_file(__file__, "profiler_advice"), **grouping)


REPORT = Report(
    name="profiler_advice",
    summary="What the profiler's own rules say of each kernel's longest launch, in their words.",
    columns=(
        KERNEL_NAME,
        Column("from_launch", "id", "The launch that the message is about."),
        Column("section", "text", "The section of the export that holds the message."),
        Column("rule", "text", "The profiler's name for the rule. A text page has none."),
        Column("severity", "text", "`OPT` (an optimisation), `INF`, `WRN` or `ERR`."),
        Column(
            "speedup_pct",
            "percent",
            "The profiler's estimate of what following the message gains. Estimates do not add up.",
            "est. speedup",
        ),
        Column(
            "speedup_scope",
            "text",
            "`global` if the estimate is of the kernel's time, `local` if of one unit's use.",
            "scope",
        ),
        Column("message", "prose", "The profiler's words, unchanged."),
    ),
    merge=messages,
    heading="The profiler's advice, in its own words",
    shown=("name", "speedup_pct", "speedup_scope", "severity", "message"),
    footer="Words and estimates are the profiler's, not gputrace's. Estimates do not add up.",
    when_empty=lambda notes: "None. Only the details page holds it, as CSV or text.",
    default_rows=2,
    partials=(MESSAGES,),
    reads=("metrics",),
    needs=("rule_messages",),
    only_with_rows=True,
    by=GROUPINGS,
    matched=("name", "rule", "message"),
)
