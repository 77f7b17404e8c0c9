"""A thread that time and again goes on just after another's long wait, as at a barrier.

    one       launch WAIT.............. launch WAIT.................. launch
    other     launch WAIT...            launch WAIT...                launch

A thread that waits follows after a steady delay, however long its pause was. One that works
meanwhile takes a steady time. Where both are steady, the trace does not tell which it did.
"""

import numpy as np

from gputrace.model.arrays import Array, order_by
from gputrace.timeline.dependencies.edges import typical
from gputrace.timeline.rows import Rows

_SHORTEST_NS = 100_000
"""Of a wait, and of a pause between a thread's moments."""
_LEAST_SHARE = 0.8
"""Of the thread's pauses in which a wait ends."""
_STEADY_SHARE = 0.1
"""Of a wait: how far the delay after it may be from the thread's usual one."""
_LEAST_IN_STEP = 3
_LEAST_WAKE_UPS = 6
_EDGE_SHARE = 1 / 3
"""A wait spans a pause if it leaves no more than this of it at either end."""


def pauses_in_step(moments: Rows, previous: Array) -> Rows:
    """Each lies before its `taker`, and its `giver` waits in it from `start` to `end`. The taker
    `is_woken` by the giver, or else may only have been. `previous` gives the moment before each on
    its thread, or -1."""
    pauses = _pauses_with_waits(moments, previous)
    is_in_step = np.zeros(len(pauses), np.bool_)
    pauses["is_woken"] = np.zeros(len(pauses), np.bool_)
    for own in pauses.split("thread"):
        if len(own) < _LEAST_IN_STEP:
            continue
        deviations = _deviations(own["delay"])
        is_steady = deviations <= _STEADY_SHARE * own["wait_length"]
        if not _is_habit(is_steady, _LEAST_IN_STEP):
            continue
        is_in_step[own["place"]] = is_steady
        is_spanned = np.maximum(own["lead"], own["delay"]) <= _EDGE_SHARE * own["length"]
        is_steadier = typical(deviations) <= typical(_deviations(own["length"]))
        if is_steadier and _is_habit(is_steady & is_spanned, _LEAST_WAKE_UPS):
            pauses["is_woken"][own["place"]] = is_spanned
    return pauses.where(is_in_step)


def _pauses_with_waits(moments: Rows, previous: Array) -> Rows:
    """The last wait to end in each began `lead` into it, and ended `delay` before its end."""
    starts, finishes = moments["start"], moments["finish"]
    waits = np.flatnonzero(finishes - starts >= _SHORTEST_NS)
    waits = waits[order_by(finishes[waits])]
    takers = np.flatnonzero((previous >= 0) & (starts - finishes[previous] >= _SHORTEST_NS))
    since = finishes[previous[takers]]
    wait_ends = finishes[waits]
    ended = wait_ends.searchsorted(starts[takers], "right")
    has_wait = ended > wait_ends.searchsorted(since, "right")
    takers = takers[has_wait]
    givers = waits[ended[has_wait] - 1]
    since = since[has_wait]
    return Rows.of(
        place=np.arange(len(takers)),
        thread=moments["thread"][takers],
        giver=givers,
        taker=takers,
        start=np.maximum(since, starts[givers]),
        end=finishes[givers],
        length=starts[takers] - since,
        wait_length=finishes[givers] - starts[givers],
        lead=starts[givers] - since,
        delay=starts[takers] - finishes[givers],
    )


def _deviations(times: Array) -> Array:
    deviations: Array = np.abs(times - typical(times))
    return deviations


def _is_habit(holds: Array, least: int) -> bool:
    return bool(np.count_nonzero(holds) >= max(least, _LEAST_SHARE * len(holds)))
