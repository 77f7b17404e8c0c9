"""One row for each MPI call, out of an export that may hold several.

`MPI_Waitall` has a row for each request, and `MPI_Sendrecv` one for each direction. A call may
also be an NVTX range. Records of one name that overlap on one thread are therefore one call.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow, to_numpy
from gputrace.readers.base import Sink
from gputrace.runtime.sorting import sorted_rows
from gputrace.runtime.spill import ArrowSpill

TABLES = ("MPI_P2P_EVENTS", "MPI_COLLECTIVES_EVENTS", "MPI_START_WAIT_EVENTS", "MPI_OTHER_EVENTS")

_SAME_CALLER = ("process", "thread", "name_id")


class Records:
    """They wait on disk if they are many."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._spill = ArrowSpill(sink.scratch)
        self._count = 0

    def add(self, rows: pa.Table) -> None:
        """`rows` has times, `process`, `thread`, `name` as a dictionary, and perhaps `bytes`."""
        columns = {name: rows[name] for name in ("start_ns", "end_ns", "process", "thread")}
        names = rows["name"].combine_chunks()
        name_ids = self._sink.intern(names.dictionary.to_pylist()).astype(np.int64)
        columns["name_id"] = to_arrow(name_ids).take(names.indices)
        has_sizes = "bytes" in rows.column_names
        columns["bytes"] = rows["bytes"] if has_sizes else pa.nulls(len(rows), pa.int64())
        columns["record"] = to_arrow(np.arange(self._count, self._count + len(rows)))
        self._count += len(rows)
        self._spill.add(pa.table(columns))

    def write_calls(self) -> None:
        for calls in self._calls():
            if calls["end_ns"].null_count:
                self._sink.add_unclosed("mpi_calls", calls.filter(calls["end_ns"].is_null()))
            self._sink.add("mpi_calls", calls.filter(calls["end_ns"].is_valid()))
        self._spill.discard()

    def _calls(self) -> Iterator[pa.Table]:
        keys = (*_SAME_CALLER, "start_ns", "record")
        waiting: list[pa.Table] = []
        for batch in sorted_rows(self._spill, keys, self._sink.scratch):
            if not len(batch):
                continue
            records = pa.concat_tables([*waiting, batch])
            firsts = _first_records(records)
            # The last call may go on in the next batch.
            waiting = [records.slice(firsts[-1])]
            if len(firsts) > 1:
                yield _joined(records.slice(0, firsts[-1]), firsts[:-1])
        for records in waiting:
            yield _joined(records, np.zeros(1, np.int64))


def _first_records(records: pa.Table) -> Array:
    """The place of each call's first record."""
    starts = to_numpy(records["start_ns"])
    ends = to_numpy(records["end_ns"])
    repeats = (starts[1:] == starts[:-1]) | (starts[1:] < ends[:-1])
    for key in _SAME_CALLER:
        values = to_numpy(records[key])
        repeats &= values[1:] == values[:-1]
    return np.flatnonzero(np.append(True, ~repeats))


def _joined(records: pa.Table, firsts: Array) -> pa.Table:
    calls = records.select([*_SAME_CALLER, "start_ns"]).take(to_arrow(firsts))
    ends = np.maximum.reduceat(to_numpy(records["end_ns"]), firsts)
    sizes = np.add.reduceat(to_numpy(records["bytes"], 0), firsts)
    has_size = np.maximum.reduceat(to_numpy(records["bytes"]), firsts) >= 0
    calls = calls.append_column("end_ns", to_arrow(ends))
    return calls.append_column("bytes", to_arrow(sizes, has_size))
