"""Which launch, or which summary, each row of a table belongs to."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow, to_numpy
from gputrace.readers.counters.cells import Cells, Record
from gputrace.readers.counters.labels import KERNEL_COLUMN
from gputrace.readers.plumbing.delimited import Batch, Names
from gputrace.readers.plumbing.gpus import gpus_labelled

_KERNEL = (*KERNEL_COLUMN, "Kernel")
_LAUNCH = ("ID", "Correlation_ID")
_PROCESS = ("Process ID", "Process")
_IDENTITY: tuple[Names, ...] = (
    _KERNEL,
    _LAUNCH,
    "Invocations",
    _PROCESS,
    "Device",
    "Host Name",
    "Grid Size",
    "Block Size",
)
_NUMBER_WITHIN = re.compile(r"^(\d+)(?:[.,]0{1,2})?$|^\[(\d+)\]|\((\d+)\)$")
_GROUPING = re.compile(r"(?<=\d)[.,' \u00a0\u202f](?=\d{3})")


def number_within(text: str | None) -> int | None:
    """The id in `7`, `[7] python` or `Tesla V100 (7)`."""
    found = _NUMBER_WITHIN.search(_GROUPING.sub("", text or ""))
    digits = found[found.lastindex or 0] if found else ""
    return int(digits) if 0 < len(digits) < 19 else None


class Records:
    """Numbers the records of one file, in whatever order its rows come."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._known: dict[tuple[object, ...], int] = {}

    def of(self, batch: Batch, run: Hashable = None) -> Array:
        """The record of each row. Tables that name the same `run` describe the same launches."""
        batch.text(_KERNEL, required=True)
        for column in ("ID", "Invocations"):
            batch.text(column, required=batch.header.has(column))
        starts = _changes([batch.text(column) for column in _IDENTITY])
        firsts = batch.filter(to_arrow(starts))
        texts = [firsts.text(column).to_pylist() for column in _IDENTITY]
        launches = firsts.integers(_LAUNCH).to_pylist()
        counts = firsts.integers("Invocations").to_pylist()
        default_process = batch.header.process
        self._cells.gpus += gpus_labelled(firsts.text("Device"), default_process)
        numbers = np.empty(len(firsts), np.int64)
        for row, identity in enumerate(zip(*texts, strict=True)):
            # Launch ids start again under each header of files that were joined.
            key = (run or batch.header.line, *identity)
            if key not in self._known:
                name, _, stated_count, process, device = identity[:5]
                count = counts[row] if stated_count else 1
                if count is None or count < 1:
                    raise firsts.error(row, f"a kernel cannot have {stated_count} invocations")
                process = number_within(process) if process else default_process
                record = Record(
                    name,
                    launch=launches[row],
                    launches=count,
                    process=process,
                    device=number_within(device),
                )
                self._known[key] = self._cells.record(record)
            numbers[row] = self._known[key]
        per_row: Array = numbers[np.cumsum(starts) - 1]
        return per_row


def _changes(columns: Sequence[pa.Array]) -> Array:
    """Whether each row differs from the one above."""
    import pyarrow.compute as pc

    changed = np.zeros(len(columns[0]), bool)
    changed[0] = True
    for column in columns:
        filled = column.fill_null("")
        changed[1:] |= to_numpy(pc.not_equal(filled[1:], filled[:-1])).astype(bool)
    return changed
