"""What each rank did between its first matched collective and its last.

That stretch is equally long on ranks that share those two, however their captures differ. So what
one of them spends more on than the others is what it is late by.
"""

from collections import Counter, defaultdict
from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.model import conventions
from gputrace.model.arrays import Array, known
from gputrace.model.group_by import sum_by
from gputrace.reports.spec import Merger, Row
from gputrace.timeline.context import context_texts
from gputrace.timeline.gaps import find_explained_gaps
from gputrace.timeline.op_labels import COMPUTE, MEMORY
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.window import Window

_Stretches = dict[tuple[int | None, int | None], Row]

HOST = "(host)"
IDLE = "(idle)"
COPIES = "(copies)"
"""The parts that are no category of kernels."""

IN_CALLS = "(calls)"
"""No part of the GPU's time: the host's summed time in calls that may wait for the GPU."""

_SCHEMA = pa.schema({"rank_name": pa.string(), "part": pa.string(), "time_ns": pa.int64()})


def own_times(merger: Merger, ranks: list[Row]) -> dict[str, Counter[str]]:
    """For rows of `waiting`: by `rank_name`, the time of each part."""
    by_source = defaultdict(list)
    for rank in ranks:
        by_source[rank["source_index"]].append(rank)
    times: dict[str, Counter[str]] = {rank["rank_name"]: Counter() for rank in ranks}
    for rows in merger.revisit(_own_times, by_source).values():
        for row in rows.to_pylist():
            times[row["rank_name"]][row["part"]] = row["time_ns"]
    return times


def _own_times(selection: Selection, ranks: list[Row]) -> pa.Table:
    stretches = {(rank["process"], rank["device"]): rank for rank in ranks}
    totals: Counter[tuple[str, str]] = Counter()
    for times in selection.sweep(partial(_measure, stretches)):
        totals.update(times)
    rows = [
        {"rank_name": rank_name, "part": part, "time_ns": time}
        for (rank_name, part), time in totals.items()
    ]
    return pa.Table.from_pylist(rows, _SCHEMA)


def _measure(stretches: _Stretches, piece: Slice) -> dict[tuple[str, str], int]:
    times = {}
    for ops in piece.devices:
        if rank := stretches.get((piece.process.id, known(ops["device"][0]))):
            stretch = piece.own_time.cut(rank["first_end_ns"], rank["last_end_ns"])
            for part, time in _parts(piece, ops, stretch).items():
                times[rank["rank_name"], part] = time
    return times


def _parts(piece: Slice, ops: Rows, stretch: Window) -> dict[str, int]:
    classes = piece.classes[ops["place"]]
    kernels = ops.where(classes == COMPUTE)
    categories = context_texts(piece, "category")[kernels["place"]].trimmed()
    names = categories.dictionary.to_pylist()
    sums = sum_by(categories.codes, stretch.overlap(kernels["start"], kernels["end"]), len(names))
    parts = dict(zip(names, sums.tolist(), strict=True))
    busy = _covered(ops, stretch)
    parts[COPIES] = busy - _covered(ops.where(classes != MEMORY), stretch)
    parts[HOST] = int(np.sum(stretch.overlap(*host_idle(piece, ops))))
    parts[IDLE] = stretch.length - busy - parts[HOST]
    parts[IN_CALLS] = _in_calls(piece, stretch)
    return parts


def host_idle(piece: Slice, ops: Rows) -> tuple[Array, Array]:
    """The starts and ends of one GPU's waits for its host, each until the launch returns."""
    edges, _, _ = find_explained_gaps(piece.process.faults, ops)
    return edges[:, 0].copy(), edges[:, 2].copy()


def _in_calls(piece: Slice, stretch: Window) -> int:
    """A launch may wait too, for room in its queue. Time in allocation is the rank's own."""
    calls = piece.calls.where(stretch.holds(piece.calls["start"]))
    is_allocation = piece.names.match(calls["name_id"], conventions.ALLOCATING_CALL)
    return int(np.sum(calls["end"] - calls["start"], where=~is_allocation))


def _covered(ops: Rows, stretch: Window) -> int:
    return Window.of_events(ops).inside(stretch).length
