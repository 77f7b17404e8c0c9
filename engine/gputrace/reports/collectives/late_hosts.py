"""`late_hosts`: whether the rank that comes last is one whose GPU had idled for its host.

No user asks for it. It has a row only where ranks wait much, and no straggler explains that.

    rank 0   work work work ......wait......|transfer|
    rank 1   work    (idle)        work work|transfer|    late by its host
"""

from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import to_numpy
from gputrace.model.columns import Column, schema_of
from gputrace.reports.collectives.own_time import host_idle
from gputrace.reports.collectives.stragglers import is_notable_delay
from gputrace.reports.spec import Merger, Report
from gputrace.runtime.sql import sql_file
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice

_COLUMNS = (
    Column(
        "delay_ns",
        "ns",
        "Summed over the collectives: how much longer the last member's GPU had idled for its host "
        "since its previous collective than the others' had on average.",
    ),
)
_MEMBER_COLUMNS = ("source_index", "process", "device", "start_ns", "members", "is_late")

_ByGpu = dict[tuple[int, int], Rows]


def _merge(merger: Merger) -> pa.Table:
    if merger.has_rows("stragglers") or not _wait_much(merger):
        return schema_of(_COLUMNS).empty_table()
    rows = merger.query(sql_file(__file__, "late_hosts"), members=merger.relation("members"))
    members = Rows.of(**{name: to_numpy(rows[name]) for name in _MEMBER_COLUMNS})
    by_source = {
        int(own["source_index"][0]): own.copy(_MEMBER_COLUMNS)
        for own in members.split("source_index")
    }
    delay = sum(merger.revisit(_delay, by_source).values())
    return pa.Table.from_pylist([{"delay_ns": round(delay)}], schema_of(_COLUMNS))


def _wait_much(merger: Merger) -> bool:
    ranks = merger.report("waiting").to_pylist()
    wait = sum(rank["exposed_wait_ns"] for rank in ranks)
    transfer = sum(rank["exposed_transfer_ns"] for rank in ranks)
    return wait > transfer and is_notable_delay(wait, sum(rank["span_ns"] for rank in ranks))


def _delay(selection: Selection, members: Rows) -> float:
    by_gpu = {
        (int(own["process"][0]), int(own["device"][0])): own
        for own in members.split("process", "device")
    }
    return sum(selection.sweep(partial(_measure, by_gpu)))


def _measure(by_gpu: _ByGpu, piece: Slice) -> float:
    delay = 0.0
    for ops in piece.devices:
        members = by_gpu.get((piece.process.key, int(ops["device"][0])))
        if members is None:
            continue
        starts, ends = host_idle(piece, ops)
        following = members["start_ns"].searchsorted(starts, "right")
        # Before the first, the captures need not cover the same time.
        is_between = (following > 0) & (following < len(members))
        next_members = members.take(following[is_between])
        weights = np.where(next_members["is_late"], 1, -1 / (next_members["members"] - 1))
        delay += float(weights @ piece.own_time.overlap(starts[is_between], ends[is_between]))
    return delay


LATE_HOSTS = Report(
    "late_hosts",
    "",
    _COLUMNS,
    merge=_merge,
    shown=(),
    footer="",
    builds_on=("members", "waiting", "stragglers"),
    revisits_sources=True,
)
