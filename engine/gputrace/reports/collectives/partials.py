"""The communication ops of a source, with what is known of each one's collective."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow
from gputrace.reports.spec import Extract
from gputrace.runtime.sql import Macro, sql_file
from gputrace.timeline.collectives import describe
from gputrace.timeline.op_labels import COMMUNICATION, classes_of
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.texts import TEXT, Texts, concat_columns

_INTEGERS = ("process", "device", "stream", "op_id", "launch_ns", "start_ns", "duration_ns")
_SCHEMA = pa.schema(
    dict.fromkeys((*_INTEGERS, "group_size", "in_bytes", "out_bytes", "sequence"), pa.int64())
    | dict.fromkeys(("kernel", "kind", "group", "group_ranks"), TEXT)
    | {"selected": pa.bool_()}
)
_ENOUGH_ROWS = 4096


def _of_several_ranks(selection: Selection) -> Iterator[pa.Table]:
    """Those outside the window too, since their partners may be inside."""
    if not _is_one_rank(selection):
        yield from _communication_ops(selection)


def _of_one_rank(selection: Selection) -> Iterator[pa.Table]:
    if _is_one_rank(selection):
        yield from _communication_ops(selection)


def _is_one_rank(selection: Selection) -> bool:
    processes = [process for process in selection.processes if process.runs["ops"]]
    if not selection.is_only_source or len(processes) > 1:
        return False
    return all(len(selection.devices_of(process)) == 1 for process in processes)


def _communication_ops(selection: Selection) -> Iterator[pa.Table]:
    return selection.for_processes(partial(_tables, selection))


def _tables(selection: Selection, processes: Sequence[Process]) -> Iterator[pa.Table]:
    """Small runs share a table, since making one takes longer than describing them."""
    waiting = []
    rows = 0
    for columns in _runs(selection, processes):
        waiting.append(columns)
        rows += len(columns["op_id"])
        if rows >= _ENOUGH_ROWS:
            yield _table(waiting)
            waiting = []
            rows = 0
    if waiting:
        yield _table(waiting)


def _table(runs: Sequence[dict[str, Array | Texts]]) -> pa.Table:
    columns = (concat_columns([run[name] for run in runs]) for name in _SCHEMA.names)
    arrays = [each.to_arrow() if isinstance(each, Texts) else to_arrow(each) for each in columns]
    return pa.table(arrays, schema=_SCHEMA)


def _runs(selection: Selection, processes: Sequence[Process]) -> Iterator[dict[str, Array | Texts]]:
    for process in processes:
        for number, run in enumerate(process.scan("ops")):
            is_communication = classes_of(run, process.names, selection.options) == COMMUNICATION
            if is_communication.any():
                ops = process.ops_of_run(number).where(is_communication)
                yield _columns(process, ops, _are_selected(selection, process, ops))


def _are_selected(selection: Selection, process: Process, ops: Rows) -> Array:
    scope = selection.scope_of(process)
    selected = scope.counting.holds(ops["start"])
    if scope.owners:
        selected &= np.isin(ops["id"], scope.owners.ops(ops)["id"])
    if selection.options.device is not None:
        selected &= ops["device"] == selection.options.device
    return selected


def _columns(process: Process, ops: Rows, selected: Array) -> dict[str, Array | Texts]:
    return {
        "process": np.full(len(ops), process.key),
        "device": ops["device"],
        "stream": ops["stream"],
        "op_id": ops["id"],
        "launch_ns": ops["launch_start"],
        "start_ns": ops["start"],
        "duration_ns": ops["end"] - ops["start"],
        "selected": selected,
        **describe(process, ops),
    }


COMMUNICATION_OPS = Extract("communication_ops", _of_several_ranks, schema=lambda keys: _SCHEMA)
"""Empty if the input is one rank, which is common and should cost nothing."""

ONE_RANK_OPS = Extract("one_rank_ops", _of_one_rank, schema=lambda keys: _SCHEMA)
"""Empty unless the input is one rank."""


def described() -> Macro:
    """For SQL that reads either."""
    return Macro(sql_file(__file__, "described"))
