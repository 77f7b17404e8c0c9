"""Reads a process's run into memory, if it fits."""

from collections.abc import Iterable, Sequence

import numpy as np

from gputrace.model.conventions import POLLING_CALL
from gputrace.model.tables import EVIDENCE_TABLES
from gputrace.runtime.threads import Workers
from gputrace.timeline.dependencies.array_reads import with_array_reads
from gputrace.timeline.dependencies.graph import Graph, build_graph
from gputrace.timeline.dependencies.work import (
    CALL_COLUMNS,
    DEPENDENCY_CALL,
    OP_COLUMNS,
    RECORD_COLUMNS,
    Work,
)
from gputrace.timeline.names import searcher
from gputrace.timeline.process import Process, issue_times
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.stored import no_rows
from gputrace.timeline.window import Window
from gputrace_kernels.arrays import FAR

EVENTS_WORTH_A_THREAD = 200_000
"""Of a process. Much of a smaller graph's time is Python's, which threads cannot share."""
_THREADS_FOR_A_GRAPH = 2
"""About as many as one keeps busy. With fewer for each, more graphs would only take more memory."""

_NAME_COLUMNS = {"demangled": (), "base": ("base_name_id",), "mangled": ("mangled_name_id",)}


def graph_workers(processes: Iterable[Process], threads: int, room: int) -> Workers:
    """For working on several graphs at once. Memory has `room` for that many."""
    large = sum(process.size >= EVENTS_WORTH_A_THREAD for process in processes)
    return Workers(max(1, min(threads // _THREADS_FOR_A_GRAPH, large, room)))


def load_graphs(processes: Sequence[tuple[Selection, Process]]) -> list[Graph | None]:
    """Side by side, after one `check_memory` of them all."""
    selections, own = zip(*processes, strict=True)
    with graph_workers(own, selections[0].threads, room=len(processes)) as workers:
        return list(workers.map(lambda each: load_graph(*each), processes))


def load_graph(selection: Selection, process: Process) -> Graph | None:
    """None if the process has no run in the window."""
    window = selection.scope_of(process).window
    if not window or not process.runs["ops"]:
        return None
    hull = Window.between(int(window.starts[0]), int(window.ends[-1]))
    ops = _ops(selection, process, hull)
    run = _run(process, ops, window)
    if not run or (not ops and selection.options.device is not None):
        return None
    issued = int(issue_times(ops).min(initial=run.starts[0]))
    needed = Window.between(min(issued, int(run.starts[0])), int(run.ends[-1]))

    def dependency_calls(calls: Rows) -> Rows:
        return process.names.named(calls, DEPENDENCY_CALL).copy(CALL_COLUMNS)

    workers = selection.workers_for(process)
    calls = workers.map(dependency_calls, process.touching("calls", needed))
    records = [run.copy(RECORD_COLUMNS) for run in process.touching("synchronisations", needed)]
    waiting = _concatenated("calls", list(calls), CALL_COLUMNS)
    work = Work(
        process,
        ops,
        with_array_reads(process, waiting, ops, needed),
        _polls(process, needed),
        _concatenated("synchronisations", records, RECORD_COLUMNS),
    )
    starts_with_launch = window.starts[0] == -FAR and run.starts[0] in ops["launch_start"]
    first_event, _ = process.extent(without=EVIDENCE_TABLES)
    lead_in_ns = int(run.starts[0]) - first_event if starts_with_launch else 0
    return build_graph(work, run, lead_in_ns, workers)


def _ops(selection: Selection, process: Process, hull: Window) -> Rows:
    """Those that reach into `hull`, from their launch to their end."""
    columns = (*OP_COLUMNS, "id", "name_id", *_NAME_COLUMNS[selection.options.names])
    device = selection.options.device

    def ops_of_run(number: int) -> Rows:
        ops = process.ops_of_run(number)
        if not hull.is_everything:
            ops = ops.where(hull.touches(np.minimum(issue_times(ops), ops["start"]), ops["end"]))
        if device is not None:
            ops = ops.where(ops["device"] == device)
        return Rows.of(**{name: ops[name] for name in columns})

    numbers = selection.runs_reaching(process, hull)
    parts = selection.workers_for(process).map(ops_of_run, numbers)
    return _concatenated("ops", list(parts), columns)


def _polls(process: Process, window: Window) -> Rows:
    if not process.names.any_matches(POLLING_CALL):
        return no_rows("calls")
    return process.copy_events("calls", window, CALL_COLUMNS, searcher(POLLING_CALL))


def _concatenated(table: str, parts: list[Rows], columns: Sequence[str]) -> Rows:
    """In arrays of their own, which may be written."""
    parts = parts or [no_rows(table)]
    return Rows.of(**{name: np.concatenate([part[name] for part in parts]) for name in columns})


def _run(process: Process, ops: Rows, window: Window) -> Window:
    """An edge that the window gives holds as far as the process has events."""
    first, last = process.extent(without=EVIDENCE_TABLES)
    if window.starts[0] == -FAR:
        starts = ops["start"] if process.faults.clocks_apart else issue_times(ops)
        first = int(min(starts.min(initial=FAR), ops["start"].min(initial=FAR)))
    if window.ends[-1] == FAR:
        last = int(ops["end"].max(initial=-FAR))
    return window.cut(first, last)
