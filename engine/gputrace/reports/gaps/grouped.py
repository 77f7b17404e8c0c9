"""The holes between ops, grouped: `gaps`, `gap_histogram` and `waits`."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from gputrace.model.arrays import columns_of, in_one_chunk, to_numpy
from gputrace.model.columns import CAUSES, HOST_PARTS, Column
from gputrace.model.groupings import Keys
from gputrace.reports.common_columns import DEVICE_KEYS, LANE_GROUPINGS
from gputrace.reports.durations.partials import SPANS
from gputrace.reports.gaps.awaited import AWAITED_COLUMNS, AWAITED_PARTIALS
from gputrace.reports.gaps.keys import gap_keys
from gputrace.reports.spec import Merger, Report, Sweep, merge_in_sql
from gputrace.runtime.sql import sql_file
from gputrace.timeline.gaps import explain_gaps
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import Texts

IDLE_TIMES = tuple(column.name for column in (*CAUSES, *HOST_PARTS))
_NAME_COLUMNS = ("before", "after")


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    if gaps := explain_gaps(piece, keys):
        row_keys = {
            **gap_keys(piece, keys, gaps),
            "wait": Texts(gaps["wait_id"], piece.names.texts),
        }
        times = {name: gaps[name] for name in (*IDLE_TIMES, "recoverable_ns")}
        yield Tally.of(row_keys, times, gaps["length"], gaps["counted"])


GAP_PARTIALS = Sweep(
    "gap_partials",
    _measure,
    integers=("process", "device", *IDLE_TIMES, "recoverable_ns"),
    texts=("before", "after", "wait"),
    histogram_by=("source_index", "process", "device", "before", "after"),
)


def _merge_gaps(merger: Merger) -> Iterator[pa.Table]:
    """Names run to kilobytes and recur in many rows, so numbers stand for them in the query."""
    names = merger.query(sql_file(__file__, "gap_names"))
    gaps = merger.statistics(GAP_PARTIALS, partial(_numbered, names["name"]))
    texts = in_one_chunk(names["name"]).cast(pa.large_string())
    for rows in merger.batches(sql_file(__file__, "gaps"), numbered_gaps=gaps, names=names):
        named = {
            column: Texts(to_numpy(rows[column], -1), texts).to_arrow() for column in _NAME_COLUMNS
        }
        yield pa.table(columns_of(rows) | named)


def _numbered(names: pa.ChunkedArray, rows: pa.Table) -> pa.Table:
    """With the places of their names in `names`."""
    import pyarrow.compute as pc

    columns = columns_of(rows)
    for column in _NAME_COLUMNS:
        texts = in_one_chunk(columns[column])
        numbers = pc.index_in(texts.dictionary, names).cast(pa.int64())
        columns[column] = numbers.take(texts.indices)
    return pa.table(columns)


BEFORE = Column("before", "name", "The op whose end opens the gap.")
AFTER = Column("after", "name", "The op that ends it; of several, the one launched first.")
_COUNT = Column("count", "count", "How many gaps.")
_TOTAL = Column("total_ns", "ns", "Their summed lengths.")
_PCT = Column("pct_of_idle_time", "percent", "`total_ns` over that of all gaps.", "% idle")

GAPS = Report(
    "gaps",
    "Every hole between a device's ops, by the ops before and after it.",
    (
        *DEVICE_KEYS,
        BEFORE,
        AFTER,
        _COUNT,
        _TOTAL,
        Column("median_ns", "ns", "The median length.", fractional=True),
        Column("max_ns", "ns", "The longest."),
        *CAUSES,
        *HOST_PARTS,
        _PCT,
        *AWAITED_COLUMNS,
    ),
    merge=_merge_gaps,
    shown=(
        "source",
        "process",
        "device",
        "before",
        "after",
        "count",
        "total_ns",
        "main_cause",
        "waited_for",
        "pct_of_idle_time",
    ),
    footer="% idle: of all gaps. host: not yet launched; launch: in the call; queued: submitted.",
    partials=(GAP_PARTIALS, AWAITED_PARTIALS),
    needs=("ops", "calls"),
    by=LANE_GROUPINGS,
    matched=("before", "after"),
    recurring=("source", "before", "after"),
)

GAP_HISTOGRAM = Report(
    "gap_histogram",
    "Gaps by length, in steps of ten times.",
    (
        Column("from_ns", "ns", "The shortest length in this row."),
        Column("to_ns", "ns", "The lengths in this row are below this.", "below"),
        _COUNT,
        _TOTAL,
        _PCT,
    ),
    merge=merge_in_sql(__file__, "gap_histogram"),
    shown=("from_ns", "to_ns", "count", "total_ns", "pct_of_idle_time", "bar"),
    footer="% idle: of the summed length of all gaps.",
    drawing="length_histogram",
    partials=(GAP_PARTIALS,),
    needs=("ops", "calls"),
    by=LANE_GROUPINGS,
    matched=(),
)

WAITS = Report(
    "waits",
    "Gaps that open while the launching thread waits for the GPU, by the waiting call.",
    (
        Column("name", "name", "The waiting call."),
        _COUNT,
        _TOTAL,
        HOST_PARTS[0],
        Column(
            "recoverable_ns",
            "ns",
            "What removing the wait would give back: `idle_sync_ns`, and the next launch call as "
            "far as it could have been made while the GPU was still at work.",
        ),
        Column("pct_of_span", "percent", "`total_ns` over the devices' summed spans.", "% span"),
    ),
    merge=merge_in_sql(__file__, "waits"),
    shown=("name", "count", "total_ns", "idle_sync_ns", "recoverable_ns", "pct_of_span"),
    footer=(
        "sync: the part spent still inside the call. recoverable: that, and the next launch call. "
        "% span: the total, of the devices' elapsed time."
    ),
    partials=(GAP_PARTIALS, SPANS),
    needs=("ops", "calls"),
    by=("source", "process", "device"),
)
