"""nvprof's CSV of metrics or events: per kernel, the minimum, maximum and mean of each."""

from collections.abc import Sequence

import pyarrow as pa

from gputrace.readers.base import Reader, Sink
from gputrace.readers.counters.cells import Cells
from gputrace.readers.counters.records import Records
from gputrace.readers.plumbing.delimited import Header, find_header, read_batches
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.lines import mentions

_NAME = ("Metric Name", "Event Name")
_LEVEL = r"^(?P<word>[A-Za-z]+) \((?P<level>\d+)\)$"
_WITH_UNIT = r"(?i)^(?P<number>.*?)\s*(?P<unit>%|[kmgt]?b(?:/s)?|)$"


def _header(file: InputFile) -> Header | None:
    if not mentions(file, "invocations"):
        return None
    return find_header(file, ["Invocations", "Kernel", _NAME, "Min", "Max", "Avg"])


def _read(files: Sequence[InputFile], sink: Sink) -> None:
    import pyarrow.compute as pc

    (file,) = files
    header = _header(file)
    assert header is not None
    # nvprof writes a decimal point in every locale: only a re-saved file leaves it in doubt.
    cells = Cells(file, sink, decimal="." if header.delimiter == "," else None)
    records = Records(cells)
    for batch in read_batches(file, header, sink):
        mean, least, most = (batch.text(name, required=True) for name in ("Avg", "Min", "Max"))
        (value, unit), (low, low_unit), (high, high_unit) = map(_split, (mean, least, most))
        cells.extend(
            record=records.of(batch),
            label=batch.text(_NAME, required=True),
            line=batch.lines,
            value=value,
            unit=unit,
            min=low,
            min_unit=low_unit,
            max=high,
            max_unit=high_unit,
            text=pc.struct_field(pc.extract_regex(mean, _LEVEL), "word"),
        )
    cells.store(cells.measurements())


def _split(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The number and the unit of `56.09%`, `27.6MB/s` and `Low (1)`."""
    import pyarrow.compute as pc

    parts = pc.extract_regex(pc.replace_substring_regex(cells, _LEVEL, r"\2"), _WITH_UNIT)
    return pc.struct_field(parts, "number"), pc.struct_field(parts, "unit")


READER = Reader("nvprof-metrics", lambda file: _header(file) is not None, _read)
