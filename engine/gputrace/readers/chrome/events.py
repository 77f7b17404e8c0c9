"""A stretch of JSON text, tokenised into events."""

import json
import re

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, from_binary, to_arrow, to_binary, to_numpy
from gputrace.model.group_by import number_rows
from gputrace.model.record import record
from gputrace.readers.chrome.vocabulary import COLUMNS, LISTS, TEXTS, VOCABULARY, WIDTH
from gputrace.readers.plumbing.files import as_text
from gputrace.readers.plumbing.texts import decode_texts, split_counters
from gputrace_kernels import json_events as kernels
from gputrace_kernels import json_texts
from gputrace_kernels.arrays import FAR, NULL
from gputrace_kernels.json_keys import KNOWN_KEYS_BYTES
from gputrace_kernels.words import VECTOR

MAX_NESTING = 1000

_LONGEST_WORD = 200
_SHORT_EVENT_BYTES = 140
_USUAL_COLUMNS = ("phase", "category", "start_ns", "pid", "tid", "id")
_RARE_COLUMNS = sorted({*COLUMNS.values()} - {COLUMNS[name] for name in _USUAL_COLUMNS})
"""Few marks have these, and they would make most of what waits on disk."""


@record
class Events:
    """Rows of the tokeniser, and the text that their names lie in."""

    text: Array
    table: Array
    """By column."""
    places: Array | None = None
    """The rows of `table` that these are, unless they are all."""

    def __len__(self) -> int:
        return self.table.shape[1] if self.places is None else len(self.places)

    def __getitem__(self, column: str) -> Array:
        return self._column(COLUMNS[column])

    def _column(self, number: int) -> Array:
        values: Array = self.table[number]
        return values if self.places is None else values.take(self.places)

    def where(self, mask: Array) -> "Events":
        return self.take(mask.nonzero()[0])

    def take(self, places: Array) -> "Events":
        own = places if self.places is None else self.places.take(places)
        return Events(self.text, self.table, own)

    def filled_from(self, others: "Events") -> "Events":
        """With their values where these have none. Both lie in one text."""
        table = np.empty((WIDTH, len(self)), np.int64)
        for number in range(WIDTH):
            own = self._column(number)
            table[number] = np.where(own == NULL, others._column(number), own)
        return Events(self.text, table)

    def first_known(self, preferred: str, fallback: str) -> Array:
        values = self[preferred]
        return np.where(values == NULL, self[fallback], values)

    def times(self) -> dict[str, pa.Array]:
        start = self["start_ns"]
        duration = self["duration"]
        end = np.where((start == NULL) | (duration == NULL), NULL, start + duration)
        return {"start_ns": to_arrow(start), "end_ns": to_arrow(end)}

    def texts(self, column: str = "name") -> pa.DictionaryArray:
        return decode_texts(self._raw(TEXTS[column]), _unescape)

    def has(self, column: str) -> Array:
        """Whether each event has this text or list."""
        has: Array = self._column((TEXTS | LISTS)[column]) != NULL
        return has

    def recorded(self, column: str) -> pa.Array:
        """A text, or a list as JSON. Null where it is missing or empty."""
        if not self.has(column).any():
            return pa.nulls(len(self), pa.dictionary(pa.int32(), pa.large_string()))
        if column in LISTS:
            return decode_texts(_without_empty(self._raw_lists(LISTS[column])))
        return decode_texts(_without_empty(self._raw(TEXTS[column])), _unescape)

    def spellings(self, column: str, mask: Array) -> dict[int, str]:
        """The text of each code that a word has in these rows. A table does not keep it."""
        chosen = self.where(mask)
        _, firsts = number_rows([chosen[column]], len(chosen))
        examples = chosen.take(firsts)
        starts = examples._column(COLUMNS[column] + 1)
        spellings = {}
        for code, start in zip(examples[column].tolist(), starts.tolist(), strict=True):
            text = self.text[start : start + _LONGEST_WORD].tobytes()
            spellings[code] = _unescape(text.partition(b'"')[0])
        return spellings

    def patterns(self) -> tuple[pa.DictionaryArray, Array]:
        """Names with their counters lifted out."""
        patterns, counters = split_counters(self._raw(kernels.NAME))
        return decode_texts(patterns, _unescape), counters

    def _raw(self, column: int) -> pa.Array:
        starts, stops, flaws = map(self._column, range(column, column + 3))
        ends = np.empty(len(self) + 1, np.int64)
        copies = np.empty(2 * (stops - starts).sum() + VECTOR, np.uint8)
        json_texts.copy_texts(self.text, starts, stops, flaws, ends, copies)
        return to_binary(copies, ends)

    def _raw_lists(self, column: int) -> pa.Array:
        starts = self._column(column)
        stops = self._column(column + 1)
        ends = np.empty(len(self) + 1, np.int64)
        copies = np.empty((stops - starts).sum(), np.uint8)
        json_texts.copy_lists(self.text, starts, stops, ends, copies)
        return to_binary(copies, ends)

    def to_table(self) -> pa.Table:
        """A copy that does not keep the whole stretch of text alive."""
        columns = {name: to_arrow(self[name].copy()) for name in _USUAL_COLUMNS}
        columns["rare"] = self._packed_rare_columns()
        for name, column in TEXTS.items():
            columns[name] = pa.concat_arrays([self._raw(column)])
        for name, column in LISTS.items():
            columns[name] = pa.concat_arrays([self._raw_lists(column)])
        return pa.table(columns)

    def _packed_rare_columns(self) -> pa.Array:
        """As the bytes of their numbers; empty for an event that has none."""
        has_any = np.zeros(len(self), np.bool_)
        for number in _RARE_COLUMNS:
            has_any |= self._column(number) != NULL
        chosen = self.where(has_any)
        numbers = np.stack([chosen._column(number) for number in _RARE_COLUMNS], axis=1)
        ends = np.append(0, np.cumsum(has_any)) * 8 * len(_RARE_COLUMNS)
        return to_binary(numbers.reshape(-1).view(np.uint8), ends)

    @staticmethod
    def from_table(table: pa.Table) -> "Events":
        columns = np.zeros((WIDTH, len(table)), np.int64)
        for name in _USUAL_COLUMNS:
            columns[COLUMNS[name]] = to_numpy(table[name])
        packed, ends = from_binary(table["rare"].combine_chunks())
        numbers = packed[ends[0] : ends[-1]].view(np.int64).reshape(-1, len(_RARE_COLUMNS))
        columns[_RARE_COLUMNS] = NULL
        columns[np.ix_(np.array(_RARE_COLUMNS), np.flatnonzero(np.diff(ends)))] = numbers.T
        texts = []
        used = 0
        for name, column in (TEXTS | LISTS).items():
            text, ends = from_binary(table[name].combine_chunks())
            columns[column] = used + ends[:-1]
            columns[column + 1] = used + ends[1:]
            if name != "name":  # An argument that one mark lacks may come from the other.
                columns[column : column + 2, ends[:-1] == ends[1:]] = NULL
            texts.append(text)
            used += len(text)
        return Events(np.concatenate(texts), columns)


