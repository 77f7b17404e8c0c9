"""`longest_gaps`: single gaps, and what the host was doing meanwhile."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow
from gputrace.model.columns import Column, schema_of
from gputrace.reports.common_columns import CAUSES, DEVICE_KEYS, HOST_PARTS
from gputrace.reports.gaps import AFTER, BEFORE
from gputrace.reports.selection import Selection
from gputrace.reports.spec import Report, merge_in_sql
from gputrace.timeline.events import Rows, known
from gputrace.timeline.gaps import explain_gaps
from gputrace.timeline.nesting import by_thread, nesting_order
from gputrace.timeline.ranges import ANY_THREAD, from_autograd, launches_by_thread, load_ranges
from gputrace.timeline.view import View
from gputrace_kernels.nesting import occupy_gaps

DEFAULT_ROWS = 100

_DOING = "that the launching thread spent most of the gap in"
_COLUMNS = (
    *DEVICE_KEYS,
    Column("start_ns", "ns", "When the gap opens, on the trace's own clock."),
    Column("at_ns", "ns", "The same, counted from the viewer's zero, as `--start` takes it."),
    Column("duration_ns", "ns", "Its length."),
    *(BEFORE, AFTER, *CAUSES, *HOST_PARTS),
    Column("thread", "id", "The thread that launched the op after it."),
    Column("region", "name", f"The innermost region {_DOING}."),
    Column("operator", "name", f"The innermost framework operator {_DOING}."),
    Column("call", "name", f"The call {_DOING}, or else the largest part, if over a quarter."),
)
_PARTIAL = schema_of(_COLUMNS[1:]).append(pa.field("by_stream", pa.int64()))


def _reduce(selection: Selection) -> dict[str, pa.Table]:
    rows = selection.stack(lambda view: _of_process(selection, view), _PARTIAL)
    return {"longest_partials": selection.styled(rows, "before", "after")}


def _of_process(selection: Selection, view: View) -> list[pa.Table]:
    # Whether the regions of other threads count for each op, by its row in the store.
    borrows = view.space.full(len(view.timeline.ops), view.options.attribute == "process", np.bool_)
    if view.options.attribute == "auto":
        borrows[view.ops["row"]] = from_autograd(view, launches_by_thread(view.ops))
    lanes = []
    for device, stream, ops in view.lanes:
        gaps = explain_gaps(view, ops)
        names = view.name_ids(ops)
        gaps = gaps.take(_longest(view, gaps, names))
        gaps["borrows"] = borrows[ops["row"][gaps["after"]]]
        columns: dict[str, Any] = {
            "process": [view.process] * len(gaps),
            "device": [device] * len(gaps),
            "by_stream": [stream] * len(gaps),
            "start_ns": gaps["start"],
            "at_ns": gaps["start"] - selection.zero_ns,
            "duration_ns": gaps["length"],
            "thread": list(map(known, gaps["thread"])),
            **{column.name: gaps[column.name] for column in (*CAUSES, *HOST_PARTS)},
            **{side: view.names.texts.take(names[gaps[side]]) for side in ("before", "after")},
        }
        lanes.append((gaps, columns))
    for column, table in (("region", "regions"), ("operator", "operators"), ("call", "calls")):
        if table == "calls":
            ranges, texts = view.timeline.calls, view.names.texts
        else:
            ranges = load_ranges(view, table)
            texts = selection.range_names.group(view, table, ranges)
        orders = dict(by_thread(ranges))
        everywhere = nesting_order(ranges) if table == "regions" else None
        for gaps, columns in lanes:
            found = _occupants(gaps, ranges, orders, everywhere)
            codes = view.space.take(ranges["name_id" if table == "calls" else "group"], found, 0)
            columns[column] = texts.take(to_arrow(codes, found >= 0))
    return [pa.table(columns).select(_PARTIAL.names).cast(_PARTIAL) for _, columns in lanes]


def _longest(view: View, gaps: Rows, name_ids: Array) -> Array:
    """The places of the longest gaps, in time order."""
    lengths = gaps["length"]
    if view.options.match is not None:
        wanted = view.names.matching(name_ids, [view.options.match])
        sides = (view.space.take(wanted, name_ids[gaps[side]]) for side in ("before", "after"))
        lengths = view.space.compute(lambda n, a, b: n * (a | b), lengths, *sides)
    keys, order = view.space.compute(np.negative, lengths), view.space.positions(len(gaps))
    view.space.sort(keys, order)
    count = view.options.top or DEFAULT_ROWS
    return np.sort(order[:count][keys[:count] < 0])


def _occupants(
    gaps: Rows, ranges: Rows, orders: dict[int, Array], everywhere: Array | None
) -> Array:
    """The range that fills each gap: of its own thread, else one that spans threads."""
    found = np.full(len(gaps), -1, np.int32)
    searches: Iterable[tuple[Array | None, Array]] = [
        *(
            (orders.get(thread), gaps["thread"] == thread)
            for thread in set(gaps["thread"].tolist())
        ),
        (orders.get(ANY_THREAD), np.full(len(gaps), True)),
        (everywhere, gaps["borrows"]),
    ]
    for order, eligible in searches:
        places = np.flatnonzero(eligible & (found < 0) & (gaps["idle_unknown_ns"] == 0))
        if order is not None and len(places):
            bounds = gaps["start"][places], gaps["end"][places]
            best, overlaps = np.full(len(places), -1, np.int32), (bounds[1] - bounds[0]) // 4
            occupy_gaps(order, ranges["start"], ranges["end"], *bounds, overlaps, best)
            found[places] = best
    return found


LONGEST_GAPS = Report(
    "longest_gaps",
    f"The {DEFAULT_ROWS} longest single gaps (or `--top`), and what the host was in.",
    _COLUMNS,
    merge_in_sql("longest_gaps", default_rows=DEFAULT_ROWS),
    shown=(
        *("source", "process", "device", "at_ns", "duration_ns", "main_cause"),
        *("region", "operator", "call"),
    ),
    footer="The region, operator and call are those that the launching thread spent most of it in.",
    reductions=(_reduce,),
    by=("source", "process", "device", "stream"),
    matched=(),
)
