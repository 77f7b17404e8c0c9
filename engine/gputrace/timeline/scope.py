"""What the options select in one process."""

from collections.abc import Callable

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.record import record
from gputrace.timeline.autograd import from_autograd
from gputrace.timeline.process import Process, launches_of
from gputrace.timeline.rows import Rows
from gputrace.timeline.thread_ids import ANY_THREAD, threads_of
from gputrace.timeline.window import ALL_TIME, Window
from gputrace_kernels.arrays import FAR


class Owners:
    """The instances of a region, as a filter for what was done in them."""

    def __init__(self, process: Process, instances: Rows, attribute: str) -> None:
        self._process = process
        self._shares_autograd = attribute == "auto"
        self.anywhere = Window.of_events(instances)
        self.hull = instances["start"].min(initial=FAR), instances["end"].max(initial=-FAR)
        threads = threads_of(instances)
        if attribute == "process":
            threads = np.full(len(instances), ANY_THREAD)
        lanes = Rows.of(start=instances["start"], end=instances["end"])
        self._by_thread = {
            thread: Window.of_events(own) for thread, own in lanes.split_by(threads).items()
        }

    def ops(self, ops: Rows) -> Rows:
        """Those that they own."""
        launches = launches_of(ops)
        owned = np.zeros(len(ops), np.bool_)
        owned[launches["op"]] = self._are_owned(launches, _start_inside)
        return ops.where(owned)

    def calls(self, calls: Rows) -> Rows:
        """Those that start in them."""
        return calls.where(self._are_owned(calls, _start_inside))

    def ranges(self, ranges: Rows) -> Rows:
        """Those that lie wholly in them, which they do themselves."""
        return ranges.where(self._are_owned(ranges, _lie_inside))

    def _are_owned(self, events: Rows, is_inside: Callable[[Rows, Window], Array]) -> Array:
        owned = np.zeros(len(events), np.bool_)
        placed = events.shallow_copy()
        placed["place"] = np.arange(len(events))
        for thread, own in placed.split_by(events["thread"]).items():
            if thread in self._by_thread:
                owned[own["place"]] = is_inside(own, self._by_thread[thread])
        if ANY_THREAD in self._by_thread:
            owned |= is_inside(events, self._by_thread[ANY_THREAD])
        if self._shares_autograd:
            places = np.flatnonzero(~owned & is_inside(events, self.anywhere))
            owned[places] = from_autograd(self._process, events.take(places))
        return owned


def _start_inside(events: Rows, window: Window) -> Array:
    return window.holds(events["start"])


def _lie_inside(ranges: Rows, window: Window) -> Array:
    starts, ends = ranges["start"], ranges["end"]
    inside: Array = window.holds(starts) & (window.overlap(starts, ends) == ends - starts)
    return inside


@record
class Scope:
    window: Window = ALL_TIME
    """Unions are clipped to it."""
    counting: Window = ALL_TIME
    """Statistics take the events that start in it. It holds `window`."""
    owners: Owners | None = None
    """If there are any, all that was not done in them is left out."""

    @property
    def host_window(self) -> Window:
        """For what happens on the host. With owners, `window` follows the GPU."""
        return self.counting.inside(self.owners.anywhere) if self.owners else self.window
