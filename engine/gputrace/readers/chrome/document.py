"""Finds the events of a JSON document, and tokenises it in pieces on every thread.

Each piece is cut where an event seems to start. Its tokens are used only if the piece before it
really ended there; if not, it is read again from the true position. So the result is always that
of one pass from the start.
"""

import re
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.record import record
from gputrace.model.units import format_bytes
from gputrace.readers.base import Sink
from gputrace.readers.chrome.events import MAX_NESTING, Events, Outcome, tokenise
from gputrace.readers.chrome.outside import (
    EVENTS_KEY,
    MAX_OUTSIDE_BYTES,
    PHASE_KEY,
    Header,
    bare_array,
    is_nested,
)
from gputrace.readers.chrome.vocabulary import VOCABULARY
from gputrace.readers.plumbing.files import MAX_VALUE_BYTES, ContentStream, CutShortError, InputFile
from gputrace_kernels import json_events as kernels
from gputrace_kernels.arrays import FAR
from gputrace_kernels.json_tokens import LOOKAHEAD

Result = TypeVar("Result")

PIECE_BYTES = 6 << 20
_PIECE_EVENTS = 25_000
"""A tokenised event takes ten times the memory of the shortest in the text."""

_EVENT_BOUNDARY = re.compile(rb'\}\s*,\s*(?=\{\s*"(?:ph|name|cat|args|pid|tid|ts|dur)")')
_PROPER_END = re.compile(rb'\s*(?:\}(?!\s*[,\]}])|,\s*"[^"]*"\s*:)')
_BOUNDARY_WINDOW = 1 << 16


@record
class _Piece:
    offset: int
    text: Array
    stop: int
    """The next piece starts here; the text goes on a little further."""
    final: bool


def _piece_bytes(opening: bytes) -> int:
    sample = opening[-_BOUNDARY_WINDOW:]
    event_bytes = len(sample) // max(1, sample.count(b'"ph"'))
    return min(PIECE_BYTES, _PIECE_EVENTS * max(1, event_bytes))


