"""The `metrics` report: every metric, combined over launches by the rule that fits its type."""

from collections.abc import Iterator

import pyarrow as pa

from gputrace.metrics.combining import DURATION, combining_rule
from gputrace.model.arrays import columns_of, in_one_chunk, to_numpy
from gputrace.model.columns import Column
from gputrace.reports.hardware.figures import KERNEL_NAME
from gputrace.reports.hardware.launches import GROUPINGS, Launches, captured, launch_keys
from gputrace.reports.spec import Extract, Merger, Report
from gputrace.runtime.sql import sql_file
from gputrace.timeline.selection import Selection
from gputrace.timeline.texts import Texts

_RULES = pa.schema(
    [
        ("number", pa.int32()),
        *((name, pa.string()) for name in ("metric", "unit", "nature", "numerator", "denominator")),
        ("scale", pa.float64()),
        ("per_second", pa.bool_()),
    ]
)


def _rules(selection: Selection) -> pa.Table:
    kinds = captured(selection).to_pylist()
    names = {DURATION, *(kind["metric"] for kind in kinds)}
    rules = []
    for number, kind in enumerate(kinds):
        rule = combining_rule(kind["metric"], kind["unit"], names)
        per_second = rule.denominator == DURATION
        rules.append(kind | vars(rule) | {"number": number, "per_second": per_second})
    return pa.Table.from_pylist(rules, _RULES)


def _sums(selection: Selection) -> Iterator[pa.Table]:
    launches = Launches(selection).with_durations()
    sql = sql_file(__file__, "metric_sums")
    return selection.batches(sql, launches=launches, rules=_rules(selection))


def _merge(merger: Merger) -> Iterator[pa.Table]:
    """Names are long and rows are many, so numbers stand for kernels and metrics in the query."""
    names = merger.query(sql_file(__file__, "profiled_names"))
    kinds = merger.query(sql_file(__file__, "metric_kinds"))
    kernel_names = Texts.of(in_one_chunk(names["name"]))
    metric_names = Texts.of(in_one_chunk(kinds["metric"]))
    units = Texts.of(in_one_chunk(kinds["shown_unit"]))
    sums = sql_file(__file__, "numbered_sums")
    is_any_shared = to_numpy(names["sources"]).max(initial=0) > 1
    totals = sql_file(__file__, "metric_totals") if is_any_shared else sums
    sql = sql_file(__file__, "metrics")
    for rows in merger.batches(sql, names=names, kinds=kinds, numbered_sums=sums, totals=totals):
        kind_numbers = to_numpy(rows["kind_number"])
        texts = {
            "name": kernel_names[to_numpy(rows["name_number"])].to_arrow(),
            "metric": metric_names[kind_numbers].to_arrow(),
            "unit": units[kind_numbers].to_arrow(),
        }
        yield pa.table(columns_of(rows) | texts)


REPORT = Report(
    name="metrics",
    summary="Each hardware metric of each kernel, combined over its launches.",
    columns=(
        KERNEL_NAME,
        Column("metric", "metric", "The metric. `gputrace explain` says what it measures."),
        Column("unit", "unit", "The base unit: ns, byte, byte/s, cycle/s, and so on."),
        Column("launches", "count", "Launches that have a value for this metric.", "n"),
        Column("value", "number", "The launches' values, combined as `combined_by` says."),
        Column("min", "number", "The lowest value of a single launch."),
        Column("max", "number", "The highest value of a single launch."),
        Column(
            "combined_by",
            "text",
            "`sum` for counters. Rates, ratios and percentages are never added: they are "
            "`recomputed` from their parts where those were captured, else `weighted by "
            "duration`, else a plain `mean`, as launch settings are.",
        ),
        Column("text", "text", "The value, where it is a word."),
    ),
    merge=_merge,
    drawing="peaks",
    shown=("name", "metric", "value", "unit", "launches", "combined_by"),
    footer="Counters are added over launches; rates and percentages never are.",
    partials=(
        Extract("profiled_launches", launch_keys, reads="metrics"),
        Extract("metric_rules", _rules, reads="metrics"),
        Extract("metric_sums", _sums, reads="metrics"),
    ),
    reads=("metrics",),
    needs=("metrics",),
    only_with_rows=True,
    has_rows_if_summed_up=True,
    by=GROUPINGS,
    matched=("name", "metric"),
    recurring=("source", "name", "metric", "unit", "combined_by"),
)
