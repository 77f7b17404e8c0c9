"""The viewer's export: one row per metric, `name [unit],value`, and one column per launch."""

import re
from dataclasses import dataclass, field

from gputrace.readers.base import Sink
from gputrace.readers.counters import labels
from gputrace.readers.counters.cells import Cells, Record
from gputrace.readers.counters.records import number_within
from gputrace.readers.counters.storing import cell_reader
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.lines import cut_short, numbered_lines, split_cells

_SEARCHED_BYTES = 1 << 18
_NAME_ROW = re.compile(rb'[\r\n]"? ?(?:function|demangled|kernel) name ?"? ?([,;\t|])')
_METRIC_ROW = re.compile(rb'[\r\n]"? ?[a-z0-9]+__[\w.]+( \[[^\]\n]*\])? ?"? ?[,;\t|]')
_MANY_IDS = re.compile(rb'[\r\n]"? ?id ?"? ?([,;\t|])(?:"? ?\d+ ?"? ?\1){8}')


@dataclass
class _Block:
    """The rows from one `ID` row to the next."""

    facts: dict[str, list[str]] = field(default_factory=dict)
    metrics: list[tuple[int, str, list[str]]] = field(default_factory=list)

    def fact(self, column: int, *names: str) -> str | None:
        rows = (self.facts.get(name.lower(), []) for name in names)
        return next((row[column] for row in rows if column < len(row) and row[column]), None)


def _delimiter(file: InputFile) -> str | None:
    head = b"\n" + file.head[:_SEARCHED_BYTES].lower()
    # The names of a few hundred launches leave no room for a metric in what is searched.
    has_many_launches = len(head) > _SEARCHED_BYTES and _MANY_IDS.search(head)
    if not has_many_launches and not (b"__" in head and _METRIC_ROW.search(head)):
        return None
    found = _NAME_ROW.search(head)
    return found[1].decode() if found else None


def _collect(file: InputFile, sink: Sink, cells: Cells) -> None:
    delimiter = _delimiter(file)
    assert delimiter is not None
    block = _Block()
    for number, line in numbered_lines(file, sink):
        heading, *values = split_cells(file, number, line, delimiter) or [""]
        is_metric = labels.is_metric_name(labels.split_unit(heading)[0])
        broken = line.count('"') % 2 == 1 or not values
        if broken and not line.endswith("\n") and heading.strip("\x1a"):
            cut_short(file, sink, number)
        elif is_metric and broken:
            raise file.error(f"line {number}: the row has no value, or a quote is not closed")
        elif is_metric:
            block.metrics.append((number, heading, values))
            if heading.lower() == "device__attribute_device_index":
                block.facts.setdefault("device", values)
        elif values:
            if heading.lower() == "id" and "id" in block.facts:
                _add_block(file, cells, block)
                block = _Block()
            block.facts[heading.lower()] = values
    _add_block(file, cells, block)


def _add_block(file: InputFile, cells: Cells, block: _Block) -> None:
    records: list[int] = []
    while name := block.fact(len(records), *labels.KERNEL_COLUMN):
        column = len(records)
        record = Record(
            name,
            launch=number_within(block.fact(column, "ID")),
            process=number_within(block.fact(column, "Process", "Process ID")),
            device=number_within(block.fact(column, "Device")),
        )
        records.append(cells.record(record))
    for number, heading, values in block.metrics:
        if len(values) < len(records) or any(values[len(records) :]):
            raise file.error(
                f"line {number}: the row has {len(values)} values for {len(records)} named "
                "launches. A value that holds the delimiter needs quotes."
            )
        label, unit = labels.split_unit(heading)
        for launch, value in zip(records, values, strict=False):
            cells.add(launch, label=label, unit=unit, value=value, line=number)


READER = cell_reader("ncu-transposed", lambda file: _delimiter(file) is not None, _collect)
