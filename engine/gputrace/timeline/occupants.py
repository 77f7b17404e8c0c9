"""What the host was in during a gap."""

import numpy as np

from gputrace.model.arrays import Array, distinct_values, order_by
from gputrace.timeline.nesting import by_thread, nesting_order
from gputrace.timeline.process import Process, joined
from gputrace.timeline.rows import Rows
from gputrace.timeline.thread_ids import ANY_THREAD, threads_of
from gputrace.timeline.window import Window
from gputrace_kernels.nesting import occupy_gaps

LEAST_PART = 4
"""An event must fill more than one in this many of a gap's nanoseconds."""


def find_occupants(process: Process, table: str, gaps: Rows) -> tuple[Rows, Array]:
    """Some events of a table, and for each gap the place of the one that fills it, or -1.

    A gap has `start`, `end`, `thread` and `any_thread`. Events of its own thread come first, then
    those that span threads, and then, with `any_thread`, all.
    """
    least = (gaps["end"] - gaps["start"]) // LEAST_PART
    events = _long_events(process, table, Window.of_events(gaps), least.min())
    orders = by_thread(events, events["thread"] if table == "calls" else threads_of(events))
    searches = [(orders.get(own), gaps["thread"] == own) for own in distinct_values(gaps["thread"])]
    searches.append((orders.get(ANY_THREAD), np.ones(len(gaps), np.bool_)))
    searches.append((nesting_order(events), gaps["any_thread"] != 0))
    found = np.full(len(gaps), -1, np.int32)
    for order, eligible in searches:
        if order is None:
            continue
        for places in _disjoint_sets(gaps, np.flatnonzero(eligible & (found < 0))):
            best = np.full(len(places), -1, np.int32)
            starts, ends = gaps["start"][places], gaps["end"][places]
            occupy_gaps(order, events["start"], events["end"], starts, ends, least[places], best)
            found[places] = best
    return events, found


def _long_events(process: Process, table: str, window: Window, length: int) -> Rows:
    columns = ["start", "end", "name_id", "thread"]
    if table != "calls":
        columns += ["any_thread", "counter_1", "counter_2"]
    return joined(
        table,
        [
            events.where(events["end"] - events["start"] > length).copy(columns)
            for events in process.touching(table, window)
        ],
    )


def _disjoint_sets(gaps: Rows, places: Array) -> list[Array]:
    """The gaps of different lanes may overlap, and the kernel takes only gaps that do not."""
    sets: list[list[int]] = []
    starts, ends = gaps["start"], gaps["end"]
    for place in places[order_by(starts[places])].tolist():
        fitting = next((each for each in sets if ends[each[-1]] <= starts[place]), None)
        if fitting is None:
            sets.append([place])
        else:
            fitting.append(place)
    return [np.array(each) for each in sets]
