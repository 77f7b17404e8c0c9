"""One table's rows, into parts. Encoding runs on the worker threads."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, is_ascending, take_rows, to_numpy
from gputrace.model.group_by import number_rows, order_by_group, sort_within, varies
from gputrace.model.record import record
from gputrace.runtime.sorting import Chunk, Key, key_at, merged, sorted_rows
from gputrace.runtime.threads import Workers
from gputrace.store import parts
from gputrace.store.files import Files, part_name
from gputrace.store.manifest import Part

ORDER = ("process", "start_ns", "id")

_PARTS_BUFFERED = 6
_PARTS_QUEUED = 4
_PARTS_SPLIT_AT_ONCE = 2
_MINOR_SHARE = 1 / 32
"""A process with less than this of a batch, or of the buffer, is handled together with others."""
_MOST_PARTS_MERGED = 4
_SMALL_BATCH_ROWS = 1 << 14
"""A batch with fewer is split in the caller's thread, and is sorted only with its neighbours."""


class _Output:
    """Writes a table's files, with only a few unfinished at a time."""

    def __init__(self, table: str, files: Files, workers: Workers) -> None:
        self.table = table
        self.files = files
        self._workers = workers
        self._unfinished: deque[Future[Part]] = deque()

    def write(self, name: str, rows: pa.Table) -> Future[Part]:
        while len(self._unfinished) > self._workers.threads + _PARTS_QUEUED:
            self._unfinished.popleft().result()
        write = partial(parts.write_part, self.files, self.table, name)
        self._unfinished.append(self._workers.submit(write, rows))
        return self._unfinished[-1]


class PlainWriter:
    """Keeps rows in the order given."""

    def __init__(self, table: str, files: Files, workers: Workers) -> None:
        self._output = _Output(table, files, workers)
        self._buffer: list[pa.Table] = []
        self._buffered = 0
        self._written: list[Future[Part]] = []

    def add(self, rows: pa.Table) -> None:
        self._buffer.append(rows)
        self._buffered += len(rows)
        if self._buffered >= _PARTS_BUFFERED * parts.PART_ROWS:
            self.flush()

    def flush(self) -> None:
        """Start writing what is buffered."""
        if self._buffered:
            name = part_name(self._output.table, len(self._written))
            self._written.append(self._output.write(name, _joined(self._buffer)))
        self._buffer = []
        self._buffered = 0

    def finish(self) -> list[Part]:
        self.flush()
        return [part.result() for part in self._written]


@record
class _Draft:
    first: Key
    last: Key
    part: Future[Part]


