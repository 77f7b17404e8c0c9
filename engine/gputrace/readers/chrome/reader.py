"""Sends each event of a Chrome trace to its table."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from gputrace.model.arrays import to_numpy
from gputrace.readers.base import Reader, Sink
from gputrace.readers.chrome.batches import Batch, Spans, read_paired, sort_out
from gputrace.readers.chrome.document import Document
from gputrace.readers.chrome.outside import Header, has_events
from gputrace.readers.chrome.pairs import Marks
from gputrace.readers.chrome.processes import NeedsWholeFileError, Spilled, Streamed
from gputrace.readers.chrome.tracks import ForeignTrace
from gputrace.readers.chrome.vocabulary import FLOW_SPELLINGS
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.gpus import add_gpus
from gputrace.readers.plumbing.unread import Unread


class _Conversion:
    def __init__(self, file: InputFile, sink: Sink, pytorch: Streamed | Spilled) -> None:
        self._file = file
        self._sink = sink
        self._pytorch = pytorch
        self._marks = Marks(file, sink.scratch)
        # What foreign events are depends on metadata that may come last.
        self._foreign = ForeignTrace(sink.scratch)
        # A thread that renames itself is listed under each name.
        self._thread_names: dict[tuple[int | None, int | None, str], None] = {}
        self._unread = Unread()
        self._spellings: dict[str, dict[int, str]] = defaultdict(dict)
        self._other_phases: Counter[int] = Counter()
        self._other_categories: Counter[int] = Counter()
        self._pytorch_tables: set[str] = set()
        self._is_proven = False

    def run(self) -> None:
        document = Document(self._file, self._sink, sort_out)
        for batch in document:
            self._take(batch)
        for spans in self._marks.spans():
            self._take_spans(read_paired(spans))
        for begins in self._marks.unclosed():
            self._take_unclosed(read_paired(begins))
        is_any_read = self._is_proven or self._foreign.spans or self._foreign.unclosed
        if document.skipped and not is_any_read:
            raise self._file.error(f"corrupt: none of its {document.skipped:,} events can be read")
        if self._is_from_pytorch():
            self._sink.describe(format="kineto", zero_ns=document.earliest)
            self._finish_pytorch(document.header)
        else:
            from gputrace.readers.chrome.foreign import add_foreign  # It takes 20 ms.

            self._sink.start_over()  # Any rows so far came from words such as `runtime`.
            self._unread = Unread()
            self._sink.describe(zero_ns=document.earliest, rank=document.header.rank)
            self._foreign.timed = document.timed + document.skipped
            add_foreign(self._foreign, self._sink, self._unread)
        document.note_damage()
        self._sink.note("untimed_events", self._marks.untimed)
        self._count_ignored("phase", self._other_phases)
        self._unread.note(self._sink)

    def _is_from_pytorch(self) -> bool:
        """An old trace of the CPU alone has only operators, whose category is a common word."""
        only_operators = "operators" in self._pytorch_tables and not self._other_categories
        return self._is_proven or only_operators

    def _take(self, batch: Batch) -> None:
        for word, spellings in batch.spellings.items():
            self._spellings[word].update(spellings)
        self._other_phases += batch.other_phases
        self._take_spans(batch.spans)
        if batch.marks:
            self._marks.add(batch.marks)
        if batch.flows:
            self._foreign.flows.add(batch.flows)
        tracks = self._foreign.tracks
        for pid, tid, kind, name in batch.metadata:
            if kind == "process_name":
                tracks.processes[pid] = " ".join(name.split())
            elif kind == "thread_name":
                tracks.threads[pid, tid] = " ".join(name.split())
                self._thread_names[pid, tid, name] = None

    def _take_spans(self, spans: Spans) -> None:
        self._is_proven |= spans.proves_pytorch
        self._other_categories += spans.other_categories
        if spans.foreign and not self._is_proven:
            self._foreign.spans.add(spans.foreign)
        if spans.pytorch:
            self._pytorch.add(spans.pytorch, self._spellings["pid"])
        for part in spans.pytorch:
            self._pytorch_tables.add(part.table)
            if part.table == "ops":
                self._count_unknown_labels(part.rows)

    def _take_unclosed(self, begins: Spans) -> None:
        """Ops and calls with no end count as untimed."""
        if begins.foreign:
            self._foreign.unclosed.add(begins.foreign)
        parts = [
            replace(part, is_unclosed=part.table in ("regions", "operators", "frames"))
            for part in begins.pytorch
        ]
        self._take_spans(replace(begins, pytorch=parts, foreign=None))

    def _finish_pytorch(self, header: Header) -> None:
        self._pytorch.finish(self._thread_names, header.rank)
        self._sink.describe(world_size=header.world_size)
        add_gpus(self._sink, header.gpus)
        self._count_ignored("category", self._other_categories)

    def _count_unknown_labels(self, ops: pa.Table) -> None:
        if to_numpy(ops["unknown_label"]).any():
            names = ops["name"].filter(ops["unknown_label"])
            self._unread.labels("copy", names.cast(pa.large_string()))

    def _count_ignored(self, word: str, counts: Counter[int]) -> None:
        spellings = FLOW_SPELLINGS | self._spellings[word]
        for code, count in counts.items():
            text = spellings.get(code)
            self._unread.events(f"{word} {text}" if text else f"no {word}", count)


def _read(files: Sequence[InputFile], sink: Sink) -> None:
    with suppress(NeedsWholeFileError):
        _Conversion(files[0], sink, Streamed(sink)).run()
        return
    sink.start_over()
    _Conversion(files[0], sink, Spilled(sink)).run()


READERS = (Reader("chrome-json", has_events, _read),)
