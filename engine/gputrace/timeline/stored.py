"""The parts of a store as arrays. Only the few that were used last stay in memory."""

import threading
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, Array, to_numpy
from gputrace.model.tables import SCHEMAS
from gputrace.runtime.forking import after_fork
from gputrace.runtime.limits import Resources
from gputrace.runtime.threads import lazy
from gputrace.store.files import Files
from gputrace.store.manifest import Part, Run
from gputrace.store.parts import OpenPart
from gputrace.timeline.rows import Rows

Value = TypeVar("Value")

_UNKNOWN_BY_SIZE = {8: NULL, 4: -1, 1: -1}
_BYTES_PER_PART = 16 << 20
"""A part's arrays take up to half of this, which leaves the rest of the memory to the sweep."""


class StoredRun(Rows):
    """The stored columns of a run, with `start` and `end` for its times. Threads share it."""

    def __init__(self, run: Run, column: Callable[[str], Array]) -> None:
        super().__init__(run.rows, lambda name: column(name)[run.offset : run.offset + run.rows])
        self._worked_out: dict[str, object] = {}
        self._lock = threading.RLock()

    def once(self, name: str, compute: Callable[["StoredRun"], Value]) -> Value:
        """Something that is worked out from the run, and kept as long as it is."""
        with self._lock:
            if name not in self._worked_out:
                self._worked_out[name] = compute(self)
            return cast(Value, self._worked_out[name])


class _Columns:
    def __init__(self, files: Files, part: Part) -> None:
        self._open = partial(OpenPart, files, part)
        self._arrays: dict[str, Array] = {}
        self._lock = threading.RLock()

    def get(self, name: str) -> Array:
        with self._lock:
            if name not in self._arrays:
                self._arrays[name] = self._read(name)
            return self._arrays[name]

    def _read(self, name: str) -> Array:
        if name == "start":
            return self._read("start_ns")
        if name == "end":
            ends: Array = self.get("start") + self._read("duration_ns")
            return ends
        return _as_array(self._part.column(name))

    @lazy
    def _part(self) -> OpenPart:
        return self._open()


class PartCache:
    def __init__(self, files: Files, resources: Resources) -> None:
        self._files = files
        threads = resources.sweep_threads
        room = resources.sweep_memory // _BYTES_PER_PART * (threads + 1)
        self._start(min(room, _most_parts(threads)))
        after_fork(self, PartCache._start_for_one_thread)

    def _start(self, size: int) -> None:
        self._runs_of = lru_cache(size)(partial(_runs_by_offset, self._files))
        self._lock = threading.Lock()

    def _start_for_one_thread(self) -> None:
        """Or each forked child would keep parts for all the threads of its parent."""
        self._start(_most_parts(threads=1))

    def rows(self, part: Part, run: Run) -> StoredRun:
        with self._lock:  # Two threads that ask at once must get the same arrays.
            return self._runs_of(part)[run.offset]


def _most_parts(threads: int) -> int:
    """A slice reads about eight, and shares those at its edges with its neighbours."""
    return 8 * max(2, threads)


@cache
def no_rows(table: str) -> Rows:
    empty = SCHEMAS[table].empty_table()

    @cache
    def column(name: str) -> Array:
        return _as_array(empty[name]) if name in empty.column_names else np.empty(0, np.int64)

    return Rows(0, column)


def _runs_by_offset(files: Files, part: Part) -> dict[int, StoredRun]:
    columns = _Columns(files, part)
    return {run.offset: StoredRun(run, columns.get) for run in part.runs}


def _as_array(column: pa.ChunkedArray) -> Array:
    if column.type == pa.bool_():
        return to_numpy(column, 255).view(np.int8)
    return to_numpy(column, _UNKNOWN_BY_SIZE[column.type.byte_width])


def unknowns(dtype: np.dtype[Any], length: int) -> Array:
    return np.full(length, unknown_of(dtype), dtype)


def unknown_of(dtype: np.dtype[Any]) -> int:
    return _UNKNOWN_BY_SIZE[dtype.itemsize]
