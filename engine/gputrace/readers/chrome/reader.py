"""Sends each event of a Chrome trace to its table."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from gputrace.model.arrays import to_arrow
from gputrace.readers.base import Reader, Sink
from gputrace.readers.chrome.document import BARE_ARRAY, EVENTS_KEY, PHASE_KEY, Document
from gputrace.readers.chrome.events import Events
from gputrace.readers.chrome.foreign import Tracks, add_foreign
from gputrace.readers.chrome.pairs import Marks
from gputrace.readers.chrome.pytorch import pytorch_tables
from gputrace.readers.chrome.vocabulary import COLUMNS, Category
from gputrace.readers.plumbing.files import HEAD_BYTES, InputFile
from gputrace.runtime.spill import Spill
from gputrace_kernels import json_events as kernels


@dataclass(frozen=True)
class _Batch:
    """A batch of events, sorted by what can be done with them."""

    tables: list[tuple[str, pa.Table]]
    host_pid: int | None
    foreign: pa.Table | None
    marks: pa.Table | None
    metadata: pa.Table | None


def _sort_out(events: Events) -> _Batch:
    phase = events["phase"]
    marks = events.where((phase == kernels.BEGIN) | (phase == kernels.END))
    metadata = events.where(phase == kernels.METADATA)
    spans = events.where(phase == kernels.SPAN) if marks or metadata else events
    foreign = spans.where(spans["category"] == Category.FOREIGN)
    host_pids = spans["pid"][(spans["category"] >= Category.CALL) & (spans["pid"] >= 0)]
    return _Batch(
        list(pytorch_tables(spans)),
        int(host_pids[0]) if len(host_pids) else None,
        _as_table(foreign) if foreign else None,
        marks.to_table() if marks else None,
        _as_table(metadata) if metadata else None,
    )


def _as_table(events: Events) -> pa.Table:
    numbers = {name: to_arrow(events[name]) for name in COLUMNS}
    texts = {"name": events.texts(), "detail": events.texts(kernels.DETAIL)}
    return pa.table(numbers | events.times() | texts)


class _Conversion:
    def __init__(self, file: InputFile, sink: Sink) -> None:
        self._file, self._sink = file, sink
        self._tracks = Tracks()
        # A thread that renames itself is listed under each name.
        self._thread_names: dict[tuple[int | None, int | None, str], None] = {}
        self._marks = Marks(file, sink)
        self._host_pid: int | None = None
        self._from_pytorch = False
        # What foreign events are depends on metadata that may come last.
        self._foreign = Spill(sink.scratch)

    def run(self) -> None:
        document = Document(self._file, self._sink, _sort_out)
        for batch in document:
            self._take(batch)
        for spans in self._marks.spans():
            self._take(_sort_out(spans))
        unclosed = list(self._marks.unclosed())
        if document.skipped and not (self._from_pytorch or self._foreign or unclosed):
            raise self._file.error(f"corrupt: none of its {document.skipped:,} events can be read")
        self._add_unclosed(unclosed)
        self._sink.describe(zero_ns=document.earliest, rank=document.rank, process=self._host_pid)
        if self._from_pytorch:
            self._sink.describe(format="kineto")
            self._add_thread_names()
            return
        for events in self._foreign:
            add_foreign(events, self._tracks, self._sink)

    def _take(self, batch: _Batch) -> None:
        for table, rows in batch.tables:
            self._from_pytorch = True
            self._sink.add(table, rows)
        if self._host_pid is None:
            self._host_pid = batch.host_pid
        if batch.marks:
            self._marks.add(batch.marks)
        if batch.foreign and not self._from_pytorch:
            self._foreign.add(batch.foreign)
        for row in batch.metadata.to_pylist() if batch.metadata else ():
            if row["name"] == "process_name":
                self._tracks.processes[row["pid"]] = row["detail"]
            elif row["name"] == "thread_name":
                self._tracks.threads[row["pid"], row["tid"]] = row["detail"]
                self._thread_names[row["pid"], row["tid"], row["detail"]] = None

    def _add_unclosed(self, batches: list[Events]) -> None:
        for begins in batches:
            for table, rows in pytorch_tables(begins):
                self._from_pytorch = True
                if table in ("ops", "calls"):
                    self._sink.add(table, rows)  # With no end, these count as untimed.
                else:
                    self._sink.add_unclosed(table, rows)
        if self._from_pytorch:
            return
        for begins in batches:
            foreign = begins.where(begins["category"] == Category.FOREIGN)
            columns = {"name": foreign.texts(), "start_ns": to_arrow(foreign["start_ns"])}
            track = {"process": to_arrow(foreign["pid"]), "thread": to_arrow(foreign["tid"])}
            self._sink.add_unclosed("regions", columns | track)

    def _add_thread_names(self) -> None:
        named = [(tid, name) for pid, tid, name in self._thread_names if pid == self._host_pid]
        self._sink.add("threads", {"thread": [t for t, _ in named], "name": [n for _, n in named]})


def _recognises(file: InputFile) -> bool:
    head = file.head
    if BARE_ARRAY.match(head):
        return bool(PHASE_KEY.search(head)) or b"{" not in head
    events_may_follow = len(head) == HEAD_BYTES and head.lstrip().startswith(b"{")
    return events_may_follow or bool(EVENTS_KEY.search(head))


def _read(files: Sequence[InputFile], sink: Sink) -> None:
    _Conversion(files[0], sink).run()


READERS = (Reader("chrome-json", _recognises, _read),)
