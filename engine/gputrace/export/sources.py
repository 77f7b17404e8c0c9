"""The text of each source. Several are written at once, by way of temporary files."""

import json
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from gputrace.execution.session import Session
from gputrace.export.placing import Place, Placed
from gputrace.export.tracks import Tracks
from gputrace.export.writing import ProcessWriter
from gputrace.model.arrays import from_binary, to_binary
from gputrace.model.notes import Note, make_note
from gputrace.model.options import ReportOptions
from gputrace.model.record import record
from gputrace.runtime.spill import ArrowSpill
from gputrace.timeline.dependencies.memory import surely_fits
from gputrace.timeline.selection import Selection

_Texts = Generator[memoryview, None, None]


@dataclass
class Remainder:
    """What is known only when the events have been written."""

    metadata: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


@record
class _Source:
    placed: Mapping[int | None, Placed]
    """By process."""
    process_count: int
    """Of the whole file."""


def event_texts(
    session: Session, options: ReportOptions, placed: Mapping[Place, Placed], remainder: Remainder
) -> _Texts:
    """Call it while no other thread is at work, since it may fork. It adds to `remainder`."""
    by_source: dict[int, dict[int | None, Placed]] = defaultdict(dict)
    for (index, process), own in placed.items():
        by_source[index][process] = own
    sources = {index: _Source(own, len(placed)) for index, own in by_source.items()}
    at_once, share = session.machine.resources.split(len(sources))
    # A critical path must not be left out for the sake of speed.
    have_room = all(surely_fits(store, share.event_memory) for store in session.stores)
    if at_once == 1 or not have_room:
        return _in_turn(session, options, sources, remainder)
    written = session.for_each_selection("exporting", options, _set_aside, sources, locally=True)
    return _read_back(dict(written), remainder)


def _in_turn(
    session: Session, options: ReportOptions, sources: Mapping[int, _Source], remainder: Remainder
) -> _Texts:
    with session.selections(options) as selections:
        for index, selection in enumerate(selections):
            if index in sources:
                yield from _texts(selection, sources[index], remainder)


def _set_aside(selection: Selection, source: _Source) -> tuple[ArrowSpill, Remainder]:
    texts = ArrowSpill(selection.scratch)
    remainder = Remainder()
    for text in _texts(selection, source, remainder):
        column = to_binary(np.frombuffer(text, np.uint8), np.array([0, len(text)], np.int64))
        texts.add(pa.table({"text": column}))
    texts.write_out()
    return texts, remainder


def _read_back(written: Mapping[int, tuple[ArrowSpill, Remainder]], remainder: Remainder) -> _Texts:
    for index in sorted(written):
        texts, own = written[index]
        for rows in texts:
            for chunk in rows["text"].chunks:
                text, ends = from_binary(chunk)
                yield text[ends[0] : ends[-1]].data
        texts.discard()
        remainder.metadata += own.metadata
        remainder.notes += own.notes


def _texts(selection: Selection, source: _Source, remainder: Remainder) -> Iterator[memoryview]:
    for process in selection.processes:
        placed = source.placed[process.id]
        tracks = Tracks(placed.record)
        writer = ProcessWriter(selection, process, placed, tracks, source.process_count)
        yield from writer.texts()
        names = list(map(json.dumps, tracks.metadata(placed.title)))
        remainder.metadata += names
        remainder.notes += writer.notes
        if names and placed.is_unaligned:
            first = f"First: {placed.record['source']}."
            remainder.notes.append(make_note("unaligned_ranks", 1, first))
