"""Statistics by name: `os` and `mpi`."""

from collections.abc import Iterator

import numpy as np

from gputrace.model.arrays import NULL
from gputrace.model.columns import Column
from gputrace.model.groupings import Keys
from gputrace.reports.common_columns import statistics
from gputrace.reports.durations.partials import durations
from gputrace.reports.spec import Report, Sweep, merge_in_sql
from gputrace.timeline.context import process_keys
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import Texts


def _counted(piece: Slice, table: str) -> Rows:
    calls = piece.host_calls(table)
    return calls.where(piece.holds(calls["start"]))


def _row_keys(piece: Slice, keys: Keys, calls: Rows) -> dict[str, int | Texts]:
    return {**process_keys(piece, keys), "name": Texts(calls["name_id"], piece.names.texts)}


def _os_calls(piece: Slice, keys: Keys) -> Iterator[Tally]:
    calls = _counted(piece, "os_calls")
    yield Tally.of(_row_keys(piece, keys, calls), {}, durations(calls))


def _mpi_calls(piece: Slice, keys: Keys) -> Iterator[Tally]:
    calls = _counted(piece, "mpi_calls")
    is_sized = calls["bytes"] != NULL
    sums = {"bytes": np.where(is_sized, calls["bytes"], 0), "sized": is_sized}
    yield Tally.of(_row_keys(piece, keys, calls), sums, durations(calls))


_STATISTICS = (
    Column("name", "name", "The call's name."),
    Column("count", "count", "How many there were."),
    *statistics("durations"),
)

OS = Report(
    "os",
    "Calls of the operating system, by name.",
    (
        *_STATISTICS,
        Column(
            "pct_of_os_time",
            "percent",
            "`total_ns` over the summed durations of all OS calls. Threads that only sleep or "
            "poll count too, so this is no share of elapsed time.",
            "% os",
        ),
    ),
    merge=merge_in_sql(__file__, "os"),
    shown=("name", "count", "total_ns", "median_ns", "p99_ns", "max_ns", "pct_of_os_time"),
    footer="% os: of the summed time of OS calls on all threads, also those that only sleep.",
    partials=(
        Sweep(
            "os_partials", _os_calls, texts=("name",), histogram_by=("name",), every_process=True
        ),
    ),
    needs=("os_calls",),
    optional_tables=("os_calls",),
    heading="OS calls",
    by=("source", "process"),
)

MPI = Report(
    "mpi",
    "MPI calls, by name.",
    (
        *_STATISTICS,
        Column("bytes", "bytes", "The summed sizes of the messages; null where none is recorded."),
        Column(
            "pct_of_mpi_time",
            "percent",
            "`total_ns` over the summed durations of all MPI calls.",
            "% mpi",
        ),
    ),
    merge=merge_in_sql(__file__, "mpi"),
    shown=("name", "count", "total_ns", "median_ns", "max_ns", "bytes", "pct_of_mpi_time"),
    footer="% mpi: of the summed time of all MPI calls; waiting for another rank counts.",
    partials=(
        Sweep(
            "mpi_partials",
            _mpi_calls,
            ("bytes", "sized"),
            ("name",),
            histogram_by=("name",),
            every_process=True,
        ),
    ),
    needs=("mpi_calls",),
    optional_tables=("mpi_calls",),
    heading="MPI calls",
    by=("source", "process"),
)
