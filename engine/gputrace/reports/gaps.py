"""The holes between ops, grouped: `gaps`, `gap_histogram` and `waits`."""

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import to_arrow
from gputrace.model.columns import Column
from gputrace.reports.by_name import reduce_spans
from gputrace.reports.common_columns import CAUSES, DEVICE_KEYS, HOST_PARTS
from gputrace.reports.selection import Selection
from gputrace.reports.spec import Report, merge_in_sql
from gputrace.runtime.sql import sql_file
from gputrace.timeline.gaps import explain_gaps
from gputrace.timeline.view import View

_TIMES = ("length", *(column.name for column in (*CAUSES, *HOST_PARTS)))
_IDS = ("lane", "before_id", "after_id", "wait_id")
_SINGLE_GAPS = pa.schema(dict.fromkeys(_IDS, pa.int32()) | dict.fromkeys(_TIMES, pa.int64()))
_LANES = pa.schema(dict.fromkeys(("lane", "process", "device", "by_stream"), pa.int64()))


def reduce_gaps(selection: Selection) -> dict[str, pa.Table]:
    def group(gaps: pa.Table, lanes: list[dict[str, int | None]]) -> pa.Table:
        described = pa.Table.from_pylist(lanes, _LANES)
        return selection.query(sql_file(__file__, "reduce_gaps"), single_gaps=gaps, lanes=described)

    def of_process(view: View) -> pa.Table:
        tables, lanes = [_SINGLE_GAPS.empty_table()], []
        for lane, (device, stream, ops) in enumerate(view.lanes):
            gaps = explain_gaps(view, ops)
            name_ids = view.name_ids(ops)
            gaps["lane"] = view.space.full(len(gaps), lane, np.int32)
            for side in ("before", "after"):
                gaps[f"{side}_id"] = view.space.take(name_ids, gaps[side])
            tables.append(pa.table({name: to_arrow(gaps[name]) for name in _SINGLE_GAPS.names}))
            lanes.append(dict(zip(_LANES.names, (lane, view.process, device, stream), strict=True)))
        return group(pa.concat_tables(tables), lanes)

    partials = selection.each_view(of_process) or [group(_SINGLE_GAPS.empty_table(), [])]
    return {"gap_partials": selection.styled(pa.concat_tables(partials), "before", "after")}


BEFORE = Column("before", "name", "The op whose end opens the gap.")
AFTER = Column("after", "name", "The op that ends it; of several, the one launched first.")
_COUNT = Column("count", "count", "How many gaps.")
_TOTAL = Column("total_ns", "ns", "Their summed lengths.")
_PCT = Column("pct_of_idle_time", "percent", "`total_ns` over that of all gaps.", "% idle")

GAPS = Report(
    "gaps",
    "Every hole between a device's ops, by the ops before and after it.",
    (
        *(*DEVICE_KEYS, BEFORE, AFTER, _COUNT, _TOTAL),
        Column("median_ns", "ns", "The median length.", fractional=True),
        Column("max_ns", "ns", "The longest."),
        *(*CAUSES, *HOST_PARTS, _PCT),
    ),
    merge_in_sql("gaps"),
    shown=(
        *("source", "process", "device", "before", "after", "count", "total_ns"),
        *("main_cause", "pct_of_idle_time"),
    ),
    footer="% idle: of all gaps. host: not yet launched; launch: in the call; queued: submitted.",
    reductions=(reduce_gaps,),
    by=("source", "process", "device", "stream"),
    matched=("before", "after"),
)

GAP_HISTOGRAM = Report(
    "gap_histogram",
    "Gaps by length, in steps of ten times.",
    (
        Column("from_ns", "ns", "The shortest length in this row."),
        Column("to_ns", "ns", "The lengths in this row are below this.", "below"),
        *(_COUNT, _TOTAL, _PCT),
    ),
    merge_in_sql("gap_histogram"),
    shown=("from_ns", "to_ns", "count", "total_ns", "pct_of_idle_time", "bar"),
    footer="% idle: of the summed length of all gaps.",
    reductions=(reduce_gaps,),
    by=("source", "process", "device", "stream"),
    matched=(),
)

WAITS = Report(
    "waits",
    "Gaps that open while the launching thread waits for the GPU, by the waiting call.",
    (
        Column("name", "name", "The waiting call."),
        *(_COUNT, _TOTAL, HOST_PARTS[0]),
        Column("pct_of_span", "percent", "`total_ns` over the devices' summed spans.", "% span"),
    ),
    merge_in_sql("waits"),
    shown=("name", "count", "total_ns", "idle_sync_ns", "pct_of_span"),
    footer="% span: of the devices' elapsed time. sync: the part spent still inside the call.",
    reductions=(reduce_gaps, reduce_spans),
    by=("source", "process", "device"),
)
