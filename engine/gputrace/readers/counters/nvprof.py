"""nvprof's CSV of metrics or events: per kernel, the minimum, maximum and mean of each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from gputrace.readers.base import Reader, Sink
from gputrace.readers.counters.cells import Cells
from gputrace.readers.counters.measurements import measurements
from gputrace.readers.counters.records import Records
from gputrace.readers.counters.storing import store
from gputrace.readers.plumbing.delimited import Batch, Header, find_header, read_batches
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.lines import mentions, numbered_lines, split_cells

_NAME = ("Metric Name", "Event Name")
_COLUMNS = ("Invocations", "Kernel", _NAME, "Min", "Max", "Avg")
_LEVEL = r"^(?P<word>[A-Za-z]+) \((?P<level>\d+)\)$"
_WITH_UNIT = r"(?i)^(?P<number>.*?)\s*(?P<unit>%|[kmgt]?b(?:/s)?|)$"


class _Run(NamedTuple):
    """A run prints one table of events and one of metrics. Joined files hold several runs."""

    process: int | None
    number: int


class _Figures(NamedTuple):
    """The parts of `56.09%`, `27.6MB/s` and `Low (1)`."""

    number: pa.Array
    unit: pa.Array
    word: pa.Array


def _header(file: InputFile) -> Header | None:
    if not mentions(file, "invocations"):
        return None
    return find_header(file, _COLUMNS)


def _read(files: Sequence[InputFile], sink: Sink) -> None:
    (file,) = files
    header = _header(file)
    assert header is not None
    cells = Cells(file, sink)
    records = Records(cells)
    for run, batch in _batches(file, header, sink):
        mean = _split(batch.text("Avg", required=True))
        low = _split(batch.text("Min", required=True))
        high = _split(batch.text("Max", required=True))
        cells.extend(
            record=records.of(batch, run),
            label=batch.text(_NAME, required=True),
            line=batch.lines,
            value=mean.number,
            unit=mean.unit,
            min=low.number,
            min_unit=low.unit,
            max=high.number,
            max_unit=high.unit,
            text=mean.word,
        )
    # nvprof writes a decimal point in every locale: only a re-saved file leaves it in doubt.
    decimal = "." if header.delimiter == "," else None
    store(cells, sink, measurements(cells, sink, decimal))


def _batches(file: InputFile, first: Header, sink: Sink) -> Iterator[tuple[_Run, Batch]]:
    for table in _one_file_per_header(file, first.delimiter, sink):
        header = _header(table)
        if header is None:
            raise file.error("a table's header is too far down. Give each table a file of its own.")
        header_lines: dict[int | None, set[int]] = defaultdict(set)
        for batch in read_batches(table, header, sink):
            process = batch.header.process
            header_lines[process].add(batch.header.line)
            yield _Run(process, len(header_lines[process])), batch


def _one_file_per_header(file: InputFile, delimiter: str, sink: Sink) -> Iterator[InputFile]:
    """Events and metrics have different columns. Each copy has the other's rows blanked, so that
    messages give the right lines."""
    lines: list[tuple[tuple[str, ...], str]] = []
    columns: tuple[str, ...] = ()
    for number, line in numbered_lines(file, sink):
        if "invocations" in line.lower():
            cells = split_cells(file, number, line, delimiter)
            if Header(tuple(cells), delimiter, number, data_offset=0, preamble="").has(*_COLUMNS):
                columns = tuple(cells)
        is_remark = line.lstrip('"').startswith("==")
        lines.append((() if is_remark else columns, line))
    for wanted in dict.fromkeys(columns for columns, _ in lines if columns):
        copy = sink.scratch / "table.csv"
        own_lines = (line if columns in (wanted, ()) else "\n" for columns, line in lines)
        copy.write_text("".join(own_lines), encoding="utf-8")
        yield InputFile(copy, file.label)


def _split(cells: pa.Array) -> _Figures:
    import pyarrow.compute as pc

    encoded = cells.dictionary_encode()
    distinct = encoded.dictionary
    parts = pc.extract_regex(pc.replace_substring_regex(distinct, _LEVEL, r"\2"), _WITH_UNIT)
    levels = pc.extract_regex(distinct, _LEVEL)
    return _Figures(
        number=pc.struct_field(parts, "number").take(encoded.indices),
        unit=pc.struct_field(parts, "unit").take(encoded.indices),
        word=pc.struct_field(levels, "word").take(encoded.indices),
    )


READER = Reader("nvprof-metrics", lambda file: _header(file) is not None, _read)
