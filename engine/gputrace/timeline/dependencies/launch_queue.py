"""Launches that waited for room in the driver's queue.

Few profilers record this. It shows as launches that take long when, and only when, the most work is
in flight. The queue may be a device's or a stream's, so both are tried.
"""

from collections.abc import Iterator

import numpy as np

from gputrace.model.arrays import Array, order_by
from gputrace.model.record import record
from gputrace.timeline.dependencies.edges import typical
from gputrace.timeline.dependencies.work import Work
from gputrace.timeline.rows import Rows

_LEAST_DEPTH = 3
_NEARLY_FULL = 0.9
_SHARP_MARGIN = 16
"""CUDA's queue is full at 1,018 to 1,021 launches. A host that hardly outruns the GPU makes many
quick launches just below that, which would hide the slow ones."""
_LEAST_DELAYED = 3
_LEAST_DELAY_SHARE = 0.2
"""Of the time that the host takes to make the launches that find the queue nearly full."""
_QUICK_GRAPHS = 0.01
_WAITING_GRAPH = 30
"""A graph's launch takes long even if it need not wait. So it counts only if it takes this many
times as long as that quantile of them."""


@record
class FullQueue:
    launches: Array
    awaited_ops: Array
    """For each launch, the op that had to end first."""
    delayed: Array
    """The launches that waited."""
    cost: int
    """What a launch takes if it need not wait."""
    delayed_at_limit: int


def find_full_queues(work: Work, launches: Rows) -> list[FullQueue]:
    rows = launches.shallow_copy()
    rows["place"] = np.arange(len(launches), dtype=np.int32)
    rows["device"] = work.ops["device"][launches["first_op"]]
    rows["lane"] = work.lanes[launches["first_op"]]
    queues = []
    for of_device in rows.split("device"):
        found = [[queue for queue in choice if queue] for choice in _choices(work, of_device)]
        queues += max(found, key=lambda choice: sum(queue.delayed_at_limit for queue in choice))
    return queues


def _choices(work: Work, launches: Rows) -> Iterator[list[FullQueue | None]]:
    """Each way in which a device's launches may have been queued. The ops from before the capture
    took a place each, unless they were a graph's."""
    earlier = work.backlog[work.ops["device"][work.backlog] == launches["device"][0]]
    backlogs = [earlier, earlier[:0]] if len(earlier) else [earlier]
    lanes = list(launches.split("lane"))
    for backlog in backlogs:
        yield [_full_queue(work, launches, backlog)]
        if len(lanes) > 1:
            yield [
                _full_queue(work, own, backlog[work.lanes[backlog] == own["lane"][0]])
                for own in lanes
            ]


def _full_queue(work: Work, launches: Rows, backlog: Array) -> FullQueue | None:
    """The `backlog` is the ops that the queue held when the capture began."""
    ops = np.append(backlog, launches["last_op"])
    ops = ops[order_by(work.ops["end"][ops])]
    ends = work.ops["end"][ops]
    ended = ends.searchsorted(launches["end"], "right")
    submitted = len(backlog) + np.arange(len(launches))
    depths = submitted - ended
    limit = int(depths.max())
    if limit < _LEAST_DEPTH:
        return None

    nearly_full = int(_NEARLY_FULL * limit)
    least_depths = [nearly_full]
    if limit - _SHARP_MARGIN > nearly_full:
        least_depths.append(limit - _SHARP_MARGIN)
    for least_depth in least_depths:
        deep = np.flatnonzero((depths >= least_depth) & (ended > 0))
        delayed = deep[ends[ended[deep] - 1] > launches["start"][deep]]
        # Until the backlog begins to end, launches may wait for still older ops, which are lost.
        is_unhindered = (ended > 0) | (len(backlog) == 0)
        is_unhindered[delayed] = False
        cost = typical((launches["end"] - launches["start"])[is_unhindered])
        if _delay_stands_out(launches, deep, delayed, cost):
            break
    else:
        return None

    needed = submitted - limit
    needed[delayed] = ended[delayed]
    bounded = np.flatnonzero(needed > 0)
    return FullQueue(
        launches=launches["place"][bounded],
        awaited_ops=ops[needed[bounded] - 1],
        delayed=launches["place"][delayed],
        cost=cost,
        delayed_at_limit=int(np.count_nonzero(depths[delayed] == limit)),
    )


def _delay_stands_out(launches: Rows, deep: Array, delayed: Array, cost: int) -> bool:
    starts, returns = launches["start"], launches["end"]
    lengths = returns - starts
    is_graph = launches["first_op"] != launches["last_op"]
    quick_graph = typical(lengths[is_graph], quantile=_QUICK_GRAPHS)
    counted = delayed[~is_graph[delayed] | (lengths[delayed] > _WAITING_GRAPH * quick_graph)]
    delay = int((lengths[counted] - cost).sum())
    later = deep[deep > 0]
    all_time = int((returns[later] - returns[later - 1]).sum())
    return len(delayed) >= _LEAST_DELAYED and delay >= _LEAST_DELAY_SHARE * all_time
