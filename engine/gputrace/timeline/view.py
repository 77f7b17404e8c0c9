"""One process as a report sees it: through a window, and perhaps on one device."""

import re
from dataclasses import dataclass, replace

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.options import Options
from gputrace.model.tables import Kind
from gputrace.runtime.threads import lazy
from gputrace.timeline import names
from gputrace.timeline.events import Rows, Timeline
from gputrace.timeline.window import Window
from gputrace.timeline.workspace import Workspace
from gputrace_kernels import intervals

COMPUTE, COMMUNICATION, MEMORY = 1, 2, 4
"""The classes of ops, as bits."""


@dataclass(eq=False)
class View:
    timeline: Timeline
    names: names.Names
    options: Options
    window: Window

    @property
    def space(self) -> Workspace:
        return self.timeline.space

    @property
    def process(self) -> int | None:
        return self.timeline.process

    @lazy
    def ops(self) -> Rows:
        ops, device = self.timeline.ops, self.options.device
        if device is None:
            return ops
        return ops.where(self.space.compute(lambda devices: devices == device, ops["device"]))

    @lazy
    def devices(self) -> list[tuple[int | None, Rows]]:
        return list(self.ops.split("device"))

    @lazy
    def lanes(self) -> list[tuple[int | None, int | None, Rows]]:
        """The device, stream and ops of what is swept as one: a device, or by stream a stream."""
        if "stream" not in self.options.keys:
            return [(device, None, ops) for device, ops in self.devices]
        return [(device, *lane) for device, ops in self.devices for lane in ops.split("stream")]

    def over_all_time(self) -> "View":
        return replace(self, window=Window.between(self.space))

    def name_ids(self, ops: Rows) -> Array:
        """In the style that the options ask for, where the profiler recorded it."""
        if self.options.names == "demangled":
            return ops["name_id"]
        styled = self.space.take(self._styled_name_ids, ops["row"])
        return self.space.compute(lambda a, b: np.where(a < 0, b, a), styled, ops["name_id"])

    @lazy
    def _styled_name_ids(self) -> Array:
        column = f"{self.options.names}_name_id"
        return self.timeline.load("ops", [column])[column]

    def classes(self, ops: Rows) -> Array:
        patterns = (names.COMMUNICATION, *self.options.communication)
        by_name = np.full(len(self.names.texts), COMPUTE, np.uint8)
        by_name[self.names.matching(ops["name_id"], patterns, re.IGNORECASE)] = COMMUNICATION
        by_name[self.names.matching(ops["name_id"], [names.BLIT_KERNEL])] = MEMORY
        return self.space.compute(
            lambda kinds, ids: np.where(kinds == Kind.KERNEL, by_name[ids], np.uint8(MEMORY)),
            ops["kind"],
            ops["name_id"],
        )

    def shares(self, ops: Rows) -> Array:
        """Each op's even share of the time that it ran, for the ops of one device."""
        shares, heap = self.space.empty(len(ops), np.float64), self.space.empty(len(ops), np.int32)
        clock = self.window.clock
        intervals.share_evenly(clock(ops["start"]), clock(ops["end"]), heap, shares)
        return shares

    @lazy
    def blocking_calls(self) -> dict[int | None, tuple[Rows, Rows]]:
        """By thread: its waiting calls, and its waiting and allocating calls together."""
        blocking = self.named(self.timeline.calls, names.WAITING_CALL, names.ALLOCATING_CALL)
        by_thread = blocking.split("thread")
        return {
            thread: (self.named(calls, names.WAITING_CALL), calls) for thread, calls in by_thread
        }

    def named(self, events: Rows, *patterns: str) -> Rows:
        matches = self.names.matching(events["name_id"], patterns)
        return events.where(self.space.take(matches, events["name_id"]))
