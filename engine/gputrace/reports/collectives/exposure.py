"""Exposed communication, split into transfer, what is unmatched, and waiting.

The sweep finds where it is exposed. What it was doing there is known only once ranks are matched.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, known, to_numpy
from gputrace.model.columns import Column
from gputrace.model.groupings import Keys
from gputrace.reports.collectives.partials import may_match
from gputrace.reports.spec import Merger, Sweep
from gputrace.runtime.sql import Sql
from gputrace.timeline.op_labels import COMMUNICATION, COMPUTE
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.window import Window

EXPOSED_PARTS = (
    Column(
        "exposed_wait_ns",
        "ns",
        "The part of `exposed_comm_ns` in which all communication was waiting for another rank.",
    ),
    Column("exposed_transfer_ns", "ns", "The part in which a matched collective was moving data."),
    Column("exposed_unmatched_ns", "ns", "The rest of it, which cannot be told apart."),
)

_LANE = ("source_index", "process", "device")
_Lane = tuple[int | None, ...]
_SCHEMA = pa.schema(dict.fromkeys((*_LANE, *(part.name for part in EXPOSED_PARTS)), pa.int64()))

_STRETCHES = Sql("FROM exposed_stretches", reads=("exposed_stretches",))
_OPS = Sql(
    "SELECT source_index, process, device, start_ns, duration_ns, transfer_ns "
    "FROM members WHERE is_owned",
    reads=("members",),
)


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    for ops in piece.devices:
        classes = piece.classes.take(ops["place"])
        if communicating := Window.of_events(ops.where(classes == COMMUNICATION)):
            computing = Window.of_events(ops.where(classes == COMPUTE))
            exposed = communicating.outside(computing).inside(piece.own_time)
            lane = {"process": piece.process.key, "device": int(ops["device"][0])}
            lengths = exposed.ends - exposed.starts
            yield Tally.of({**lane, "start_ns": exposed.starts}, {"duration_ns": lengths})


EXPOSED_STRETCHES = Sweep(
    "exposed_stretches",
    _measure,
    ("process", "device", "start_ns", "duration_ns"),
    grouped=False,
    is_needed=may_match,
)


def exposed_parts(merger: Merger) -> pa.Table:
    """The `EXPOSED_PARTS` of each GPU that has any. Where ops overlap, an instant goes to the
    first of these: transfer, what is unmatched, waiting."""
    all_ops = merger.query(_OPS, members=merger.relation("members"))
    layers = {lane: _layers(ops) for lane, ops in _by_lane(all_ops)}
    totals: dict[_Lane, Counter[str]] = defaultdict(Counter)
    for rows in merger.batches(_STRETCHES):
        for lane, stretches in _by_lane(rows):
            starts = stretches["start_ns"]
            ends = starts + stretches["duration_ns"]
            transfer, not_waiting = (int(each.overlap(starts, ends).sum()) for each in layers[lane])
            totals[lane].update(
                exposed_transfer_ns=transfer,
                exposed_unmatched_ns=not_waiting - transfer,
                exposed_wait_ns=int(stretches["duration_ns"].sum()) - not_waiting,
            )
    found = [dict(zip(_LANE, lane, strict=True)) | times for lane, times in totals.items()]
    return pa.Table.from_pylist(found, _SCHEMA)


def _by_lane(table: pa.Table) -> Iterator[tuple[_Lane, Rows]]:
    rows = Rows(len(table), lambda name: to_numpy(table[name]))
    for own in rows.split(*_LANE):
        yield tuple(known(own[name][0]) for name in _LANE), own


def _layers(ops: Rows) -> tuple[Window, Window]:
    """When any transferred, which a member does at its end; and when any was not waiting."""
    ends = ops["start_ns"] + ops["duration_ns"]
    is_matched = ops["transfer_ns"] != NULL
    starts = ends - np.where(is_matched, ops["transfer_ns"], ops["duration_ns"])
    return Window.union(starts[is_matched], ends[is_matched]), Window.union(starts, ends)
