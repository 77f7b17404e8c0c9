"""Reads tables straight from the pages of an SQLite file, many times as fast as `sqlite3`."""

import mmap
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow, to_binary
from gputrace.model.units import format_bytes
from gputrace.readers.plumbing.files import MAX_VALUE_BYTES, InputFile
from gputrace_kernels import sqlite_pages as kernels

BATCH_BYTES = 8 << 20

_INTERIOR = 5
_MAX_DEPTH = 20  # SQLite's own limit.


class UnusualValueError(Exception):
    """A value is not of its column's type, which `sqlite3` may still make sense of."""


@dataclass(frozen=True)
class Layout:
    """Where a table's columns are."""

    root: int
    positions: dict[str, int]
    rowid_alias: str | None


@dataclass(frozen=True)
class Header:
    page_size: int
    usable: int
    utf8: bool

    @classmethod
    def read(cls, source: InputFile, file: BinaryIO, *, live_log: bool) -> "Header":
        data = os.pread(file.fileno(), 100, 0).ljust(100, b"\0")
        page_size = int.from_bytes(data[16:18]) if data[16:18] != b"\0\1" else 65536
        if page_size.bit_count() != 1 or page_size - data[20] < 480:
            raise source.error("corrupt SQLite file: its header gives an impossible page size")
        size = os.fstat(file.fileno()).st_size
        stated = int.from_bytes(data[28:32]) * page_size if data[24:28] == data[92:96] else 0
        if not live_log and (size < stated or size < page_size):
            raise source.error(
                f"cut short: {size:,} of {max(stated, page_size):,} bytes are there, as after an "
                "interrupted export or copy. Export or copy it again."
            )
        return cls(page_size, page_size - data[20], int.from_bytes(data[56:60]) <= 1)


class PageFile:
    def __init__(self, source: InputFile, file: BinaryIO, header: Header) -> None:
        self._source, self._file, self._header = source, file, header
        self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._bytes = np.frombuffer(self._map, np.uint8)

    def batches_of_leaves(self, root: int) -> Iterator[Array]:
        """The leaf pages of a table, in row order. All leaves lie at one depth."""
        seen = np.zeros(len(self._bytes) // self._header.page_size + 1, np.bool_)
        level, visited = np.array([root], np.int64), 0
        for _ in range(_MAX_DEPTH):
            if level.min() < 2 or level.max() >= len(seen):
                raise self._corrupt(root, "points outside the file")
            seen[level] = True
            visited += len(level)
            if np.count_nonzero(seen) != visited:
                raise self._corrupt(root, "starts a table whose pages form a cycle")
            if self._page(level[0])[0] != _INTERIOR:
                step = max(1, BATCH_BYTES // self._header.page_size)
                return (level[start : start + step] for start in range(0, len(level), step))
            children: list[Array] = []
            listed = 0
            for page in level:
                children.append(self._children(page))
                listed += len(children[-1])
                if listed > len(seen):
                    raise self._corrupt(page, "lists more pages than the file has")
            level = np.concatenate(children)
        raise self._corrupt(root, "starts a table that is impossibly deep")

    def decode(
        self, pages: Array, layout: Layout, integers: Sequence[str], texts: Sequence[str]
    ) -> pa.Table:
        """The rows of `pages`, with texts as bytes."""
        size, usable = self._header.page_size, self._header.usable
        rows = kernels.count_rows(self._bytes, size, usable, pages)
        if rows < 0:
            raise self._corrupt(-rows, "is not a page of rows")
        columns = self._decode(pages, rows, layout, integers, texts[0] if texts else None)
        for text in texts[1:]:
            columns |= self._decode(pages, rows, layout, (), text)
        # Mapped pages count as resident until they are released.
        start = (int(pages.min()) - 1) * size // mmap.PAGESIZE * mmap.PAGESIZE
        self._map.madvise(mmap.MADV_DONTNEED, start, int(pages.max()) * size - start)
        return pa.table(columns)

    def _decode(
        self, pages: Array, rows: int, layout: Layout, integers: Sequence[str], text: str | None
    ) -> dict[str, pa.Array]:
        targets = {name: slot for slot, name in enumerate(integers)}
        rowid_slot = targets.pop(layout.rowid_alias or "", kernels.SKIP)
        targets |= {text: kernels.TEXT} if text else {}
        last = max((layout.positions[name] for name in targets), default=-1)
        slots = np.full(last + 1, kernels.SKIP, np.int64)
        for name, slot in targets.items():
            slots[layout.positions[name]] = slot
        values = np.empty((len(integers), rows), np.int64)
        ends, present = np.empty(rows + 1, np.int64), np.empty(rows, np.uint8)
        room = len(pages) * self._header.page_size if text else 0
        file = self._bytes, self._header.page_size, self._header.usable
        whole = np.empty(min(MAX_VALUE_BYTES, len(self._bytes)), np.uint8)
        status = kernels.NO_ROOM
        while status == kernels.NO_ROOM:
            content = np.empty(room, np.uint8)
            status, page = kernels.decode_rows(
                *file, pages, slots, rowid_slot, values, ends, present, content, whole
            )
            room *= 4
            if status == kernels.NO_ROOM and room > 4 * len(self._bytes):
                status = kernels.CORRUPT
        if status == kernels.UNUSUAL:
            raise UnusualValueError
        if status == kernels.TOO_LONG:
            limit = format_bytes(MAX_VALUE_BYTES)
            raise self._source.error(f"a row on page {page} is longer than the limit of {limit}")
        if status != kernels.DONE:
            raise self._corrupt(page, "holds a row that does not fit it")
        columns = {name: to_arrow(values[slot]) for slot, name in enumerate(integers)}
        return columns | ({text: to_binary(content, ends, present)} if text else {})

    def _page(self, page: int) -> Array:
        size = self._header.page_size
        data = os.pread(self._file.fileno(), size, (int(page) - 1) * size)
        return np.frombuffer(data.ljust(size, b"\0"), np.uint8)

    def _children(self, page: int) -> Array:
        data = self._page(page)
        stop = 12 + 2 * int(data[3:5].view(">u2")[0])
        if data[0] != _INTERIOR or stop > self._header.usable:
            raise self._corrupt(page, "is not a page of its table")
        # The rightmost child is named at offset 8.
        offsets = np.append(data[12:stop].view(">u2").astype(np.int64), 8)
        if offsets.max() + 4 > self._header.usable:
            raise self._corrupt(page, "points outside itself")
        children: Array = data[offsets[:, None] + np.arange(4)].view(">u4")
        return children.ravel().astype(np.int64)

    def _corrupt(self, page: int, cause: str) -> Exception:
        return self._source.error(f"corrupt SQLite file: page {page} {cause}. Export it again.")
