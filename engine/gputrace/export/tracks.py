"""Gives events their tracks. Perfetto drops a slice that overlaps another on its track without
nesting, so each track has as many lanes as it takes, and each lane is a thread of the file."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gputrace.export.events import FIRST_HOST_TRACK, Events, Track
from gputrace.model.arrays import Array, is_among, known, order_by
from gputrace.model.exported import ProcessRecord
from gputrace.timeline.rows import Rows
from gputrace_kernels.nesting import assign_lanes

_TIDS_PER_TRACK = 100

_HOST_SUFFIXES = {
    Track.THREAD: "",
    Track.FRAMES: " Python",
    Track.MPI_CALLS: " MPI",
    Track.OS_CALLS: " OS",
    Track.PROFILER_WORK: " profiler",
}


class _Key(NamedTuple):
    track: Track
    owner: int
    part: int


class Tracks:
    """Of one process. Events come in order of start, a slice at a time."""

    def __init__(self, record: ProcessRecord) -> None:
        self._record = record
        self._used_tids: set[int] = set()
        self._tids_by_track = {
            track: itertools.count(_TIDS_PER_TRACK * (track + 1)) for track in Track
        }
        self._thread_names = dict(record["threads"])
        self._tids: dict[_Key, list[int]] = {}
        self._still_open: dict[_Key, Rows] = {}

    def place(self, groups: Sequence[Events]) -> None:
        """Give each event its `tid`. Of two with the same times, the earlier holds the other."""
        rows = Rows.concat([events.rows for events in groups])
        rows = Rows(len(rows), rows.peek)
        rows["place"] = np.arange(len(rows))
        tids = np.empty(len(rows), np.int64)
        by_key = {_key_of(own): own for own in rows.split(*_Key._fields)}
        for key in sorted(by_key):
            own = by_key[key].take(nesting_order(by_key[key]))
            tids[own["place"]] = self._tids_of(key, own)
        offsets = np.cumsum([len(events) for events in groups])
        for events, own_tids in zip(groups, np.split(tids, offsets[:-1]), strict=True):
            events.rows["tid"] = own_tids

    def metadata(self, title: str) -> Iterator[dict[str, Any]]:
        """The names of the process and its lanes. Nothing if it has no events."""
        if not self._tids:
            return
        process = {"ph": "M", "pid": self._record["pid"]}
        yield process | {"name": "process_name", "args": {"name": title}}
        for key, tids in self._tids.items():
            for lane, tid in enumerate(tids):
                name = f"{self._name(key)} (lane {lane + 1})" if lane else self._name(key)
                yield process | {"tid": tid, "name": "thread_name", "args": {"name": name}}

    def _tids_of(self, key: _Key, events: Rows) -> Array:
        events["lane"] = np.full(len(events), -1, np.int32)
        both = Rows.concat([self._still_open[key], events]) if key in self._still_open else events
        starts, ends, lanes = both["start"], both["end"], both["lane"]
        tids = self._tids.setdefault(key, [])
        tops, below = np.empty((2, len(both) + len(tids)), np.int32)
        may_nest = int(key.track >= FIRST_HOST_TRACK)
        count = assign_lanes(starts, ends, may_nest, tops, below, lanes)
        self._still_open[key] = both.where(ends > starts[-1]).copy(("start", "end", "lane"))
        while len(tids) < count:
            tids.append(self._new_tid(key.track))
        return np.array(tids).take(lanes[-len(events) :])

    def _new_tid(self, track: Track) -> int:
        """Perfetto shows a process's threads by their id, whatever order the file asks for."""
        tid = next(tid for tid in self._tids_by_track[track] if tid not in self._used_tids)
        self._used_tids.add(tid)
        return tid

    def _name(self, key: _Key) -> str:
        """None ends in a number, since Perfetto puts the tid after it."""
        gpu = _numbered("GPU", key.owner)
        match key.track:
            case Track.CRITICAL_PATH:
                return "critical path"
            case Track.IDLE:
                return f"idle ({gpu})"
            case Track.STREAM:
                return f"{_numbered('stream', key.part)} ({gpu})"
            case Track.START_END_RANGES:
                return "start/end ranges"
        thread = _numbered("thread", key.owner)
        name = self._thread_names.get(key.owner) or "host"
        thread = name if name.startswith(f"{thread} (") else f"{thread} ({name})"
        return thread + _HOST_SUFFIXES[key.track]


def nesting_order(rows: Rows) -> Array:
    """By start. On the host's tracks the longer comes first, since it holds the other."""
    lengths = np.where(rows["track"] >= FIRST_HOST_TRACK, rows["end"] - rows["start"], 0)
    order = order_by(rows["start"])
    # Nearly all ties are in order already, and sorting all events by length would be slow.
    starts, lengths = rows["start"][order], lengths[order]
    is_misplaced = (starts[1:] == starts[:-1]) & (lengths[1:] > lengths[:-1])
    ties = np.flatnonzero(is_among(starts, starts[1:][is_misplaced]))
    order[ties] = order[ties[order_by(starts[ties], -lengths[ties])]]
    return order


def _key_of(rows: Rows) -> _Key:
    return _Key(Track(rows["track"][0]), int(rows["owner"][0]), int(rows["part"][0]))


def _numbered(word: str, number: int) -> str:
    return word if known(number) is None else f"{word} {number}"
