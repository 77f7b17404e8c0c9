"""`activity`: the split of `devices`, over time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow
from gputrace.model.columns import Column
from gputrace.reports.common_columns import CAUSES, DEVICE_KEYS
from gputrace.reports.devices import DEVICES
from gputrace.reports.selection import Selection
from gputrace.reports.spec import Report, merge_in_sql
from gputrace.timeline.events import Rows
from gputrace.timeline.gaps import find_gaps
from gputrace.timeline.view import COMMUNICATION, COMPUTE, MEMORY, View
from gputrace.timeline.window import Window

BINS_PER_DEVICE = 4096
BINS_IN_ALL = 1 << 17

_OF_DEVICES = {column.name: column for column in DEVICES.columns}
PARTS = (
    *(_OF_DEVICES[name] for name in ("compute_ns", "exposed_comm_ns", "exposed_memory_ns")),
    *CAUSES,
)
"""What a span is made of."""

_NAMES = ("process", "device", "at_ns", "width_ns", *(part.name for part in PARTS))
_PARTIAL = pa.schema(dict.fromkeys(_NAMES, pa.int64()))


def _reduce(selection: Selection) -> dict[str, pa.Table]:
    def of_process(view: View) -> list[pa.Table]:
        tables = (_measure(view, device, ops, selection.zero_ns) for device, ops in view.devices)
        return list(tables)

    return {"activity_partials": selection.stack(of_process, _PARTIAL)}


def _measure(view: View, device: int | None, ops: Rows, zero_ns: int) -> pa.Table:
    window = view.window
    gaps = find_gaps(ops)[0]
    if len(gaps) < 2 or not len(window.starts):
        return _PARTIAL.empty_table()
    first = max(int(gaps[0, -1]), int(window.starts[0])) - zero_ns
    last = min(int(gaps[-1, 0]), int(window.ends[-1])) - zero_ns
    if first >= last:
        return _PARTIAL.empty_table()
    # A power of two, so that the merge can join the bins of many devices' partials exactly.
    width = 1 << ((last - first - 1) // BINS_PER_DEVICE).bit_length()
    starts = np.arange(first // width, (last - 1) // width + 1) * width
    edges = window.clock(np.append(np.maximum(starts, first), last) + zero_ns)
    compute, working, busy, *causes = (
        np.diff(union.clock(edges)) for union in _unions(view, ops, gaps[1:-1])
    )
    parts = (compute, working - compute, busy - working, *causes)
    keys = (pa.repeat(pa.scalar(key, pa.int64()), len(starts)) for key in (view.process, device))
    columns = map(to_arrow, (starts, np.full(len(starts), width), *parts))
    return pa.table([*keys, *columns], schema=_PARTIAL).filter(to_arrow(np.diff(edges) > 0))


def _unions(view: View, ops: Rows, gaps: Array) -> Iterator[Window]:
    """On the window's clock: ever more classes of ops, then each cause of idle time."""
    space, clock, classes = view.space, view.window.clock, view.classes(ops)
    for wanted in (COMPUTE, COMPUTE | COMMUNICATION, COMPUTE | COMMUNICATION | MEMORY):
        chosen = ops.where(space.take(np.arange(2 * MEMORY) & wanted > 0, classes))
        yield Window(space, clock(chosen["start"]), clock(chosen["end"]))
    for edge in range(len(CAUSES)):
        yield Window(space, clock(space.copy(gaps[:, edge])), clock(space.copy(gaps[:, edge + 1])))


ACTIVITY = Report(
    "activity",
    "Each GPU's span in bins of time, each split as in `devices`.",
    (
        *DEVICE_KEYS,
        Column(
            "at_ns", "ns", "When the bin starts, from the viewer's zero, as `--start` takes it."
        ),
        Column(
            "width_ns",
            "ns",
            f"The bin's length: a power of two that gives a device up to about {BINS_PER_DEVICE:,} "
            f"bins, and all devices together about {BINS_IN_ALL:,} at most.",
        ),
        replace(
            _OF_DEVICES["span_ns"],
            meaning="The part of the bin inside the device's span and the window: the sum of the "
            "columns after it. A bin with none is left out.",
        ),
        *PARTS,
    ),
    merge_in_sql("activity", most_rows=BINS_IN_ALL),
    shown=("source", "process", "device", "at_ns", *(part.name for part in PARTS)),
    footer="A device's bins add up to its row of `devices`. -f html draws them.",
    reductions=(_reduce,),
    by=("source", "process", "device"),
    matched=(),
)
