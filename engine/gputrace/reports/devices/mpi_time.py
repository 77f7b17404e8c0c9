"""How long a process was in MPI, and how much of that its GPUs went without work."""

from collections.abc import Iterator

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.conventions import MPI_START_OR_END
from gputrace.model.groupings import Keys
from gputrace.reports.spec import Sweep
from gputrace.timeline.op_labels import MEMORY
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.window import Window


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    if not piece.process.runs["mpi_calls"]:
        return
    calls = _communicating(piece.process, piece.host_calls("mpi_calls"))
    holding_up = _time_in(piece, _holding_up(piece.process, calls))
    exposed = sum(_exposed(piece, ops, holding_up) for ops in piece.devices)
    sums = {
        "mpi_ns": np.array([_time_in(piece, calls).length]),
        "exposed_mpi_ns": np.array([exposed]),
    }
    yield Tally.of({"process": piece.process.key}, sums)


def time_held_up(process: Process, window: Window) -> int:
    """How much of `window` MPI may keep the process from launching."""
    if not process.runs["mpi_calls"]:
        return 0
    calls = process.copy_events("mpi_calls", window, ("start", "end", "name_id", "thread"))
    calls = _holding_up(process, _communicating(process, calls))
    return Window.of_events(calls).inside(window).length


def _communicating(process: Process, calls: Rows) -> Rows:
    return calls.where(~process.names.match(calls["name_id"], MPI_START_OR_END))


def _holding_up(process: Process, calls: Rows) -> Rows:
    threads = process.once("threads that MPI holds up", _held_up_threads)
    return calls.where(np.isin(calls["thread"], threads))


def _time_in(piece: Slice, calls: Rows) -> Window:
    return Window.of_events(calls).inside(piece.own_time)


def _exposed(piece: Slice, ops: Rows, in_mpi: Window) -> int:
    """The part of one device's span that is in MPI, and in which no kernel ran there."""
    lasting = ops.where(ops["start"] < ops["end"])
    if not lasting:
        return 0
    in_span = in_mpi.cut(lasting["start"][0], lasting["end"].max())
    kernels = lasting.where(piece.classes[lasting["place"]] != MEMORY)
    return in_span.length - Window.of_events(kernels).inside(in_span).length


def _held_up_threads(process: Process) -> Array:
    """Those that call both MPI and the GPU: a listener may sit in `MPI_Recv` all the time, and
    delay nothing. Where no thread calls both, the others wait for those that call MPI."""
    in_mpi = _threads(process, "mpi_calls")
    in_both = np.intersect1d(in_mpi, _threads(process, "calls"))
    return in_both if len(in_both) else in_mpi


def _threads(process: Process, table: str) -> Array:
    threads = np.empty(0, np.int64)
    for run in process.scan(table):
        threads = np.union1d(threads, run["thread"])
    return threads


MPI_TIMES = Sweep("mpi_times", _measure, ("process", "mpi_ns", "exposed_mpi_ns"), grouped=False)
