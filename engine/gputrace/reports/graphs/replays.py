"""`replays`: what a graph takes each time that it is launched."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.model import conventions
from gputrace.model.arrays import Array, to_arrow
from gputrace.model.columns import Column
from gputrace.reports.common_columns import DEVICE_KEYS
from gputrace.reports.spec import Extract, Report, merge_in_sql
from gputrace.timeline.process import Process
from gputrace.timeline.replays import find_replays, lost_launches
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.texts import TEXT, Texts
from gputrace.timeline.window import Window

NO_WORK = "(no work on record)"

_MEASURED = ("device", "graph", "ops", "busy_ns", "sum_ns", "call_ns", "longest_op_ns")
_INTEGERS = ("process", "span_ns", "clocked_start", "clocked_end", "lost_before", *_MEASURED)
_SCHEMA = pa.schema(
    {"digest": pa.uint64(), "longest_op": TEXT, "is_record": pa.bool_()}
    | dict.fromkeys(_INTEGERS, pa.int64())
)
"""A row for each replay, and one with no `digest` for each launch whose work is lost."""


def _extract(selection: Selection) -> pa.Table:
    tables = selection.for_processes(partial(_tables, selection), selection.processes)
    return pa.concat_tables([_SCHEMA.empty_table(), *tables], promote_options="default")


def _tables(selection: Selection, processes: Sequence[Process]) -> Iterator[pa.Table]:
    for process, slices in selection.sweep_by_process(_measure, processes):
        if found := [replays for replays, _ in slices if replays]:
            window = selection.scope_of(process).window
            yield _table(process, Rows.concat(found), window)
        lost_calls = np.concatenate([durations for _, durations in slices])
        columns = {"process": np.full(len(lost_calls), process.key), "call_ns": lost_calls}
        yield pa.table({name: to_arrow(column) for name, column in columns.items()})


def _measure(piece: Slice) -> tuple[Rows | None, Array]:
    """Its replays, and the durations of its launches whose work is lost."""
    calls = piece.calls.where(piece.holds(piece.calls["start"]))
    lost = lost_launches(piece.process, calls)
    return find_replays(piece), lost["end"] - lost["start"]


def _table(process: Process, replays: Rows, window: Window) -> pa.Table:
    integers = {name: replays[name] for name in _MEASURED} | {
        "process": np.full(len(replays), process.key),
        "span_ns": replays["end"] - replays["start"],
        "clocked_start": window.clock(replays["start"]),
        "clocked_end": window.clock(replays["end"]),
        "lost_before": _lost_before(process, replays["issue"]),
    }
    names = process.names
    columns = {name: to_arrow(values) for name, values in integers.items()} | {
        "digest": pa.array(replays["digest"]),
        "longest_op": Texts(replays["longest_op"], names.texts).to_arrow(),
        "is_record": pa.array(names.match(replays["longest_op"], conventions.WHOLE_GRAPH)),
    }
    return pa.table(columns, schema=_SCHEMA)


def _lost_before(process: Process, times: Array) -> Array:
    """How many launches since the first of `times` lost their work before each. They need not lie
    in the window, since the host may run ahead."""
    between = Window.between(int(times.min()), int(times.max()))
    runs = process.touching("calls", between)
    lost = [lost_launches(process, calls)["start"] for calls in runs]
    return np.concatenate([np.empty(0, np.int64), *lost]).searchsorted(times)


def _about_lost_work(rows: pa.Table) -> str:
    if NO_WORK not in rows["name"].to_pylist():
        return ""
    return "Some launches have no work on record. No gap is measured across them."


def _median(name: str, what: str, heading: str = "") -> Column:
    return Column(name, "ns", f"The median {what}.", heading, fractional=True)


REPLAYS = Report(
    "replays",
    "Each CUDA or HIP graph: its launches, the time of one replay, and the gap between replays.",
    (
        *DEVICE_KEYS,
        Column(
            "name",
            "name",
            "The graph's id where the trace has one, else a digest of the names and sizes of its "
            f"ops. `{NO_WORK}` stands for the launches whose ops the capture lacks.",
        ),
        Column("launches", "count", "How many times it was launched."),
        Column("ops", "count", "The most ops of one replay; 1 if the graph was recorded whole."),
        _median("span_ns", "time from a replay's first op's start to its last op's end"),
        _median("busy_ns", "time in which any op of a replay ran"),
        _median("sum_ns", "of the summed durations of a replay's ops"),
        _median(
            "gap_ns",
            "time from the end of a replay to the start of this graph's next, whatever runs in it",
        ),
        _median("call_ns", "duration of its launch calls"),
        Column("total_ns", "ns", "The summed spans of its replays."),
        Column("max_span_ns", "ns", "The longest span of a replay."),
        Column("longest_op", "name", "The name of its longest op."),
    ),
    merge=merge_in_sql(__file__, "replays", no_work=NO_WORK),
    shown=(
        "source",
        "process",
        "device",
        "name",
        "launches",
        "ops",
        "span_ns",
        "busy_ns",
        "sum_ns",
        "gap_ns",
        "call_ns",
        "total_ns",
    ),
    footer="All times but the total are medians. gap: until the same graph runs again.",
    partials=(Extract("replay_partials", _extract, schema=lambda keys: _SCHEMA),),
    needs=("ops", "calls"),
    matched=("name", "longest_op"),
    remark=_about_lost_work,
    when_empty=lambda notes: "No graph launch is on record.",
)
