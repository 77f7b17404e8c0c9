"""`launches`: from the call to the end of its kernel."""

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import to_arrow
from gputrace.model.columns import Column
from gputrace.reports.by_name import KERNEL_NAME
from gputrace.reports.common_columns import OP_GROUPINGS, statistics
from gputrace.reports.selection import Selection
from gputrace.reports.spec import Report, merge_in_sql
from gputrace.runtime.sql import sql_file
from gputrace.timeline.view import View
from gputrace_kernels.arrays import NULL

_TIMES = pa.schema(dict.fromkeys(("id", "call_ns", "queue_ns"), pa.int64()))


def _reduce(selection: Selection) -> dict[str, pa.Table]:
    times = selection.stack(_launch_times, _TIMES)
    partials = selection.query(sql_file(__file__, "reduce_launches"), op_launches=times)
    return {"launch_partials": selection.styled(partials, "name")}


def _launch_times(view: View) -> list[pa.Table]:
    ops, compute = view.ops, view.space.compute
    asked, returned = ops["launch_start"], ops["launch_end"]
    call = compute(lambda a, b: np.where(a == NULL, NULL, b - a), asked, returned)
    queue = compute(
        lambda a, b: np.where((a == NULL) | (b <= a), NULL, b - a), returned, ops["start"]
    )
    return [pa.table(list(map(to_arrow, (ops["id"], call, queue))), schema=_TIMES)]


LAUNCHES = Report(
    "launches",
    "For each kernel, the time in its launch call, in the queue, and running.",
    (
        KERNEL_NAME,
        Column("count", "count", "How many times it ran."),
        Column("call_count", "count", "How many of those have a launch record."),
        Column("queue_count", "count", "How many started after their call had returned.", "queued"),
        *statistics("launch calls' durations", "call_"),
        *statistics("queue times (call's end to kernel's start, where positive)", "queue_"),
        *statistics("kernel's durations", "kernel_"),
    ),
    merge_in_sql("launches"),
    shown=("name", "count", "call_median_ns", "queue_count", "queue_median_ns", "kernel_median_ns"),
    footer="queue: from the call's end to the kernel's start. A graph's call counts per kernel.",
    reductions=(_reduce,),
    by=OP_GROUPINGS,
)