class Document(Generic[Result]):
    """Iterating gives `convert` of each batch of events. The attributes are complete after that."""

    def __init__(
        self,
        file: InputFile,
        sink: Sink,
        convert: Callable[[Events], Result],
        vocabulary: Array = VOCABULARY,
    ) -> None:
        self._vocabulary = vocabulary
        self.earliest: int | None = None
        self.header = Header()
        self.timed = 0
        """All events that have a time, whether or not they give a row."""
        self.skipped = 0
        self._first_skipped = 0
        self._repairs = 0
        self._zeros = 0
        self._is_cut = False
        self._file = file
        self._sink = sink
        self._convert = convert
        self._bare = bare_array(file)
        self._inside = self._opened = bool(self._bare)
        self._position = self._bare.end() if self._bare else 0
        self._searched = 0
        self._pending = b""  # From `_position` up to the current piece.

    def __iter__(self) -> Iterator[Result]:
        with self._file.open(salvage=self._sink.salvage) as stream:
            for piece, guess in self._sink.workers.map(self._guess, self._pieces(stream)):
                yield from self._consume(piece, guess)
                self._sink.progress(*stream.progress)
            self._finish(stream.cut_short)

    def note_damage(self) -> None:
        where = f"The first is at byte offset {self._first_skipped}."
        if self._zeros:
            where += f" Zeros replace {format_bytes(self._zeros)}, which may have held many more."
        self._sink.note("skipped_events", self.skipped, where)
        self._sink.note("repaired_text", self._repairs)
        if self.header.has_zeros:
            self._sink.note("repaired_text", 1, 'Zeros replace text outside "traceEvents".')
        if self._is_cut:
            self._sink.note("truncated", 1, f"They end at byte offset {self._position}.")

    def _pieces(self, stream: ContentStream) -> Iterator[_Piece]:
        piece_bytes = _piece_bytes(self._file.opening)
        offset = 0
        tail = np.empty(0, np.uint8)
        while True:
            size = len(tail) + piece_bytes
            text = np.empty(size + 2 * LOOKAHEAD, np.uint8)
            text[: len(tail)] = tail
            filled = len(tail) + stream.readinto(text[len(tail) : size])
            if filled < size:
                text[filled : filled + 2 * LOOKAHEAD] = ord(" ")
                yield _Piece(offset, text[: filled + 2 * LOOKAHEAD], filled, final=True)
                return
            boundary = _EVENT_BOUNDARY.search(
                text.data, max(len(tail), size - _BOUNDARY_WINDOW), size
            )
            stop = boundary.end() if boundary else size
            yield _Piece(offset, text[:size], stop, final=False)
            offset += stop
            tail = text[stop:size]

    def _guess(self, piece: _Piece) -> tuple[_Piece, tuple[Outcome, Result] | None]:
        return piece, self._tokenise(piece, 0) if piece.offset else None

    def _tokenise(self, piece: _Piece, position: int) -> tuple[Outcome, Result]:
        """The events are not kept: they take several times the memory of their text."""
        events, outcome = tokenise(
            piece.text, position, max(position, piece.stop), piece.final, self._vocabulary
        )
        return outcome, self._convert(events)

    def _consume(self, piece: _Piece, guess: tuple[Outcome, Result] | None) -> Iterator[Result]:
        if not self._inside or self._position != piece.offset:
            guess = None
        if self._pending:
            text = np.concatenate([np.frombuffer(self._pending, np.uint8), piece.text])
            piece = _Piece(self._position, text, len(self._pending) + piece.stop, piece.final)
        while self._inside or self._enter(piece):
            outcome, result = guess or self._tokenise(piece, self._position - piece.offset)
            guess = None
            self._position = piece.offset + outcome.position
            self._record(outcome, piece.offset)
            yield result
            if outcome.status != kernels.CLOSED:
                break
            self._inside = False
            self._searched = self._position
        self._pending = piece.text[self._position - piece.offset : piece.stop].tobytes()
        self._check_pending_size()

    def _check_pending_size(self) -> None:
        limit = MAX_VALUE_BYTES if self._inside else MAX_OUTSIDE_BYTES
        if len(self._pending) > limit:
            what = "the event" if self._inside else 'the text outside "traceEvents"'
            if self._pending.endswith(b"\0"):
                what = "the stretch of zeros"
            raise self._file.error(
                f"{what} at byte {self._position:,} is longer than the limit of "
                f"{format_bytes(limit)}"
            )

    def _enter(self, piece: _Piece) -> bool:
        """Move to the next events in the text, if there are any."""
        text = piece.text.data
        start = self._position - piece.offset
        unsearched = max(start, self._searched - piece.offset - LOOKAHEAD)
        self._searched = piece.offset + len(text)
        keys = EVENTS_KEY.finditer(text, unsearched)
        key = next((key for key in keys if not is_nested(bytes(text[start : key.start()]))), None)
        stop = key.start() if key else len(text)
        # After damage, a bracket that seemed to end the events may have been part of one.
        doubted = self._opened and (self.skipped or not _PROPER_END.match(text, start))
        if doubted and PHASE_KEY.search(text, unsearched, stop):
            self._inside = True
        elif key:
            self.header.read(bytes(text[start:stop]))
            self._position = piece.offset + key.end()
            self._inside = True
            self._opened = True
        return self._inside

    def _record(self, outcome: Outcome, offset: int) -> None:
        if outcome.status == kernels.NESTED_TOO_DEEPLY:
            raise self._file.error(
                f"the event at byte {self._position:,} is nested deeper than the limit of "
                f"{MAX_NESTING:,} levels"
            )
        skipped, first_skipped, repairs, earliest, timed, zeros = outcome.tallies.tolist()
        if skipped and not self.skipped:
            self._first_skipped = offset + first_skipped
        self.skipped += skipped
        self.timed += timed
        self._repairs += repairs
        self._zeros += zeros
        if earliest != FAR:
            self.earliest = earliest if self.earliest is None else min(earliest, self.earliest)

    def _finish(self, stream_was_cut: bool) -> None:
        if not self._opened:
            raise self._file.error('is JSON, but has no "traceEvents" array')
        if self._inside:
            whole = bool(self._bare) and not self._pending.strip()  # Its bracket is optional.
        else:
            whole = bool(self._bare) or b"}" in self._pending
            self.header.read(self._pending.rstrip(b"\0"))  # Zeros at the very end are padding.
        if whole and not stream_was_cut:
            return
        if not self._sink.salvage:
            cause = f"the JSON ends after {self._position + len(self._pending):,} bytes, unfinished"
            if self._pending.endswith(b"\0"):
                cause = f"the JSON ends in zeros, after byte {self._position:,}"
            raise CutShortError(self._file.label, cause)
        self._is_cut = True
