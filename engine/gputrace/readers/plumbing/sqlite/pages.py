"""Reads tables straight from the pages of an SQLite file, many times as fast as `sqlite3`.

Pages are read, not mapped: a mapped file that is truncated meanwhile would kill the process.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, known_to_arrow, to_arrow, to_binary
from gputrace.model.record import record
from gputrace.model.units import format_bytes
from gputrace.readers.plumbing.files import CHANGED_MEANWHILE, MAX_VALUE_BYTES, InputFile
from gputrace_kernels import sqlite_pages as kernels

BATCH_BYTES = 8 << 20
"""With less, threads spend more of their time waiting for Python's lock."""
WIDE_COLUMNS = 10
"""Tables of ops have more, and several are read at once. So their batches are half as large."""

_USUAL_ROW_BYTES = 1 << 17
_VALUES_IN_A_LINE = 8
_INTERIOR = 5
_MAX_DEPTH = 20  # SQLite's own limit.
_MOST_SKIPPED = 4  # Reading this many unwanted pages costs less than one more read.


class UnusualValueError(Exception):
    """A value is not of its column's type, which `sqlite3` may still make sense of."""


@record
class Layout:
    """Where a table's columns are."""

    root: int
    positions: dict[str, int]
    rowid_alias: str | None


@record
class Header:
    page_size: int
    usable: int
    utf8: bool

    @classmethod
    def read(cls, source: InputFile, file: BinaryIO, *, live_log: bool) -> "Header":
        data = file.read(100).ljust(100, b"\0")
        page_size = int.from_bytes(data[16:18])
        if page_size == 1:  # The largest size does not fit its two bytes.
            page_size = 65536
        usable = page_size - data[20]
        if page_size.bit_count() != 1 or usable < 480:
            raise source.error("corrupt SQLite file: its header gives an impossible page size")
        size = file.seek(0, os.SEEK_END)
        # The count of pages is valid only if the two copies of the change counter agree.
        is_count_valid = data[24:28] == data[92:96]
        stated = int.from_bytes(data[28:32]) * page_size if is_count_valid else 0
        if not live_log and (size < stated or size < page_size):
            raise source.error(
                f"cut short: {size:,} of {max(stated, page_size):,} bytes are there, as after an "
                "interrupted export or copy. Export or copy it again."
            )
        return cls(page_size, usable, utf8=int.from_bytes(data[56:60]) <= 1)


@record
class _Pages:
    data: Array
    numbers: Array


