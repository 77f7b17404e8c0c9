"""`B` and `E` marks, joined into spans. They come in any order, and wait on disk."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow
from gputrace.readers.base import Sink
from gputrace.readers.chrome.events import Events
from gputrace.readers.chrome.vocabulary import COLUMNS, Category
from gputrace.readers.plumbing.files import InputFile
from gputrace.runtime.sorting import sorted_rows
from gputrace.runtime.spill import Spill
from gputrace_kernels import json_events as kernels
from gputrace_kernels.arrays import NULL

MAX_OPEN_RANGES = 1_000_000

_ORDER = ("pid", "tid", "start_ns", "arrival")


class Marks:
    def __init__(self, file: InputFile, sink: Sink) -> None:
        self._file = file
        self._sink = sink
        self._marks = Spill(sink.scratch)
        self._unclosed = Spill(sink.scratch)
        self._count = 0

    def add(self, marks: pa.Table) -> None:
        """`marks` comes from `Events.to_table`."""
        if untimed := marks["start_ns"].null_count:
            self._sink.note("untimed_events", untimed)
            marks = marks.filter(marks["start_ns"].is_valid())
        arrivals = np.arange(self._count, self._count + len(marks))
        self._marks.add(marks.append_column("arrival", to_arrow(arrivals)))
        self._count += len(marks)

    def spans(self) -> Iterator[Events]:
        still_open: list[pa.Table] = []
        for batch in sorted_rows(self._marks, _ORDER, self._sink.scratch):
            table = pa.concat_tables([*still_open, batch])
            marks = Events.from_table(table)
            spans, is_open = self._pair(marks)
            yield _wanted(spans)
            on_last_track = (marks["pid"] == marks["pid"][-1]) & (marks["tid"] == marks["tid"][-1])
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

    def _pair(self, marks: Events) -> tuple[Events, Array]:
        """The spans, and which marks are left open."""
        partners = np.empty(len(marks), np.int32)
        stack = np.empty(min(len(marks), MAX_OPEN_RANGES), np.int32)
        phases, pids, tids = (np.ascontiguousarray(marks[name]) for name in ("phase", "pid", "tid"))
        if not kernels.pair_marks(phases, pids, tids, stack, partners):
            cause = f"more ranges are open at once than the limit of {MAX_OPEN_RANGES:,}"
            raise self._file.error(cause)
        begins = phases == kernels.BEGIN
        paired = partners >= 0
        self._sink.note("untimed_events", int(np.count_nonzero(~begins & ~paired)))
        spans = marks.where(begins & paired)
        ends = marks.rows[partners[begins & paired]]
        np.copyto(spans.rows, ends, where=spans.rows == NULL)  # Either mark may hold the arguments.
        spans["duration"][:] = ends[:, COLUMNS["start_ns"]] - spans["start_ns"]
        spans["phase"][:] = kernels.SPAN
        return spans, begins & ~paired


def _wanted(events: Events) -> Events:
    return events.where(events["category"] != Category.IGNORED)
