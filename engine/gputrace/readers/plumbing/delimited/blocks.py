"""Stretches of whole lines, which any thread can split into cells if they are regular."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, in_one_chunk
from gputrace.model.record import record
from gputrace.readers.plumbing.delimited.header import Header
from gputrace.readers.plumbing.files import ContentStream, as_text
from gputrace.readers.plumbing.lines import MAX_LINE_BYTES

BLOCK_BYTES = 4 << 20

_NO_BREAK_SPACE = "\u00a0".encode()
_POOL = pa.mimalloc_memory_pool() if "mimalloc" in pa.supported_memory_backends() else None
"""Arrow reserves a whole block's size for each column, and then shrinks it. With hundreds of
columns, glibc's heap would grow by a gigabyte of holes."""


class Blocks:
    """They are read ahead of their use, so a line that is too long only ends them."""

    def __init__(self, stream: ContentStream, *, ends_with_cr: bool) -> None:
        self.rest = b""
        """What follows the last line break."""
        self.met_long_line = False
        self._stream = stream
        self._ends_with_cr = ends_with_cr

    def __iter__(self) -> Iterator[bytes]:
        while block := self._stream.read(BLOCK_BYTES):
            data = self.rest + (block.replace(b"\r", b"\n") if self._ends_with_cr else block)
            end = data.rfind(b"\n") + 1
            first_line_bytes = data.find(b"\n") if end else len(data)
            if first_line_bytes > MAX_LINE_BYTES:
                self.met_long_line = True
                return
            self.rest = data[end:]
            if end:
                yield data[:end]


@record
class RegularRows:
    cells: pa.RecordBatch
    narrowest: int
    """The fewest cells that any of them had."""


@record
class Block:
    data: bytes
    repaired_lines: int
    rows: RegularRows | None


def parse_block(header: Header, raw: bytes) -> Block:
    data, repaired_lines = repaired(raw)
    return Block(data, repaired_lines, regular_rows(header, data))


def repaired(data: bytes) -> tuple[bytes, int]:
    """As valid UTF-8, and how many of its lines were not."""
    if data.isascii():
        return data, 0
    data = data.replace(_NO_BREAK_SPACE, b" ")  # Text that went through a web page has these.
    text = as_text(data)
    valid = text.encode()
    return valid, 0 if valid == data else sum("\ufffd" in line for line in text.split("\n"))


def regular_rows(header: Header, data: bytes) -> RegularRows | None:
    """None unless each line is one row, of two cells or more and at most the header's width."""
    import pyarrow.compute as pc

    if not data or header.padded or _count(data, '"') % 2:
        return None
    narrowest = len(header.columns)
    table = _split(header, data)
    if table is None:
        full_rows, narrowest = _filled_up(header, data)
        table = _split(header, full_rows) if narrowest > 1 else None
    if table is None:
        return None
    firsts = table[0].fill_null("")
    may_be_header = pc.equal(firsts, header.columns[0])
    may_be_remark = pc.match_substring_regex(firsts, "^(==|#|```)")
    if len(table) != _count(data, "\n") or pc.any(pc.or_(may_be_header, may_be_remark)).as_py():
        return None
    return RegularRows(trimmed_cells(map(in_one_chunk, table.columns)), narrowest)


def _split(header: Header, data: bytes | Array) -> pa.Table | None:
    """None unless each row has the header's width."""
    from pyarrow import csv as arrow_csv

    names = [str(at) for at in range(len(header.columns))]
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=header.delimiter, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,
                null_values=[""],
                strings_can_be_null=True,
            ),
            memory_pool=_POOL,
        )
    except pa.ArrowInvalid:
        return None


def _filled_up(header: Header, data: bytes) -> tuple[Array, int]:
    """With empty cells at the end of each short row; and the fewest cells that a row had.

    Most rows of Nsight Compute's details page are short. If a stray quote spoils the count, the
    row comes out with the wrong width, and is refused.
    """
    text = np.frombuffer(data, np.uint8)
    delimiter = ord(header.delimiter)
    quotes = np.flatnonzero(text == ord('"'))
    delimiters = np.flatnonzero(text == delimiter)
    is_quoted = quotes.searchsorted(delimiters) % 2 == 1
    line_ends = np.flatnonzero(text == ord("\n"))
    widths = np.diff(delimiters[~is_quoted].searchsorted(line_ends), prepend=0) + 1
    row_ends = line_ends - (text[line_ends - 1] == ord("\r"))
    is_blank = row_ends - np.append(0, line_ends[:-1] + 1) < widths
    narrowest = widths[~is_blank].min(initial=len(header.columns))
    lacking = np.maximum(0, len(header.columns) - widths)
    return np.insert(text, np.repeat(row_ends, lacking), delimiter), int(narrowest)


def trimmed_cells(columns: Iterable[pa.Array]) -> pa.RecordBatch:
    """Null where nothing is left."""
    import pyarrow.compute as pc

    empty = pa.scalar("", pa.string())
    cells = []
    for column in columns:
        trimmed = pc.utf8_trim_whitespace(column)
        is_empty = pc.equal(trimmed, empty)
        cells.append(pc.if_else(is_empty, None, trimmed) if is_empty.true_count else trimmed)
    return pa.record_batch(cells, names=[str(at) for at in range(len(cells))])


def _count(data: bytes, character: str) -> int:
    """`bytes.count` takes several times as long, and holds Python's lock."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))
