"""The ops nearest to a moment, and the stretch of time of which they are all the ops.

                   |  moment  |
ops    aa  bb  cc  ddd    ee  ff  gg  hh
         [----- with 2 on each side --)
"""

from collections.abc import Callable

import numpy as np

from gputrace.model.arrays import Array, order_by
from gputrace.model.record import record
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.stored import no_rows
from gputrace_kernels.arrays import FAR

OPS_ON_EACH_SIDE = 200
OPS_FROM_THE_START = 2000
"""Of a moment that holds more, only the beginning is given."""

_NAME_COLUMNS = ("name_id", "base_name_id", "mangled_name_id")
_COLUMNS = ("id", "start", "end", "device", "stream", "kind", *_NAME_COLUMNS)


@record
class CloseUp:
    ops: Rows
    """By start."""
    start: int
    """`-FAR` if no op is left out before. `end` is like it."""
    end: int


def find_close_up(process: Process, pick: Callable[[Rows], Rows], start: int, end: int) -> CloseUp:
    """Among the ops that `pick` leaves. The nearest runs are read first, and rule out the rest."""
    facts = process.runs["ops"].facts
    firsts, lasts = facts["first_start_ns"], facts["last_end_ns"]
    found = CloseUp(no_rows("ops").copy(_COLUMNS), -FAR, FAR)
    for number in order_by(np.maximum(firsts - start, start - lasts)).tolist():
        if firsts[number] < found.end and lasts[number] > found.start:
            ops = Rows.concat([found.ops, pick(process.ops_of_run(number))])
            found = _nearest(ops, found, start, end)
    ops = found.ops.take(order_by(found.ops["start"], found.ops["id"]))
    return CloseUp(ops, found.start, found.end)


def _nearest(ops: Rows, so_far: CloseUp, start: int, end: int) -> CloseUp:
    starts, ends = ops["start"], ops["end"]
    first = max(so_far.start, -_least_after(-ends[ends <= start], OPS_ON_EACH_SIDE))
    last = min(
        so_far.end,
        _least_after(starts[starts >= end], OPS_ON_EACH_SIDE),
        _least_after(starts[starts >= start], OPS_FROM_THE_START),
    )
    return CloseUp(ops.where((starts < last) & (ends > first)).copy(_COLUMNS), first, last)


def _least_after(times: Array, count: int) -> int:
    """The least that is not among the `count` least."""
    return int(np.partition(times, count)[count]) if len(times) > count else FAR
