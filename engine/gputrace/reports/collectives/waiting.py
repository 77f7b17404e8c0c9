"""`waiting`: how long each rank waited in collectives, and how long it kept the others waiting.

No user asks for it. It has a row for each GPU that has a matched collective.
"""

from collections import Counter, defaultdict
from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, Array, distinct_values, known, order_by, take_rows, to_numpy
from gputrace.model.columns import Column, schema_of
from gputrace.model.groupings import DEVICE, PROCESS
from gputrace.reports.spec import Merger, Report
from gputrace.runtime.sql import sql_file
from gputrace.store.views import with_source_index
from gputrace.timeline.op_labels import COMMUNICATION, COMPUTE
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.window import Window

WAITS = (
    Column(
        "wait_ns",
        "ns",
        "The time that its matched collectives waited for the last rank to come. Null if it has "
        "none.",
    ),
    Column(
        "caused_wait_ns",
        "ns",
        "The summed waits of the other ranks, in the collectives to which it came last.",
    ),
    Column(
        "clock_offset_ns",
        "ns",
        "How far its stored times are ahead of the lowest rank's, by the median difference of "
        "their collectives' ends.",
    ),
)
EXPOSED_PARTS = (
    Column(
        "exposed_wait_ns",
        "ns",
        "The part of `exposed_comm_ns` in which all communication was waiting for another rank.",
    ),
    Column("exposed_transfer_ns", "ns", "The part in which a matched collective was moving data."),
    Column("exposed_unmatched_ns", "ns", "The rest of it, which cannot be told apart."),
)
_COLUMNS = (
    Column("source_index", "id", "The source's place among the inputs."),
    PROCESS.column,
    DEVICE.column,
    Column("rank_name", "text", "As in `members`."),
    Column("span_ns", "ns", "As in `devices`."),
    *WAITS,
    *EXPOSED_PARTS,
    Column("matched", "count", "Its matched collectives."),
    Column("late", "count", "Those to which it came last."),
    Column("group_wait_ns", "ns", "The waits of all members of its collectives."),
    Column("even_wait_ns", "number", "What it would cause of that if all were equally late."),
    Column("squared_waits", "number", "The sum of the squares of its collectives' waits."),
    Column("delay_ns", "number", "The sum of the mean waits that it caused."),
    Column("longest_caused_ns", "ns", "The most that it caused in one collective."),
    Column("first_caused_ns", "ns", "What it caused in its first."),
    Column("first_wait_ns", "ns", "How long it waited in its first."),
    Column("first_end_ns", "ns", "The end of its first, as stored."),
    Column("last_end_ns", "ns", "The end of its last."),
    Column("gained_lead_ns", "ns", "How much further its host is ahead of the GPU by then."),
)
_MEASURED = ("span_ns", *(column.name for column in EXPOSED_PARTS))
_EXPOSURE = pa.schema(dict.fromkeys(("process", "device", *_MEASURED), pa.int64()))


def _merge(merger: Merger) -> pa.Table:
    merger.pass_on_notes("members")
    members = merger.relation("members")
    transfers: dict[int, list[pa.Table]] = defaultdict(list)
    if merger.has_rows("members"):
        for rows in merger.batches(sql_file(__file__, "transfers"), members=members):
            places = Rows.of(place=np.arange(len(rows)))
            rest = rows.drop(["source_index"])
            for source, own in places.split_by(to_numpy(rows["source_index"])).items():
                transfers[source].append(take_rows(rest, own["place"]))
    if not transfers:
        return schema_of(_COLUMNS).empty_table()
    given = {source: pa.concat_tables(tables) for source, tables in transfers.items()}
    by_source = merger.revisit(_exposure, given)
    exposure = pa.concat_tables(with_source_index(rows, index) for index, rows in by_source.items())
    return merger.query(sql_file(__file__, "waiting"), members=members, exposure=exposure)


def _exposure(selection: Selection, transfers: pa.Table) -> pa.Table:
    ids = to_numpy(transfers["op_id"])
    order = order_by(ids)
    matched = Rows.of(id=ids[order], transfer=to_numpy(transfers["transfer_ns"])[order])
    totals: dict[tuple[int | None, int | None], Counter[str]] = defaultdict(Counter)
    members = set(distinct_values(to_numpy(transfers["process"])).tolist())
    processes = [process for process in selection.processes if process.key in members]
    sweep = partial(selection.sweep, partial(_measure, matched))
    for process, devices in selection.for_processes(sweep, processes):
        for device, times in devices.items():
            totals[process, device].update(times)
    rows = [
        {"process": process, "device": device, **times}
        for (process, device), times in totals.items()
    ]
    return pa.Table.from_pylist(rows, _EXPOSURE)


def _measure(matched: Rows, piece: Slice) -> tuple[int | None, dict[int | None, dict[str, int]]]:
    devices = {}
    for ops in piece.devices:
        times = _exposed_parts(piece, ops, matched)
        devices[known(ops["device"][0])] = times | {"span_ns": piece.span(ops)}
    return piece.process.id, devices


def _exposed_parts(piece: Slice, ops: Rows, matched: Rows) -> dict[str, int]:
    """A member transfers at its end. Where ops overlap, an instant goes to the first of these:
    compute, transfer, what is unmatched, waiting."""
    classes = piece.classes[ops["place"]]
    computing, communicating = ops.where(classes == COMPUTE), ops.where(classes == COMMUNICATION)
    starts, ends = communicating["start"], communicating["end"]
    transfers = _transfers(communicating["id"], matched)
    is_matched = transfers != NULL
    layers = {
        "exposed_transfer_ns": (ends[is_matched] - transfers[is_matched], ends[is_matched]),
        "exposed_unmatched_ns": (starts[~is_matched], ends[~is_matched]),
        "exposed_wait_ns": (starts, ends),
    }
    covered = Window.union(computing["start"], computing["end"]).inside(piece.own_time)
    times = {}
    for name, (layer_starts, layer_ends) in layers.items():
        layer = Window.union(layer_starts, layer_ends).inside(piece.own_time)
        wider = Window.joining([covered, layer])
        times[name] = wider.length - covered.length
        covered = wider
    return times


def _transfers(ids: Array, matched: Rows) -> Array:
    places = matched["id"].searchsorted(ids).clip(max=len(matched) - 1)
    return np.where(matched["id"][places] == ids, matched["transfer"][places], NULL)


WAITING = Report(
    "waiting",
    "",
    _COLUMNS,
    merge=_merge,
    shown=(),
    footer="",
    builds_on=("members",),
    revisits_sources=True,
)
