"""The communication ops of a source, with what is known of each one's collective."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow
from gputrace.reports.spec import Extract
from gputrace.runtime.sql import Macro, sql_file
from gputrace.timeline.collectives import describe, find_recorded
from gputrace.timeline.names import Names
from gputrace.timeline.op_labels import COMMUNICATION, classes_of, names_communication
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows, concatenated
from gputrace.timeline.selection import Selection
from gputrace.timeline.texts import TEXT, Texts

_INTEGERS = ("process", "device", "stream", "op_id", "launch_ns", "start_ns", "duration_ns")
_FLAGS = ("selected", "is_owned")
_SCHEMA = pa.schema(
    dict.fromkeys((*_INTEGERS, "group_size", "in_bytes", "out_bytes", "sequence"), pa.int64())
    | dict.fromkeys(("kernel", "kind", "group", "group_ranks"), TEXT)
    | dict.fromkeys(_FLAGS, pa.bool_())
)
_ENOUGH_ROWS = 4096
_EVENTS_WORTH_A_NAME = 1000


def may_match(selection: Selection) -> bool:
    """False for a source that can have no member of a collective of several ranks."""
    return not _is_one_rank(selection) and _may_communicate(selection)


def _of_several_ranks(selection: Selection) -> Iterator[pa.Table]:
    """Those outside the window too, since their partners may be inside."""
    if may_match(selection):
        yield from _communication_ops(selection)


def _of_one_rank(selection: Selection) -> Iterator[pa.Table]:
    if _is_one_rank(selection) and _may_communicate(selection):
        yield from _communication_ops(selection)


def _is_one_rank(selection: Selection) -> bool:
    processes = selection.processes_with_ops
    if not selection.is_only_source or len(processes) > 1:
        return False
    return all(len(selection.devices_of(process)) == 1 for process in processes)


def _communication_ops(selection: Selection) -> Iterator[pa.Table]:
    return selection.for_processes(partial(_tables, selection), selection.processes)


def _may_communicate(selection: Selection) -> bool:
    """Where names are few beside the events, a look at them may spare reading every op."""
    processes = selection.processes_with_ops
    if not processes:
        return False
    names = processes[0].names
    if len(names.texts) * _EVENTS_WORTH_A_NAME > sum(process.size for process in processes):
        return True
    return bool(names_communication(np.arange(len(names.texts)), names, selection.options).any())


def _tables(selection: Selection, processes: Sequence[Process]) -> Iterator[pa.Table]:
    for rows in concatenated(_runs(selection, processes), _ENOUGH_ROWS):
        yield _table(processes[0].names, rows)


def _table(names: Names, rows: Rows) -> pa.Table:
    columns = {name: rows[name] for name in (*_INTEGERS, *_FLAGS)} | describe(names, rows)
    arrays = {
        name: column.to_arrow() if isinstance(column, Texts) else to_arrow(column)
        for name, column in columns.items()
    }
    return pa.table(arrays, schema=_SCHEMA)


def _runs(selection: Selection, processes: Sequence[Process]) -> Iterator[Rows]:
    for process in processes:
        selection.scope_of(process)  # It may need the threads itself.
        of_run = partial(_of_run, selection, process)
        numbers = range(len(process.runs["ops"]))
        yield from filter(None, selection.workers_for(process).map(of_run, numbers))


def _of_run(selection: Selection, process: Process, number: int) -> Rows | None:
    run = process.runs["ops"][number]
    is_communication = classes_of(run, process.names, selection.options) == COMMUNICATION
    if not is_communication.any():
        return None
    ops = process.ops_of_run(number).where(is_communication)
    return _rows(process, ops, _flags(selection, process, ops))


def _flags(selection: Selection, process: Process, ops: Rows) -> dict[str, Array]:
    scope = selection.scope_of(process)
    is_owned = np.ones(len(ops), np.bool_)
    if scope.owners:
        is_owned = np.isin(ops["id"], scope.owners.ops(ops)["id"])
    selected = is_owned & scope.counting.holds(ops["start"])
    if selection.options.device is not None:
        selected &= ops["device"] == selection.options.device
    return {"selected": selected, "is_owned": is_owned}


def _rows(process: Process, ops: Rows, flags: dict[str, Array]) -> Rows:
    """Copies, or a few rows would keep their whole run in memory."""
    columns = {
        "process": np.full(len(ops), process.key),
        "device": ops["device"],
        "stream": ops["stream"],
        "op_id": ops["id"],
        "launch_ns": ops["launch_start"],
        "start_ns": ops["start"],
        "duration_ns": ops["end"] - ops["start"],
        **flags,
        **find_recorded(process, ops),
    }
    return Rows.of(**columns).copy(list(columns))


COMMUNICATION_OPS = Extract("communication_ops", _of_several_ranks, schema=lambda keys: _SCHEMA)
"""Empty if the input is one rank, which is common and should cost nothing."""

ONE_RANK_OPS = Extract("one_rank_ops", _of_one_rank, schema=lambda keys: _SCHEMA)
"""Empty unless the input is one rank."""


def described() -> Macro:
    """For SQL that reads either."""
    return Macro(sql_file(__file__, "described"))