class EventWriter:
    """Keeps events in `ORDER`, within each part and from one part to the next.

    Profilers write nearly in that order. So each process's latest events are held back in case
    earlier ones follow, and only the parts that overlap all the same are merged at the end.
    """

    def __init__(self, table: str, files: Files, workers: Workers, scratch: Path) -> None:
        self._output = _Output(table, files, workers)
        self._workers = workers
        self._scratch = scratch
        self._splitting: deque[Future[list[tuple[int, pa.Table]]]] = deque()
        self._buffers: dict[int, list[pa.Table]] = defaultdict(list)
        self._buffered: Counter[int] = Counter()
        self._written_apart: set[int] = set()
        self._drafts: list[_Draft] = []
        self._numbers = count()

    def add(self, rows: pa.Table) -> None:
        """`rows` have the columns of `ORDER`."""
        for batch in _even_pieces(rows, _PARTS_SPLIT_AT_ONCE * parts.PART_ROWS):
            is_small = len(batch) < _SMALL_BATCH_ROWS
            self._splitting.append(self._workers.submit(_by_process, batch, is_small=is_small))
            self._buffer_split(leaving=self._workers.threads)

    def flush(self) -> None:
        """Start writing all that was added."""
        self._buffer_split(leaving=0)
        self._write_buffers()

    def _buffer_split(self, leaving: int) -> None:
        while len(self._splitting) > leaving:
            for process, events in self._splitting.popleft().result():
                self._buffers[process].append(events)
                self._buffered[process] += len(events)
                while self._buffered[process] >= 2 * parts.PART_ROWS:
                    self._write_earliest(process, parts.PART_ROWS)
            if self._buffered.total() >= _PARTS_BUFFERED * parts.PART_ROWS:
                self._make_room()

    def _write_buffers(self) -> None:
        """Small processes that are neighbours share parts."""
        if not self._buffers:
            return
        shared: list[pa.Table] = []
        for process in sorted(self._buffers):
            if process in self._written_apart:
                self._write(_in_order(shared))
                self._write(_in_order(self._buffers[process]))
                shared = []
            else:
                shared += self._buffers[process]
        self._write(_in_order(shared))
        self._buffers.clear()
        self._buffered.clear()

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
            finished.append(replace(part, file=part_name(part.table, number)))
            self._output.files.rename(part.file, finished[-1].file)
        return finished

    def last_ends(self) -> Iterator[tuple[int, int]]:
        """Processes, each with times of which the greatest is its last end so far."""
        self._buffer_split(leaving=0)
        for draft in self._drafts:
            for run in draft.part.result().runs:
                yield NULL if run.process is None else run.process, run.last_end_ns
        for process, tables in self._buffers.items():
            for rows in tables:
                ends = to_numpy(rows["start_ns"]) + to_numpy(rows["duration_ns"])
                yield process, int(ends.max())

    def name_process(self, process: int) -> None:
        """Rows with no process belong to `process`. If others name it, they must go among those."""
        self.flush()
        processes = {run.process for draft in self._drafts for run in draft.part.result().runs}
        if {None, process} <= processes:
            drafts = self._take_drafts()
            tables = (parts.with_process(self._take_back(draft), process) for draft in drafts)
            for rows in sorted_rows(tables, ORDER, self._scratch):
                self._write(rows)

    def _make_room(self) -> None:
        total = self._buffered.total()
        for process, rows in self._buffered.most_common():
            if rows >= _MINOR_SHARE * total:
                self._write_earliest(process, rows * 3 // 4)
        if 2 * self._buffered.total() > total:
            self._write_buffers()

    def _write_earliest(self, process: int, how_many: int) -> None:
        """Fewer than it has buffered."""
        rows = _in_order(self._buffers[process])
        self._write(rows[:how_many])
        self._written_apart.add(process)
        self._buffers[process] = [rows[how_many:]]
        self._buffered[process] -= how_many

    def _write(self, rows: pa.Table) -> None:
        for piece in _even_pieces(rows, parts.PART_ROWS):
            part = self._output.write(f"{self._output.table}.{next(self._numbers)}.draft", piece)
            first = key_at(piece, ORDER, 0)
            last = key_at(piece, ORDER, len(piece) - 1)
            self._drafts.append(_Draft(first, last, part))

    def _merge(self, drafts: list[_Draft]) -> None:
        if _depth(drafts) <= _MOST_PARTS_MERGED:
            chunks = [Chunk(draft.first, partial(self._take_back, draft)) for draft in drafts]
            batches = merged(chunks, ORDER)
        else:
            batches = sorted_rows(map(self._take_back, drafts), ORDER, self._scratch)
        for rows in batches:
            self._write(rows)

    def _take_drafts(self) -> list[_Draft]:
        drafts = self._drafts
        self._drafts = []
        return drafts

    def _take_back(self, draft: _Draft) -> pa.Table:
        part = draft.part.result()
        rows = parts.OpenPart(self._output.files, part).read()
        self._output.files.remove(part.file)
        return rows


def _even_pieces(rows: pa.Table, most_rows: int) -> Iterator[pa.Table]:
    if not len(rows):
        return
    size = math.ceil(len(rows) / math.ceil(len(rows) / most_rows))
    for start in range(0, len(rows), size):
        yield rows.slice(start, size)


def _joined(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default") if tables else pa.table({})


def _in_order(tables: list[pa.Table]) -> pa.Table:
    """The tables come in order of process, and ids rise wherever the other keys are equal."""
    rows = _joined(tables)
    if not tables:
        return rows
    if _is_ascending(rows["start_ns"]):
        return rows
    starts = to_numpy(rows["start_ns"])
    processes = to_numpy(rows["process"])
    changes = np.flatnonzero(processes[1:] != processes[:-1]) + 1
    order = np.arange(len(rows), dtype=np.int32)
    sort_within(np.concatenate([[0], changes, [len(rows)]]), starts.copy(), order)
    return rows if is_ascending(order) else take_rows(rows, order)


def _is_ascending(column: pa.ChunkedArray) -> bool:
    """Chunk by chunk, which spares joining them."""
    last = NULL
    for values in map(to_numpy, filter(len, column.iterchunks())):
        if values[0] < last or not is_ascending(values):
            return False
        last = values[-1]
    return True


def _by_process(rows: pa.Table) -> list[tuple[int, pa.Table]]:
    """Each process's rows. They are sorted here, while still in the processor's cache; and copied,
    or a few rows would keep their whole batch in memory."""
    processes = to_numpy(rows["process"])
    if not varies(processes):
        is_small = len(rows) < _SMALL_BATCH_ROWS
        return [(int(processes[0]), rows if is_small else _in_order([rows]))]
    numbers, firsts = number_rows([processes], len(rows))
    order, offsets = order_by_group(numbers, len(firsts))
    sort_within(offsets, to_numpy(rows["start_ns"]).take(order), order)
    rows = rows.combine_chunks()
    split = []
    minor = []
    for number, process in enumerate(processes[firsts].tolist()):
        places = order[offsets[number] : offsets[number + 1]]
        if len(places) < _MINOR_SHARE * len(rows):
            minor.append((process, places))
        else:
            split.append((process, take_rows(rows, places)))
    if minor:
        together = take_rows(rows, np.concatenate([places for _, places in minor]))
        offset = 0
        for process, places in minor:
            split.append((process, together.slice(offset, len(places))))
            offset += len(places)
    return split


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
