"""CPU samples, each with a name from its call stack and the time that it stands for.

Stacks can be most of an export. The few frames of each that may name it are joined to their sample
by a sort on disk:

    id  depth
     7   -1    the sample: its time and thread
     7    0    __printf_fp      libc
     7    1    printf           libc        <- the library function that it had called
     7    2    write_row        program     <- the innermost function of the program
     7    3    main             program     (left out)
"""

import threading
from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, Array, to_arrow, to_numpy
from gputrace.model.conventions import SAMPLE_SEPARATOR, UNKNOWN_CALLER
from gputrace.model.group_by import number_rows, take_or
from gputrace.readers.base import Sink
from gputrace.readers.nsys.sample_weights import sampling_period, weighed
from gputrace.readers.nsys.stack_frames import Owner, StackFrame, stack_frame
from gputrace.readers.nsys.strings import UNKNOWN, Strings
from gputrace.readers.nsys.tables import Tables
from gputrace.readers.plumbing.unread import Unread
from gputrace.runtime.sorting import sorted_rows

_SAMPLE_DEPTH = -1
_NO_FRAME = -1


def read_samples(tables: Tables, strings: Strings, unread: Unread, sink: Sink) -> None:
    if not tables.columns("COMPOSITE_EVENTS"):
        return
    frames = _Frames(strings)
    columns = ("id", "stackDepth", "symbol", "module", "unresolved")
    stacks = tables.scan("SAMPLING_CALLCHAINS", columns, (), partial(_naming_frames, frames))
    by_id = sorted_rows(chain(_samples(tables), stacks), ("id", "depth"), sink.scratch)
    named = (_named(rows, frames, sink) for rows in _whole_stacks(by_id))
    period = sampling_period(_samples(tables))
    for rows in weighed(named, tables, period, sink.scratch):
        unread.events("CPU samples with no stack", rows["name_id"].null_count)
        sink.add("samples", rows.filter(rows["name_id"].is_valid()))


def _samples(tables: Tables) -> Iterator[pa.Table]:
    columns = ("id", "start", "globalTid", "cpuCycles")
    return tables.scan("COMPOSITE_EVENTS", columns, (), _sample_rows)


def _sample_rows(rows: pa.Table) -> pa.Table:
    # A row with no cycles is a stack taken as the thread was switched out, and no sample.
    is_sample = to_numpy(rows["cpuCycles"]) != 0
    return _sortable(
        id=to_numpy(rows["id"]),
        depth=np.full(len(rows), _SAMPLE_DEPTH),
        frame=np.full(len(rows), _NO_FRAME),
        start=np.where(is_sample, to_numpy(rows["start"]), NULL),
        thread=to_numpy(rows["globalTid"]),
    )


def _naming_frames(frames: "_Frames", rows: pa.Table) -> pa.Table:
    """Stacks may be cut and in any order. Of each stretch of frames that follow each other, three
    may matter: the innermost, the program's innermost, and the last of a library before that."""
    ids = to_numpy(rows["id"])
    depths = to_numpy(rows["stackDepth"], 0)
    numbers, owners = frames.numbers_and_owners(rows)
    is_kept = np.ones(len(rows), np.bool_)
    is_kept[1:] = (ids[1:] != ids[:-1]) | (depths[1:] != depths[:-1] + 1)
    firsts = np.flatnonzero(is_kept)
    own = _first_rows(owners == Owner.PROGRAM, firsts)
    own_or_last = np.minimum(own, np.append(firsts[1:], len(rows)) - 1)
    is_kept[own_or_last] = True
    called = _last_library(owners)[own_or_last]
    is_kept[called[called >= 0]] = True
    kept = np.flatnonzero(is_kept)
    nulls = np.full(len(kept), NULL)
    return _sortable(
        id=ids[kept], depth=depths[kept], frame=numbers[kept], start=nulls, thread=nulls
    )


def _sortable(**columns: Array) -> pa.Table:
    return pa.table({name: to_arrow(values.astype(np.int64)) for name, values in columns.items()})


