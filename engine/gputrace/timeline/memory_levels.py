"""How much memory a framework's allocator held on each device: at most, and over time.

An event sets a level, which holds until the next event of its device:

    level    ___----____------__
    window        |   |
                  ^ the peak is the level at the window's start
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gputrace.model.arrays import NULL, Array, order_by
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.window import Window
from gputrace_kernels.arrays import FAR

OUTLINE_BINS = 400

_DeviceKey = tuple[int, bool]
"""The device, and whether it is the host."""


@dataclass
class Peak:
    """Of one device. Unknown is `NULL`."""

    device: int
    on_host: bool
    relative: bool
    """Whether the capture has no totals, so that levels count from its first event."""
    allocations: int = 0
    allocated: int = NULL
    reserved: int = NULL
    time: int = NULL
    """When `allocated` was first held in the window; unknown if that is the capture's start."""
    thread: int | None = None
    """None unless an event of the window reached the peak."""


def find_peaks(process: Process, window: Window) -> list[Peak]:
    if not window:
        return []
    devices: dict[_DeviceKey, _Device] = {}
    for key, events in _events_by_device(process):
        if key not in devices:
            device, on_host = key
            devices[key] = _Device(device, on_host, events, window)
        devices[key].add(events)
    return [each.finish() for each in devices.values()]


def outline_levels(process: Process, window: Window) -> dict[_DeviceKey, Rows]:
    """From the window's start to its end, each device's `allocated` and `reserved` by `time`.

    Of each bin of time only the highest level and the last are kept, so no peak is lost.
    """
    runs = process.runs["memory_events"]
    if not window or not runs:
        return {}
    first = max(int(window.starts[0]), runs.first_start)
    last = min(int(window.ends[-1]) - 1, runs.last_end)
    first = min(first, int(window.ends[-1]) - 1)
    width = max(0, last - first) // OUTLINE_BINS + 1
    outlines: dict[_DeviceKey, Rows] = {}
    for key, events in _events_by_device(process):
        earlier = outlines.get(key) or _opening_level(events, first)
        events = events.where(events["start"] <= last)
        levels = Rows.of(
            time=np.maximum(events["start"], first),
            allocated=_levels(events, int(earlier["allocated"][-1])),
            reserved=events["reserved_bytes"],
            relative=np.full(len(events), earlier["relative"][0]),
            # Events before the window only set the level at which it opens.
            bin=np.where(
                events["start"] < window.starts[0], -1, (events["start"] - first) // width
            ),
        )
        outlines[key] = _thinned(Rows.concat([earlier, levels]))
    return outlines


def _opening_level(events: Rows, time: int) -> Rows:
    return Rows.of(
        time=np.array([time]),
        allocated=np.array([_level_before(events)]),
        reserved=np.array([NULL]),
        relative=events["allocated_bytes"][:1] == NULL,
        bin=np.array([-1]),
    )


def _thinned(levels: Rows) -> Rows:
    bins = levels["bin"]
    firsts = np.flatnonzero(np.append(True, bins[1:] != bins[:-1]))
    lasts = np.append(firsts[1:], len(bins)) - 1
    highest = order_by(bins, -levels["allocated"])[firsts]
    chosen = np.union1d(lasts, highest[bins[highest] >= 0])
    return levels.take(chosen).copy(("time", "allocated", "reserved", "relative", "bin"))


def _events_by_device(process: Process) -> Iterator[tuple[_DeviceKey, Rows]]:
    for run in process.scan("memory_events"):
        for events in run.split("device", "on_host"):
            yield (int(events["device"][0]), bool(events["on_host"][0] == 1)), events


def _level_before(events: Rows) -> int:
    total = int(events["allocated_bytes"][0])
    return 0 if total == NULL else total - int(_changes(events)[0])


class _Device:
    """Takes its events in order of time, a run at a time."""

    def __init__(self, device: int, on_host: bool, first: Rows, window: Window) -> None:
        self._peak = Peak(device, on_host, relative=int(first["allocated_bytes"][0]) == NULL)
        self._window = window
        # The level that holds until the next event.
        self._since = -FAR - 1
        self._allocated = _level_before(first)
        self._reserved = NULL

    def add(self, events: Rows) -> None:
        times = np.append(self._since, events["start"])
        allocated = np.append(self._allocated, _levels(events, self._allocated))
        reserved = np.append(self._reserved, events["reserved_bytes"])
        is_inside = self._window.holds(events["start"])
        self._peak.allocations += int(np.count_nonzero(is_inside & (_changes(events) > 0)))
        self._consider_openings(times[:-1], times[1:], allocated, reserved)
        inside = np.flatnonzero(is_inside)
        if len(inside):
            highest = inside[allocated[1:][inside].argmax()]
            level, thread = allocated[highest + 1], events["thread"][highest]
            self._consider(int(level), int(events["start"][highest]), int(thread))
            self._peak.reserved = int(reserved[1:][inside].max(initial=self._peak.reserved))
        self._since = int(times[-1])
        self._allocated = int(allocated[-1])
        self._reserved = int(reserved[-1])

    def finish(self) -> Peak:
        self._consider_openings(
            starts=np.array([self._since]),
            ends=np.array([FAR]),
            allocated=np.array([self._allocated]),
            reserved=np.array([self._reserved]),
        )
        if self._peak.time == -FAR:
            self._peak.time = NULL
        return self._peak

    def _consider_openings(
        self, starts: Array, ends: Array, allocated: Array, reserved: Array
    ) -> None:
        """The levels that hold where a part of the window begins."""
        openings = self._window.starts
        following = np.append(openings, FAR)[openings.searchsorted(starts, "right")]
        spanning = np.flatnonzero(following < ends)
        if len(spanning):
            highest = spanning[allocated[spanning].argmax()]
            self._consider(int(allocated[highest]), int(following[highest]), None)
            self._peak.reserved = int(reserved[spanning].max(initial=self._peak.reserved))

    def _consider(self, allocated: int, time: int, thread: int | None) -> None:
        peak = self._peak
        if allocated > peak.allocated or (allocated == peak.allocated and time < peak.time):
            peak.allocated = allocated
            peak.time = time
            peak.thread = thread


def _changes(events: Rows) -> Array:
    return np.where(events["bytes"] == NULL, 0, events["bytes"])


def _levels(events: Rows, before: int) -> Array:
    """After each event: the last recorded total, and the changes since."""
    changed = np.append(0, np.cumsum(_changes(events)))
    totals = np.append(before, events["allocated_bytes"])
    recorded = np.maximum.accumulate(np.where(totals == NULL, 0, np.arange(len(totals))))
    levels: Array = totals[recorded] + changed - changed[recorded]
    return levels[1:]
