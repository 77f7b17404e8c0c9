"""`launches`: from the call to the end of its kernel."""

from collections.abc import Iterator

import numpy as np

from gputrace.model.arrays import NULL, Array
from gputrace.model.columns import Column
from gputrace.model.groupings import Keys
from gputrace.model.tables import Kind
from gputrace.reports.common_columns import OP_GROUPINGS, statistics
from gputrace.reports.durations.by_name import KERNEL_NAME
from gputrace.reports.durations.partials import durations
from gputrace.reports.spec import Report, Sweep, merge_in_sql
from gputrace.timeline.context import op_keys
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import Texts

_KEYS = ("name", "measure")


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    kernels = piece.ops.where((piece.ops["kind"] == Kind.KERNEL) & piece.counted)
    launched = kernels.where(kernels["launch_start"] != NULL)
    queued = launched.where(launched["start"] > launched["launch_end"])
    for measure, ops, times in (
        ("kernel", kernels, durations(kernels)),
        ("call", launched, _shares_of_calls(piece.process, launched)),
        ("queue", queued, queued["start"] - queued["launch_end"]),
    ):
        row_keys = op_keys(piece, keys, ops["place"])
        row_keys["name"] = piece.op_names[ops["place"]]
        row_keys["measure"] = Texts.repeat(measure, len(ops))
        yield Tally.of(row_keys, {}, times)


def _shares_of_calls(process: Process, ops: Rows) -> Array:
    """A call's time is split evenly among its ops, and the first ones take what is left over."""
    counts, places = process.places_in_launch(ops)
    shares, left_over = np.divmod(ops["launch_end"] - ops["launch_start"], counts)
    return np.where(places < left_over, shares + 1, shares)


LAUNCHES = Report(
    "launches",
    "For each kernel, the time in its launch call, in the queue, and running.",
    (
        KERNEL_NAME,
        Column("count", "count", "How many times it ran."),
        Column("call_count", "count", "How many of those have a launch record."),
        Column("queue_count", "count", "How many started after their call had returned.", "queued"),
        *statistics("launch calls' durations (split evenly among a call's ops)", "call_"),
        *statistics("queue times (call's end to kernel's start, where positive)", "queue_"),
        *statistics("kernel's durations", "kernel_"),
    ),
    merge=merge_in_sql(__file__, "launches"),
    shown=("name", "count", "call_median_ns", "queue_count", "queue_median_ns", "kernel_median_ns"),
    footer="queue: from the call's end to the kernel's start. A graph's ops share its call.",
    partials=(Sweep("launch_partials", _measure, texts=_KEYS, histogram_by=_KEYS),),
    needs=("ops", "calls"),
    by=OP_GROUPINGS,
)
