"""Where each device's time went: `devices` and `ranks`."""

import numpy as np
import pyarrow as pa

from gputrace.model.columns import Column
from gputrace.reports.common_columns import CAUSES, DEVICE_KEYS, HOST_PARTS, KEYS
from gputrace.reports.gaps import reduce_gaps
from gputrace.reports.selection import Selection
from gputrace.reports.spec import Report, merge_in_sql
from gputrace.timeline.events import Rows
from gputrace.timeline.view import COMMUNICATION, COMPUTE, MEMORY, View
from gputrace_kernels.intervals import covered

STRAGGLER_PCT = 110

_UNIONS = {
    "busy_ns": COMPUTE | COMMUNICATION | MEMORY,
    "working_ns": COMPUTE | COMMUNICATION,
    "compute_ns": COMPUTE,
    "comm_ns": COMMUNICATION,
    "memory_ns": MEMORY,
}
_NAMES = ("process", "device", "by_stream", "ops", "sum_ns", "span_ns", *_UNIONS)
_PARTIAL = pa.schema(dict.fromkeys(_NAMES, pa.int64()))


def _reduce(selection: Selection) -> dict[str, pa.Table]:
    def of_process(view: View) -> list[pa.Table]:
        rows = [
            {"process": view.process, "device": device, "by_stream": stream} | _measure(view, ops)
            for device, stream, ops in view.lanes
        ]
        return [pa.Table.from_pylist(rows, _PARTIAL)]

    return {"device_partials": selection.stack(of_process, _PARTIAL)}


def _measure(view: View, ops: Rows) -> dict[str, int]:
    window, classes = view.window, view.classes(ops)
    starts, ends = window.clock(ops["start"]), window.clock(ops["end"])
    counted = window.holds(ops["start"])
    durations = view.space.compute(np.subtract, ops["end"], ops["start"])
    lasting = view.space.compute(lambda times: times > 0, durations)
    first = starts[lasting.argmax()]
    return {
        "ops": int(np.count_nonzero(counted)),
        "sum_ns": int(durations.sum(where=counted)),
        "span_ns": int(ends.max(where=lasting, initial=first) - first),
        **{name: covered(starts, ends, classes, wanted) for name, wanted in _UNIONS.items()},
    }


_SPAN = Column("span_ns", "ns", "From the first op's start to the last op's end.")
_BUSY = Column("busy_ns", "ns", "The time in which any op ran.")
_IDLE = Column("idle_ns", "ns", "`span_ns` minus `busy_ns`: the sum of its four causes.")
_COMPUTE = Column("compute_ns", "ns", "The time in which any compute kernel ran.")
_EXPOSED_COMM = Column(
    "exposed_comm_ns", "ns", "The time in which communication ran, and no compute kernel did."
)

DEVICES = Report(
    "devices",
    "Each GPU's span, split into compute, exposed communication, exposed memory and idle time.",
    (
        *DEVICE_KEYS,
        Column("ops", "count", "Its kernels, copies and memsets."),
        *(_SPAN, _BUSY, _IDLE),
        Column("sum_ns", "ns", "The summed durations of its ops; overlapped time counts twice."),
        _COMPUTE,
        Column("comm_ns", "ns", "The time in which any communication kernel (NCCL, ...) ran."),
        Column("memory_ns", "ns", "The time in which any copy, memset or blit kernel ran."),
        _EXPOSED_COMM,
        Column("exposed_memory_ns", "ns", "The time in which only memory ops ran."),
        *(*CAUSES, *HOST_PARTS),
        Column("busy_pct_of_span", "percent", "`busy_ns` over `span_ns`.", "% busy"),
    ),
    merge_in_sql("devices"),
    shown=("source", "process", "device", "span_ns", "busy_ns", "idle_ns", "busy_pct_of_span"),
    footer="%: of the device's span, from its first op's start to its last op's end.",
    reductions=(_reduce, reduce_gaps),
    by=("source", "process", "device", "stream"),
    matched=(),
)

RANKS = Report(
    "ranks",
    "Each process against the median of all, stragglers first. Times add up over its devices.",
    (
        *(KEYS["source"], KEYS["process"]),
        Column("rank", "id", "The rank that the trace states, or else its file name."),
        Column("devices", "count", "The GPUs that it used."),
        *(_SPAN, _BUSY, _IDLE, _COMPUTE, _EXPOSED_COMM),
        Column(
            "own_ns",
            "ns",
            "`span_ns` minus `exposed_comm_ns`: the time not spent waiting in a collective.",
        ),
        Column("compute_pct_of_median", "percent", "`compute_ns` over the median's.", "compute %"),
        Column("own_pct_of_median", "percent", "`own_ns` over the median's.", "own %"),
        Column("straggler", "flag", f"Whether either is at least {STRAGGLER_PCT}%."),
    ),
    merge_in_sql("ranks", straggler_pct=STRAGGLER_PCT),
    shown=(
        *("rank", "source", "process", "busy_ns", "idle_ns", "compute_ns", "exposed_comm_ns"),
        *("compute_pct_of_median", "own_pct_of_median", "straggler"),
    ),
    footer="%: of the median rank. own: the span less exposed communication, where ranks wait.",
    reductions=(_reduce,),
    matched=("source",),
)
