"""Memory for arrays as long as a trace. Past a budget, they are backed by temporary files."""

import mmap
import os
import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from gputrace.errors import InputError
from gputrace.model.arrays import Array, strides
from gputrace.runtime.limits import Resources
from gputrace.runtime.threads import Workers
from gputrace_kernels import sorting

One = TypeVar("One")
Other = TypeVar("Other")

_SMALL_BYTES = 1 << 20
_RESIDENT_SHARE = 0.7
_WATCH_SECONDS = 0.005


class Workspace:
    def __init__(self, resources: Resources, processes: int = 1) -> None:
        self._threads_to_spare = resources.threads > processes
        self._limit, self._free = resources.memory, resources.array_memory
        self._maps: dict[int, mmap.mmap] = {}
        self._watching = False
        self._lock = threading.RLock()

    def together(self, first: Callable[[], One], second: Callable[[], Other]) -> tuple[One, Other]:
        """Run both at once, if the processes alone leave threads idle."""
        with Workers(2 if self._threads_to_spare else 1) as workers:
            running = workers.submit(lambda function: function(), second)
            return first(), running.result()

    def empty(self, shape: int | tuple[int, int], dtype: DTypeLike = np.int64) -> Array:
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        if size < _SMALL_BYTES:
            return np.empty(shape, dtype)
        with self._lock:
            if size <= self._free:
                self._free -= size
                # Arrow's allocator reuses what was freed; fresh pages cost a second a gigabyte.
                array = np.frombuffer(pa.allocate_buffer(size), dtype)
                weakref.finalize(array, self._release, size)
                return array.reshape(shape)
        return self._spill(size, dtype).reshape(shape)

    def full(self, shape: int | tuple[int, int], value: int, dtype: DTypeLike = np.int64) -> Array:
        array = self.empty(shape, dtype)
        array.fill(value)
        return array

    def compute(self, function: Callable[..., Any], *arrays: Array) -> Array:
        """Apply an element-wise function a stride at a time."""
        first = function(*(array[:1] for array in arrays))
        result = self.empty(len(arrays[0]), first.dtype)
        for part in strides(len(result)):
            result[part] = function(*(array[part] for array in arrays))
        return result

    def copy(self, values: Array) -> Array:
        return self.compute(lambda part: part, values)

    def take(self, values: Array, indices: Array, missing: Any = None) -> Array:
        """`values[indices]`, with `missing` where an index is -1."""
        # `take` is the faster, but would first copy a strided array whole.
        gather = values.take if values.flags.c_contiguous else values.__getitem__
        if missing is None:
            return self.compute(gather, indices)
        if not len(values):
            return self.full(len(indices), missing, values.dtype)
        return self.compute(lambda part: np.where(part < 0, missing, gather(part)), indices)

    def positions(self, length: int) -> Array:
        result = self.empty(length, np.int32)
        for part in strides(length):
            result[part] = np.arange(part.start, part.stop, dtype=np.int32)
        return result

    def where(self, mask: Array) -> Array:
        """The positions at which `mask` is set."""
        result, used = self.empty(int(np.count_nonzero(mask)), np.int32), 0
        for part in strides(len(mask)):
            found = np.flatnonzero(mask[part]) + part.start
            result[used : used + len(found)] = found
            used += len(found)
        return result

    def sort(self, keys: Array, order: Array, offsets: Array | None = None) -> bool:
        """Sort `keys` in place, within `offsets`, taking `order` along. Says whether any moved."""
        if offsets is None:
            if is_ascending(keys):
                return False
            offsets = np.array([0, len(keys)])
        longest = int(np.diff(offsets).max(initial=0))
        spare = self.empty(longest), self.empty(longest, np.int32)
        return sorting.sort_segments(keys, order, offsets, *spare)

    def group(self, codes: Array, count: int) -> tuple[Array, Array]:
        """Positions ordered by code, and the offset of each code. Negative codes are left out."""
        order, offsets = self.empty(len(codes), np.int32), self.full(count + 1, 0)
        sorting.order_by_group(codes, offsets, order)
        return order[: offsets[-1]], offsets

    def encode(self, values: Array) -> tuple[Array, Array]:
        """The distinct values, sorted, and each value's place among them."""
        distinct = values[:1]
        if len(values) and values.min() == values.max():
            return distinct.copy(), self.full(len(values), 0, np.int32)
        for part in strides(len(values)):
            distinct = np.union1d(distinct, values[part][1:][np.diff(values[part]) != 0])
            distinct = np.union1d(distinct, values[part][:1])
        return distinct, self.compute(lambda v: distinct.searchsorted(v).astype(np.int32), values)

    def _release(self, size: int) -> None:
        with self._lock:
            self._free += size

    def _spill(self, size: int, dtype: DTypeLike) -> Array:
        try:
            with tempfile.TemporaryFile() as file:
                # Reserving the blocks makes a full disk an error here, not a crash later.
                reserve = getattr(os, "posix_fallocate", None)
                reserve(file.fileno(), 0, size) if reserve else file.truncate(size)
                mapping = mmap.mmap(file.fileno(), size)
        except OSError as error:
            cause = f"{tempfile.gettempdir()}: cannot hold what exceeds the memory limit"
            raise InputError(f"{cause} ({error.strerror}). Set TMPDIR to a larger disk.") from error
        array = np.frombuffer(mapping, dtype)
        weakref.finalize(array, self._forget, id(mapping))
        with self._lock:
            self._maps[id(mapping)] = mapping
            if not self._watching:
                self._watching = True
                threading.Thread(target=self._watch, daemon=True).start()
        return array

    def _watch(self) -> None:
        """Hand mapped pages back when the process grows. Their content stays in their files."""
        import psutil

        process = psutil.Process()
        while self._trim(process.memory_info().rss > self._limit * _RESIDENT_SHARE):
            time.sleep(_WATCH_SECONDS)

    def _trim(self, needed: bool) -> bool:
        # Under the lock, and keeping no reference: deleting a mapping's file can take seconds, and
        # must not fall to this thread while the others go on growing.
        with self._lock:
            for key in list(self._maps) if needed else ():
                if key in self._maps:
                    self._maps[key].madvise(mmap.MADV_DONTNEED)
            self._watching = bool(self._maps)
            return self._watching

    def _forget(self, key: int) -> None:
        with self._lock:
            del self._maps[key]


def is_ascending(values: Array) -> bool:
    earlier, later = values[:-1], values[1:]
    return all((earlier[part] <= later[part]).all() for part in strides(len(later)))