@record
class Outcome:
    """How a stretch of text ended, and what was counted in it."""

    status: int
    position: int
    tallies: Array


def tokenise(
    text: Array, position: int, stop: int, final: bool, vocabulary: Array = VOCABULARY
) -> tuple[Events, Outcome]:
    """The events that start in `text[position:stop]`."""
    tallies = np.zeros(kernels.TALLIES, np.int64)
    tallies[kernels.FIRST_SKIPPED] = FAR
    tallies[kernels.EARLIEST] = FAR
    closers = np.empty(MAX_NESTING, np.uint8)
    known_keys = np.zeros(KNOWN_KEYS_BYTES, np.uint8)
    parts: list[Array] = []
    status = kernels.FULL
    while status == kernels.FULL:
        blocks = (stop - position) // _SHORT_EVENT_BYTES // kernels.ROW_BLOCK + 1
        if blocks % 2 == 0:  # An odd number keeps the columns from contending for a cache.
            blocks += 1
        table = np.empty((WIDTH, blocks * kernels.ROW_BLOCK), np.int64)
        status, position, count = kernels.read_events(
            vocabulary, text, position, stop, int(final), table, closers, known_keys, tallies
        )
        parts.append(table[:, :count])
    table = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
    return Events(text, table), Outcome(status, position, tallies)


def name_matches(names: pa.Array | pa.ChunkedArray, pattern: re.Pattern[str]) -> Array:
    """Whether each name holds the pattern. They are dictionary-encoded, in one chunk."""
    if isinstance(names, pa.ChunkedArray):
        names = names.chunk(0)
    found = [bool(pattern.search(name)) for name in names.dictionary.to_pylist()]
    return np.array(found, np.bool_).take(to_numpy(names.indices))


def _without_empty(texts: pa.Array) -> pa.Array:
    text, ends = from_binary(texts)
    return to_binary(text, ends, valid=ends[1:] > ends[:-1])


def _unescape(raw: bytes) -> str:
    text = as_text(raw)
    if "\\" not in text:
        return text
    try:
        text = str(json.loads(f'"{text}"', strict=False))
    except ValueError:  # Bare quotes in an argument: it stays as it was written.
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
