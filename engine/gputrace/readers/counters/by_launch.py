"""Nsight Compute's CSV with one row per launch and one column per metric: the raw page."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gputrace.metrics.base_units import base_unit
from gputrace.metrics.grammar import parse_name
from gputrace.model.arrays import texts_at, to_arrow, to_numpy
from gputrace.readers.base import Sink
from gputrace.readers.counters import labels
from gputrace.readers.counters.cells import Cells
from gputrace.readers.counters.records import Records
from gputrace.readers.counters.storing import cell_reader
from gputrace.readers.plumbing.delimited import Header, find_header, read_batches
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.lines import mentions

_NOT_METRICS = ("grid size", "block size")


def _header(file: InputFile) -> Header | None:
    if not mentions(file, *labels.KERNEL_COLUMN):
        return None
    header = find_header(file, [labels.KERNEL_COLUMN, "ID"])
    if not header or header.has("Metric Name") or header.has("Source"):
        return None
    if any(_is_raw_page_heading(labels.split_unit(name)[0]) for name in header.columns):
        return header
    return None


def _is_raw_page_heading(label: str) -> bool:
    return bool(parse_name(label)) or label.lower() in ("inst_executed", "estimated speedup")


def _is_units_row(header: Header, cells: Sequence[str]) -> bool:
    """It names no launch."""
    positions = (header.find("ID"), header.find(labels.KERNEL_COLUMN))
    return not any(cells[at] for at in positions if at is not None)


def _metric_columns(header: Header) -> list[tuple[int, str, str]]:
    """The position, label and unit of each."""
    columns = []
    for at, heading in enumerate(header.columns):
        label, unit = labels.split_unit(heading)
        unit = (header.units[at] if header.units else "") or unit
        displayed = unit and labels.metric_name(label, base_unit(unit)[0]) != label
        if labels.is_metric_name(label) or (displayed and label.lower() not in _NOT_METRICS):
            columns.append((at, label, unit))
    return columns


def _collect(file: InputFile, sink: Sink, cells: Cells) -> None:
    header = _header(file)
    assert header is not None
    records = Records(cells)
    for batch in read_batches(file, header, sink, is_units_row=_is_units_row):
        columns = _metric_columns(batch.header)
        if not columns:
            return
        positions, names, units = zip(*columns, strict=True)
        values = [batch.text(at) for at in positions]
        lacks_time_unit = any("time_duration" in name and not unit for _, name, unit in columns)
        if lacks_time_unit and not batch.header.units:
            raise file.error(f"line {batch.header.line}: the row of units under the header is gone")
        blank = values[-1].is_null()
        if blank.true_count and positions[-1] == len(header.columns) - 1:
            line = batch.lines.filter(blank)[0].as_py()
            detail = f"Line {line} of {file.label} ends early."
            sink.note("blank_values", blank.true_count, detail)
        column_of = to_arrow(np.tile(np.arange(len(names), dtype=np.int32), len(batch)))
        row_by_row = np.arange(len(column_of)).reshape(len(names), len(batch)).T.ravel()
        cells.extend(
            record=np.repeat(records.of(batch), len(names)),
            label=texts_at(names, column_of),
            unit=texts_at(units, column_of),
            value=pa.concat_arrays(values).take(to_arrow(row_by_row)),
            line=np.repeat(to_numpy(batch.lines), len(names)),
        )


READER = cell_reader("ncu-raw", lambda file: _header(file) is not None, _collect)