class PageFile:
    def __init__(
        self, source: InputFile, file: BinaryIO, header: Header, reopen: Callable[[], BinaryIO]
    ) -> None:
        """`reopen` gives the content of `file` again, with a position of its own for a thread."""
        self._reopen = reopen
        self._source = source
        self._file = file
        self._header = header
        self._size = file.seek(0, os.SEEK_END)
        self._last_page = self._size // header.page_size

    def batches_of_leaves(self, root: int, columns: int) -> Iterator[Array]:
        """The leaf pages of a table, in row order. All leaves lie at one depth."""
        batch_bytes = BATCH_BYTES // 2 if columns >= WIDE_COLUMNS else BATCH_BYTES
        seen = np.zeros(self._last_page + 1, np.bool_)
        level = np.array([root], np.int64)
        visited = 0
        for _ in range(_MAX_DEPTH):
            if level.min() < 2 or level.max() >= len(seen):
                raise self._corrupt(root, "points outside the file")
            seen[level] = True
            visited += len(level)
            if np.count_nonzero(seen) != visited:
                raise self._corrupt(root, "starts a table whose pages form a cycle")
            if self._page(level[0])[0] != _INTERIOR:
                step = max(1, batch_bytes // self._header.page_size)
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
        self, leaves: Array, layout: Layout, integers: Sequence[str], texts: Sequence[str]
    ) -> pa.Table:
        """The rows of `leaves`, with texts as bytes."""
        with self._reopen() as file:
            pages = self._read(file, leaves)
            columns, lacking = self._decode(pages, leaves, layout, integers, texts[:1])
            if len(lacking):
                pages = self._read(file, np.append(leaves, self._chains(file, lacking)))
                columns, lacking = self._decode(pages, leaves, layout, integers, texts[:1])
        if len(lacking):
            raise self._corrupt(lacking[0], "is part of a row whose pages do not fit together")
        for text in texts[1:]:
            columns |= self._decode(pages, leaves, layout, (), [text])[0]
        return pa.table(columns)

    def _decode(
        self,
        pages: _Pages,
        leaves: Array,
        layout: Layout,
        integers: Sequence[str],
        texts: Sequence[str],
    ) -> tuple[dict[str, pa.Array], Array]:
        """The integers and at most one text; and the overflow pages that `pages` lacks."""
        page_size = self._header.page_size
        usable = self._header.usable
        rows = kernels.count_rows(pages.data, pages.numbers, page_size, usable, leaves)
        if rows < 0:
            raise self._corrupt(-rows, "is not a page of rows")
        slots, rowid_slot = _slots(layout, integers, texts)
        values = np.empty((len(integers), _padded(rows)), np.int64)
        ends = np.empty(rows + 1, np.int64)
        present = np.empty(rows, np.uint8)
        lacking = np.zeros(rows, np.int64)
        may_be_null = np.zeros(len(integers), np.uint8)
        longest_row = min(MAX_VALUE_BYTES, _USUAL_ROW_BYTES)
        room = len(pages.data) if texts else 0
        while True:
            whole = np.empty(longest_row + kernels.SPARE_BYTES, np.uint8)
            content = np.empty(room, np.uint8)
            plans = np.zeros((kernels.PLANS, kernels.PLAN_FIELDS + 2 * len(integers)), np.int64)
            status, page = kernels.decode_rows(
                pages.data,
                pages.numbers,
                page_size,
                usable,
                self._size,
                leaves,
                slots,
                rowid_slot,
                plans,
                values,
                may_be_null,
                ends,
                present,
                content,
                whole,
                lacking,
            )
            if status == kernels.NO_ROOM and room <= self._size:
                room *= 4
            elif status == kernels.TOO_LONG and longest_row < MAX_VALUE_BYTES:
                longest_row = MAX_VALUE_BYTES
            else:
                break
        self._check(status, page)
        values = values[:, :rows]
        columns = {
            name: to_arrow(values[slot]) if may_be_null[slot] else known_to_arrow(values[slot])
            for slot, name in enumerate(integers)
        }
        for name in texts:
            columns[name] = to_binary(content, ends, present)
        return columns, lacking[lacking.nonzero()]

    def _check(self, status: int, page: int) -> None:
        if status == kernels.UNUSUAL:
            raise UnusualValueError
        if status == kernels.TOO_LONG:
            limit = format_bytes(MAX_VALUE_BYTES)
            raise self._source.error(f"a row on page {page} is longer than the limit of {limit}")
        if status != kernels.DONE:
            raise self._corrupt(page, "holds a row that does not fit it")

    def _read(self, file: BinaryIO, wanted: Array) -> _Pages:
        wanted = np.sort(wanted)
        breaks = np.flatnonzero(np.diff(wanted) > _MOST_SKIPPED + 1)
        firsts = np.append(wanted[0], wanted[breaks + 1])
        counts = np.append(wanted[breaks], wanted[-1]) + 1 - firsts
        places = np.cumsum(counts) - counts
        numbers = np.arange(counts.sum()) + np.repeat(firsts - places, counts)
        size = self._header.page_size
        # Arrow's allocator reuses what was freed; fresh pages cost a second a gigabyte.
        buffer = pa.allocate_buffer(len(numbers) * size + kernels.SPARE_BYTES)
        data = np.frombuffer(buffer, np.uint8)
        for first, count, place in zip(firsts, counts, places, strict=True):
            self._fill(file, first, data[place * size : (place + count) * size])
        return _Pages(data, numbers)

    def _chains(self, file: BinaryIO, firsts: Array) -> Array:
        """The overflow pages from each of `firsts` on, as far as a row may reach."""
        found: set[int] = set()
        link = np.empty(4, np.uint8)
        for page in firsts.tolist():
            for _ in range(MAX_VALUE_BYTES // (self._header.usable - 4) + 1):
                if page in found or not 2 <= page <= self._last_page:
                    break
                found.add(page)
                self._fill(file, page, link)
                page = int.from_bytes(link.data)
        return np.array(list(found), np.int64)

    def _page(self, page: int) -> Array:
        data = np.empty(self._header.page_size, np.uint8)
        self._fill(self._file, page, data)
        return data

    def _fill(self, file: BinaryIO, page: int, buffer: Array) -> None:
        file.seek((int(page) - 1) * self._header.page_size)
        while len(buffer):
            filled = file.readinto(buffer)  # type: ignore[attr-defined]
            if not filled:
                raise self._source.error(CHANGED_MEANWHILE)
            buffer = buffer[filled:]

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


def _padded(rows: int) -> int:
    """To an odd number of cache lines, or the columns would contend for one set of a cache."""
    pairs_of_lines = math.ceil(rows / (2 * _VALUES_IN_A_LINE))
    return (2 * pairs_of_lines + 1) * _VALUES_IN_A_LINE


def _slots(layout: Layout, integers: Sequence[str], texts: Sequence[str]) -> tuple[Array, int]:
    """Where the kernel puts each leading column of a row, and its rowid."""
    targets = {name: slot for slot, name in enumerate(integers)}
    rowid_slot = targets.pop(layout.rowid_alias or "", kernels.SKIP)
    targets |= dict.fromkeys(texts, kernels.TEXT)
    last = max((layout.positions[name] for name in targets), default=-1)
    slots = np.full(last + 1, kernels.SKIP, np.int64)
    for name, slot in targets.items():
        slots[layout.positions[name]] = slot
    return slots, rowid_slot