class _Frames:
    """Numbers the distinct frames of all stacks, for any thread."""

    def __init__(self, strings: Strings) -> None:
        self.listed: list[StackFrame] = []
        self._strings = strings
        self._numbers: dict[tuple[int, int], int] = {}
        self._lock = threading.Lock()

    def numbers_and_owners(self, rows: pa.Table) -> tuple[Array, Array]:
        symbols = np.where(to_numpy(rows["unresolved"]) == 1, NULL, to_numpy(rows["symbol"]))
        modules = to_numpy(rows["module"])
        places, firsts = number_rows([symbols, modules], len(rows))
        pairs = list(zip(symbols[firsts].tolist(), modules[firsts].tolist(), strict=True))
        with self._lock:
            self._add([pair for pair in pairs if pair not in self._numbers])
        numbers = [self._numbers[pair] for pair in pairs]
        owners = [self.listed[number].owner for number in numbers]
        return np.array(numbers, np.int32).take(places), np.array(owners, np.int8).take(places)

    def _add(self, pairs: list[tuple[int, int]]) -> None:
        symbols = self._texts([symbol for symbol, _ in pairs])
        modules = self._texts([module for _, module in pairs])
        for pair, symbol, module in zip(pairs, symbols, modules, strict=True):
            self._numbers[pair] = len(self.listed)
            self.listed.append(stack_frame(symbol, module or UNKNOWN))

    def _texts(self, ids: list[int]) -> list[str | None]:
        column = pa.chunked_array([to_arrow(np.array(ids, np.int64))])
        return list(self._strings.names(column).to_pylist())

    def name(self, own: int, called: int) -> str:
        caller = UNKNOWN_CALLER if own == _NO_FRAME else self.listed[own].name
        if called == _NO_FRAME:
            return caller
        return f"{caller}{SAMPLE_SEPARATOR}{self.listed[called].name}"


def _whole_stacks(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """The same rows, in batches that cut no stack."""
    unfinished: list[pa.Table] = []
    for batch in filter(len, batches):
        rows = pa.concat_tables([*unfinished, batch])
        ids = to_numpy(rows["id"])
        last = int(ids.searchsorted(ids[-1]))
        unfinished = [rows.slice(last)]
        if last:
            yield rows.slice(0, last)
    yield from unfinished


def _named(rows: pa.Table, frames: _Frames, sink: Sink) -> pa.Table:
    """One row for each sample. `name_id` is null if it has no stack."""
    ids, numbers, starts = (to_numpy(rows[name]) for name in ("id", "frame", "start"))
    firsts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1]))
    owners = np.array([frame.owner for frame in frames.listed], np.int64)
    own, called = _own_and_called(take_or(owners, numbers, _NO_FRAME), firsts)
    is_sample = starts[firsts] != NULL
    own = take_or(numbers, own[is_sample], _NO_FRAME)
    called = take_or(numbers, called[is_sample], _NO_FRAME)
    places, examples = number_rows([own, called], len(own))
    name_ids = sink.intern([frames.name(own[each], called[each]) for each in examples])
    has_stack = (own != _NO_FRAME) | (called != _NO_FRAME)
    samples = rows.select(["id", "start", "thread"]).take(to_arrow(firsts[is_sample]))
    return samples.append_column("name_id", to_arrow(name_ids[places], has_stack))


def _own_and_called(owners: Array, firsts: Array) -> tuple[Array, Array]:
    """For each stack, the rows of its innermost function of the program and of the library function
    that this called, or -1. With no such function, the second is the innermost frame."""
    beyond = len(owners)
    own = _first_rows(owners == Owner.PROGRAM, firsts)
    innermost = _first_rows(owners != _NO_FRAME, firsts)
    has_own = own < beyond
    called = np.where(has_own, _last_library(owners).take(own, mode="clip"), innermost)
    has_called = (firsts <= called) & (called < beyond)
    return np.where(has_own, own, -1), np.where(has_called, called, -1)


def _first_rows(is_wanted: Array, firsts: Array) -> Array:
    """The first that is wanted in each stretch of rows, or else the number of all rows."""
    rows = np.where(is_wanted, np.arange(len(is_wanted)), len(is_wanted))
    return np.minimum.reduceat(rows, firsts)


def _last_library(owners: Array) -> Array:
    """For each row, the last up to it that is a library's, or -1."""
    return np.maximum.accumulate(np.where(owners == Owner.LIBRARY, np.arange(len(owners)), -1))
