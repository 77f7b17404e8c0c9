"""What `nvprof --print-gpu-trace` and `--print-api-trace` print without `--csv`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache, partial

import pyarrow as pa

from gputrace.model.units import format_time
from gputrace.readers.base import Reader, Sink
from gputrace.readers.nvprof.trace_csv import GEOMETRY, REGISTERS, SHARED, read_trace
from gputrace.readers.plumbing.delimited import Batch, Header, Numbers
from gputrace.readers.plumbing.delimited.units import Rounded, bytes_in, nanoseconds_in, split_unit
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.lines import Line, cut_short
from gputrace.readers.plumbing.op_names import map_distinct
from gputrace.readers.plumbing.pasted import lines_holding, pasted_lines
from gputrace.readers.plumbing.unread import Unread

_BATCH_ROWS = 50_000

_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]\d\d)?"
_TIME = rf"{_NUMBER}[num]?s"
_SIZE = rf"{_NUMBER}[KMGT]?B"
_SHAPE = r"\(\d+ \d+ \d+\)"
_DEVICE = r"\S.{0,60}?"
_CELLS = {
    "Start": _TIME,
    "Duration": _TIME,
    "Grid Size": _SHAPE,
    "Block Size": _SHAPE,
    "Size": _SIZE,
    "SrcMemType": r"\w+(?: Static)?",
    "DstMemType": r"\w+(?: Static)?",
    "Device": _DEVICE,
    "Context": r"\d+",
    "Stream": r"\d+",
    "Src Dev": _DEVICE,
    "Src Ctx": r"\d+",
    "Dst Dev": _DEVICE,
    "Dst Ctx": r"\d+",
    "Unified Memory": r"(?:PC )?\S+",
    "Virtual Address": r"\S+",
    # A number here would be the end of a device's name, as in "GT 1030".
    "Name": r"(?![-\d]+\s)\S.*",
}
_COLUMN = re.compile("|".join([*_CELLS, r"\S+"]))
_HEADER = re.compile(r"\s*Start\s+Duration\s+(Grid Size\s.*|Size\s.*)?Name\s*")
_STARTS_WITH_TIME = re.compile(rf"{_TIME}(\s+({_TIME}|-)|$)")
_SUMMARY_ROW = re.compile(rf"\d%\s+{_TIME}\s+\d+\s+{_TIME}\s")
_FIGURE = re.compile(rf"{_TIME}|{_SIZE}|\d+")
_PROCESS = re.compile(r"==\d{1,18}==")
_FIGURES = ("Duration", "Size", "Unified Memory")
_COPIED = ("SrcMemType", "DstMemType", "Stream", "Name")
_STORED = ("Start", *_FIGURES, *GEOMETRY, REGISTERS, *SHARED, "Device", *_COPIED)
_UNITS = ("ns", "ns", "B")


def _recognises(file: InputFile) -> bool:
    return any(map(_HEADER.fullmatch, lines_holding(file, "duration")))


def _read(files: Sequence[InputFile], sink: Sink) -> None:
    (file,) = files
    text = _Text(file, sink)
    read_trace(text.batches(), sink, text.unread)
    if not text.rows_read:
        raise file.error("no row follows the header of its nvprof trace")
    detail = f"Its start times are in steps of up to {format_time(text.coarsest_step_ns)}."
    if text.devices.were_numbered:
        detail += " It cuts off the GPUs' ids, so they are numbered here as they appear."
    detail += " For exact times, record with `nvprof --output-profile run.nvvp PROGRAM`."
    sink.note("rounded_times", text.rows_read, detail)


class _Devices:
    """The column is too narrow for `Tesla V100-SXM2-16GB (1)`, so contexts tell GPUs apart."""

    def __init__(self) -> None:
        self.were_numbered = False
        self._contexts: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._numbers: dict[str, dict[tuple[str, int], int]] = defaultdict(dict)

    def with_id(self, process: str, name: str, context: str | None) -> str:
        if re.search(r"(^\d+|\(\d+\))$", name):
            return name
        self.were_numbered = True
        contexts = self._contexts[process, name]
        if context and context not in contexts:
            contexts.append(context)
        numbers = self._numbers[process]
        key = (name, contexts.index(context) if context else 0)
        return f"{name}… ({numbers.setdefault(key, len(numbers))})"


class _Text:
    """Gives the rows as the CSV would hold them."""

    def __init__(self, file: InputFile, sink: Sink) -> None:
        self.rows_read = 0
        self.coarsest_step_ns = 1
        self.devices = _Devices()
        self.unread = Unread()
        self._file = file
        self._sink = sink
        self._process = ""
        self._columns: list[str] = []
        self._row_pattern: re.Pattern[str] | None = None
        self._rows: dict[int, tuple[str | None, ...]] = {}

    def batches(self) -> Iterator[Batch]:
        process = ""
        for line in pasted_lines(self._file, self._sink):
            if remark := _PROCESS.search(line.text):
                process = remark[0]
            elif _HEADER.fullmatch(line.text):
                yield from self._flush()
                self._take_header(line.text, process)
            elif "%" in line.text and _SUMMARY_ROW.search(line.text):
                self.unread.events("rows of summaries", 1)
            else:
                self._take_row(line)
            if len(self._rows) >= _BATCH_ROWS:
                yield from self._flush()
        yield from self._flush()

    def _take_header(self, text: str, process: str) -> None:
        self._process = process
        self._columns = _COLUMN.findall(text)
        cells = (_CELLS.get(column, r"\S+") for column in self._columns)
        self._row_pattern = re.compile(r"\s+".join(f"(?:-|({cell}))" for cell in cells))

    def _take_row(self, line: Line) -> None:
        text = line.text.strip()
        if self._row_pattern is None or not _STARTS_WITH_TIME.match(text):
            return
        if row := self._row_pattern.fullmatch(text):
            self._rows[line.number] = row.groups()
            self.rows_read += 1
        elif line.text.endswith("\n"):
            cause = "the row does not have the columns of its header. Mend it, or delete it."
            raise self._file.error(f"line {line.number}: {cause}")
        else:
            cut_short(self._file, self._sink, line.number)

    def _flush(self) -> Iterator[Batch]:
        rows = self._rows
        self._rows = {}
        if not rows:
            return
        printed: dict[str, pa.Array] = defaultdict(lambda: pa.nulls(len(rows), pa.string()))
        for column, texts in zip(self._columns, zip(*rows.values(), strict=True), strict=True):
            printed[column] = pa.array(texts, pa.string())
        header = Header(
            _STORED, delimiter=" ", line=0, data_offset=0, preamble=self._process, units=_UNITS
        )
        cells = pa.record_batch(list(self._stored(printed)), names=_STORED)
        yield Batch(self._file, header, cells, pa.array(list(rows)), Numbers("."))

    def _stored(self, printed: Mapping[str, pa.Array]) -> Iterator[pa.Array]:
        """In the order of `_STORED`."""
        yield map_distinct(printed["Start"], self._start_ns, pa.string())
        for column in _FIGURES:
            yield map_distinct(printed[column], _in_base_units, pa.string())
        for column in ("Grid Size", "Block Size"):
            for axis in range(3):
                yield map_distinct(printed[column], partial(_size_along, axis), pa.string())
        yield printed["Regs*"]
        for column in ("SSMem*", "DSMem*"):
            yield map_distinct(printed[column], _in_base_units, pa.string())
        with_id = cache(partial(self.devices.with_id, self._process))
        places = zip(printed["Device"].to_pylist(), printed["Context"].to_pylist(), strict=True)
        yield pa.array([name and with_id(name, context) for name, context in places], pa.string())
        for column in _COPIED:
            yield printed[column]

    def _start_ns(self, cell: str) -> str:
        start = _rounded(cell)
        self.coarsest_step_ns = max(self.coarsest_step_ns, int(start.step))
        return str(round(start.value))


def _size_along(axis: int, shape: str) -> str:
    return shape.strip("()").split()[axis]


def _rounded(cell: str) -> Rounded:
    number, unit = split_unit(cell)
    scale = nanoseconds_in(unit or "") or bytes_in(unit or "", kilo=1024) or 1
    return Rounded.of(Decimal(number), scale)


def _in_base_units(cell: str) -> str | None:
    """None also for what else the Unified Memory column holds, such as an address."""
    if not _FIGURE.fullmatch(cell):
        return None
    return str(round(_rounded(cell).value))


READERS: tuple[Reader, ...] = (Reader("nvprof-text", _recognises, _read),)
