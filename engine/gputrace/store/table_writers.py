"""One table's rows, into parts. Encoding runs on the worker threads."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

import pyarrow as pa

from gputrace.model.arrays import NULL, is_ascending, order_by, to_arrow, to_numpy
from gputrace.runtime.sorting import Chunk, Key, key_at, merged, sorted_rows
from gputrace.runtime.threads import Workers
from gputrace.store import parts
from gputrace.store.files import Files, part_name
from gputrace.store.manifest import Part

ORDER = ("process", "start_ns", "id")

_PARTS_BUFFERED = 4
_MOST_PROCESSES_APART = 32
"""A process with a smaller share of the buffer than one in this many gets no parts of its own."""
_MOST_PARTS_MERGED = 4


class TableWriter:
    """Keeps rows in the order given."""

    def __init__(self, table: str, files: Files, workers: Workers) -> None:
        self._table = table
        self._files = files
        self._workers = workers
        self._buffer: list[pa.Table] = []
        self._buffered = 0
        self._unfinished: deque[Future[Part]] = deque()
        self._numbers = count()
        self._written: list[Future[Part]] = []

    def add(self, rows: pa.Table) -> None:
        for start in range(0, len(rows), parts.PART_ROWS):
            self._buffer.append(rows.slice(start, parts.PART_ROWS))
            self._buffered += len(self._buffer[-1])
            if self._buffered >= _PARTS_BUFFERED * parts.PART_ROWS:
                self._make_room()

    def flush(self) -> None:
        """Start writing what is buffered."""
        if self._buffered:
            self._write_all()

    def finish(self) -> list[Part]:
        self.flush()
        return [part.result() for part in self._written]

    def _make_room(self) -> None:
        self._write_all()

    def _write_all(self) -> None:
        name = part_name(self._table, next(self._numbers))
        self._written.append(self._start_writing(name, self._take_buffer()))

    def _take_buffer(self) -> pa.Table:
        rows = pa.concat_tables(self._buffer, promote_options="default")
        self._buffer = []
        self._buffered = 0
        return rows

    def _start_writing(self, name: str, rows: pa.Table) -> Future[Part]:
        while len(self._unfinished) > self._workers.threads:
            self._unfinished.popleft().result()
        write = partial(parts.write_part, self._files, self._table, name)
        self._unfinished.append(self._workers.submit(write, rows))
        return self._unfinished[-1]


@dataclass(frozen=True)
class _Draft:
    first: Key
    last: Key
    part: Future[Part]


class EventWriter(TableWriter):
    """Keeps events in `ORDER`, within each part and from one part to the next.

    Profilers write nearly in that order. So each process's latest events are held back in case
    earlier ones follow, and only the parts that overlap all the same are merged at the end.
    """

    def __init__(self, table: str, files: Files, workers: Workers, scratch: Path) -> None:
        super().__init__(table, files, workers)
        self._scratch = scratch
        self._drafts: list[_Draft] = []
        self._written_apart: set[int] = set()

    def finish(self) -> list[Part]:
        self.flush()
        for cluster in _overlapping(self._take_drafts()):
            if len(cluster) == 1:
                self._drafts += cluster
            else:
                self._merge(cluster)
        finished = []
        for number, draft in enumerate(self._drafts):
            part = draft.part.result()
            finished.append(replace(part, file=part_name(self._table, number)))
            self._files.rename(part.file, finished[-1].file)
        return finished

    def last_ends(self) -> Iterator[tuple[int, int]]:
        """Processes, each with times of which the greatest is its last end so far."""
        for draft in self._drafts:
            for run in draft.part.result().runs:
                yield NULL if run.process is None else run.process, run.last_end_ns
        if self._buffered:
            rows = self._sorted_buffer()
            self.add(rows)
            for process, events in _by_process(rows):
                ends = to_numpy(events["start_ns"]) + to_numpy(events["duration_ns"])
                yield process, int(ends.max())

    def name_process(self, process: int) -> None:
        """Rows with no process belong to `process`. If others name it, they must go among those."""
        self.flush()
        processes = {run.process for draft in self._drafts for run in draft.part.result().runs}
        if {None, process} <= processes:
            tables = (_with_process(self._take_back(d), process) for d in self._take_drafts())
            for rows in sorted_rows(tables, ORDER, self._scratch):
                self._write(rows)

    def _make_room(self) -> None:
        rows = self._sorted_buffer()
        for process, events in _by_process(rows):
            if len(events) * _MOST_PROCESSES_APART >= len(rows):
                held_back = len(events) // _PARTS_BUFFERED
                self._write(events[: len(events) - held_back])
                self._written_apart.add(process)
                events = events[len(events) - held_back :]
            self._buffer.append(events)
            self._buffered += len(events)
        if 2 * self._buffered > len(rows):
            self._write_all()

    def _write_all(self) -> None:
        """Neighbouring small processes share parts."""
        rows = self._sorted_buffer()
        written = 0
        if self._written_apart:
            for first, stop in parts.process_bounds(rows):
                if key_at(rows, ["process"], first)[0] in self._written_apart:
                    self._write(rows[written:first])
                    self._write(rows[first:stop])
                    written = stop
        self._write(rows[written:])

    def _sorted_buffer(self) -> pa.Table:
        """Ids rise through the buffer wherever the other keys are equal."""
        rows = self._take_buffer()
        if "process" not in rows.column_names:
            rows = rows.append_column("process", pa.nulls(len(rows), pa.int64()))
        order = order_by(to_numpy(rows["process"]), to_numpy(rows["start_ns"]))
        return rows if is_ascending(order) else rows.take(to_arrow(order))

    def _write(self, rows: pa.Table) -> None:
        """In parts of about equal size."""
        if not len(rows):
            return
        size = math.ceil(len(rows) / math.ceil(len(rows) / parts.PART_ROWS))
        for start in range(0, len(rows), size):
            piece = rows.slice(start, size)
            part = self._start_writing(f"{self._table}.{next(self._numbers)}.draft", piece)
            first = key_at(piece, ORDER, 0)
            self._drafts.append(_Draft(first, key_at(piece, ORDER, len(piece) - 1), part))

    def _merge(self, drafts: list[_Draft]) -> None:
        if _depth(drafts) <= _MOST_PARTS_MERGED:
            chunks = [Chunk(draft.first, partial(self._take_back, draft)) for draft in drafts]
            batches = merged(chunks, ORDER)
        else:
            batches = sorted_rows(map(self._take_back, drafts), ORDER, self._scratch)
        for rows in batches:
            self._write(rows)

    def _take_drafts(self) -> list[_Draft]:
        drafts, self._drafts = self._drafts, []
        return drafts

    def _take_back(self, draft: _Draft) -> pa.Table:
        part = draft.part.result()
        rows = parts.OpenPart(self._files, part).read()
        self._files.remove(part.file)
        return rows


def _with_process(rows: pa.Table, process: int) -> pa.Table:
    place = rows.column_names.index("process")
    return rows.set_column(place, "process", rows["process"].fill_null(process))


def _by_process(rows: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    processes = to_numpy(rows["process"])
    for first, stop in parts.process_bounds(rows):
        yield int(processes[first]), rows[first:stop]


def _overlapping(drafts: Iterable[_Draft]) -> list[list[_Draft]]:
    """In order: the sets of parts that no cut in `ORDER` can separate."""
    clusters: list[list[_Draft]] = []
    reach: Key = ()
    for draft in sorted(drafts, key=lambda draft: draft.first):
        if draft.first > reach:
            clusters.append([])
        clusters[-1].append(draft)
        reach = max(reach, draft.last)
    return clusters


def _depth(drafts: list[_Draft]) -> int:
    """The most parts that overlap at one place. They come in order of their first rows."""
    lasts = sorted(draft.last for draft in drafts)
    return max(seen - bisect_left(lasts, draft.first) for seen, draft in enumerate(drafts, 1))
