"""Launches that waited for room in the driver's queue.

No profiler records this. It shows as launches that take long when, and only when, the most work is
in flight. The queue may be a device's or a stream's, so both are tried.
"""

import numpy as np

from gputrace.model.arrays import Array, order_by
from gputrace.model.record import record
from gputrace.timeline.dependencies.edges import typical
from gputrace.timeline.dependencies.work import Work
from gputrace.timeline.rows import Rows

_LEAST_DEPTH = 3
_NEARLY_FULL = 0.9
_LEAST_DELAYED = 3
_LEAST_DELAY_SHARE = 0.2
"""Of the time that the host takes to make the launches that find the queue nearly full."""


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
        choices = [[_full_queue(work, of_device)]]
        lanes = list(of_device.split("lane"))
        if len(lanes) > 1:
            choices.append([_full_queue(work, of_lane) for of_lane in lanes])
        found = [[queue for queue in choice if queue] for choice in choices]
        queues += max(found, key=lambda choice: sum(queue.delayed_at_limit for queue in choice))
    return queues


def _full_queue(work: Work, launches: Rows) -> FullQueue | None:
    starts, returns = launches["start"], launches["end"]
    ends = work.ops["end"][launches["last_op"]]
    by_end = order_by(ends)
    ends = ends[by_end]
    ended = ends.searchsorted(returns, "right")
    depths = np.arange(len(launches)) - ended
    limit = int(depths.max())
    if limit < _LEAST_DEPTH:
        return None
    is_deep = depths >= int(_NEARLY_FULL * limit)
    deep = np.flatnonzero(is_deep & (ended > 0))
    delayed = deep[ends[ended[deep] - 1] > starts[deep]]
    cost = typical((returns - starts)[~is_deep])
    # A graph's launch takes long even if it need not wait.
    single = delayed[launches["first_op"][delayed] == launches["last_op"][delayed]]
    delay = int((returns[single] - starts[single] - cost).sum())
    all_time = int((returns[deep] - returns[deep - 1]).sum())
    if len(delayed) < _LEAST_DELAYED or delay < _LEAST_DELAY_SHARE * all_time:
        return None
    needed = np.arange(len(launches)) - limit
    needed[delayed] = ended[delayed]
    bounded = np.flatnonzero(needed > 0)
    return FullQueue(
        launches=launches["place"][bounded],
        awaited_ops=launches["last_op"][by_end[needed[bounded] - 1]],
        delayed=launches["place"][delayed],
        cost=cost,
        delayed_at_limit=int(np.count_nonzero(depths[delayed] == limit)),
    )
