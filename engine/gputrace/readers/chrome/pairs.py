"""Marks of a begin and an end, joined into spans. They come in any order, and wait on disk.

`B` and `E` nest on a thread. `b` and `e` belong together by their category, name and id.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow, to_numpy
from gputrace.model.group_by import number_rows
from gputrace.readers.chrome.events import Events
from gputrace.readers.plumbing.files import InputFile
from gputrace.runtime.sorting import sorted_rows
from gputrace.runtime.spill import ArrowSpill
from gputrace_kernels import json_events as kernels
from gputrace_kernels.arrays import NULL
from gputrace_kernels.json_marks import pair_marks

MAX_OPEN_RANGES = 1_000_000

_BATCH_MARKS = 1 << 16
"""As events, they take several times the memory that they do in a table."""
_TRACK = ("pid", "track_name", "track_category", "track_id")
_ORDER = (*_TRACK, "start_ns", "arrival")


class Marks:
    def __init__(self, file: InputFile, scratch: Path) -> None:
        self.untimed = 0
        """Marks with no time, and ends with no begin."""
        self._file = file
        self._scratch = scratch
        self._marks = ArrowSpill(scratch)
        self._unclosed = ArrowSpill(scratch)
        self._count = 0
        self._names: dict[bytes, int] = {}

    def add(self, marks: pa.Table) -> None:
        """`marks` comes from `Events.to_table`."""
        if untimed := marks["start_ns"].null_count:
            self.untimed += untimed
            marks = marks.filter(marks["start_ns"].is_valid())
        arrivals = np.arange(self._count, self._count + len(marks))
        for name, column in {**self._tracks(marks), "arrival": arrivals}.items():
            marks = marks.append_column(name, to_arrow(column))
        self._marks.add(marks)
        self._count += len(marks)

    def spans(self) -> Iterator[Events]:
        still_open: list[pa.Table] = []
        for batch in self._sorted_batches():
            table = pa.concat_tables([*still_open, batch])
            tracks, _ = number_rows([to_numpy(table[key]) for key in _TRACK], len(table))
            spans, is_open = self._pair(Events.from_table(table), tracks)
            yield _wanted(spans)
            on_last_track = tracks == tracks[-1]
            still_open = [table.filter(to_arrow(is_open & on_last_track))]
            self._unclosed.add(table.filter(to_arrow(is_open & ~on_last_track)))
        for table in still_open:
            self._unclosed.add(table)

    def unclosed(self) -> Iterator[Events]:
        """The marks that begin a span which never ends. Call this after `spans`."""
        for table in self._unclosed:
            begins = _wanted(Events.from_table(table))
            begins["duration"][:] = NULL
            if begins:
                yield begins

    def _sorted_batches(self) -> Iterator[pa.Table]:
        for rows in sorted_rows(self._marks, _ORDER, self._scratch):
            for start in range(0, len(rows), _BATCH_MARKS):
                yield rows.slice(start, _BATCH_MARKS)

    def _tracks(self, marks: pa.Table) -> dict[str, Array]:
        """What the two marks of a span have in common."""
        is_async = to_numpy(marks["phase"]) >= kernels.ASYNC_BEGIN
        names = marks["name"].filter(to_arrow(is_async)).combine_chunks().dictionary_encode()
        known = self._names
        numbers = [known.setdefault(name, len(known)) for name in names.dictionary.to_pylist()]
        track_names = np.full(len(marks), -1, np.int64)
        track_names[is_async] = np.array(numbers, np.int64).take(to_numpy(names.indices))
        return {
            "track_name": track_names,
            "track_category": np.where(is_async, to_numpy(marks["category"]), 0),
            "track_id": np.where(is_async, to_numpy(marks["id"]), to_numpy(marks["tid"])),
        }

    def _pair(self, marks: Events, tracks: Array) -> tuple[Events, Array]:
        """The spans, and which marks are left open."""
        partners = np.empty(len(marks), np.int32)
        stack = np.empty(min(len(marks), MAX_OPEN_RANGES), np.int32)
        phases = marks["phase"]
        if not pair_marks(phases, tracks, stack, partners):
            cause = f"more ranges are open at once than the limit of {MAX_OPEN_RANGES:,}"
            raise self._file.error(cause)
        begins = (phases == kernels.BEGIN) | (phases == kernels.ASYNC_BEGIN)
        paired = partners >= 0
        self.untimed += int(np.count_nonzero(~begins & ~paired))
        ends = marks.take(partners[begins & paired])
        spans = marks.where(begins & paired).filled_from(ends)  # Either may hold the arguments.
        spans["duration"][:] = ends["start_ns"] - spans["start_ns"]
        return spans, begins & ~paired


def _wanted(events: Events) -> Events:
    return events.where(events["category"] != kernels.IGNORED)
