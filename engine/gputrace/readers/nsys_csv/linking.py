"""Restores what single reports lack: the GPU trace has no process, and the execution trace no
correlation id."""

import numpy as np
import pyarrow as pa

from gputrace.model.tables import LAUNCH_CONFIG, Kind

CALL_KEYS = ["process", "thread", "start_ns", "correlation"]

_CALL = ["process", "thread", "call_start_ns"]
_KERNEL = ["device", "start_ns", "end_ns"]


def correlated_by_call(launches: pa.Table, call_keys: pa.Table | None) -> pa.Table:
    """Launches with the correlation ids of the API trace, or else with ids of our own."""
    if call_keys is None:
        distinct = launches.group_by(_CALL, use_threads=False).aggregate([])
        calls = distinct.append_column("correlation", pa.array(np.arange(len(distinct)) + 1))
    else:
        calls = call_keys.rename_columns({"start_ns": "call_start_ns"})
    return launches.append_column("correlation", _agreed(launches, calls, _CALL, "correlation"))


def correlated_by_op(launches: pa.Table, ops: pa.Table) -> pa.Table:
    """Launches with the correlation ids of the GPU trace."""
    return launches.append_column("correlation", _agreed(launches, ops, _KERNEL, "correlation"))


def with_processes(
    ops: pa.Table, call_keys: pa.Table | None, launches: pa.Table | None
) -> pa.Table:
    """Ops with their process, where the other reports leave no doubt about it.

    The execution trace names a kernel's process. So does a correlation id that only one process
    used. Ops that are still open follow the others of their device and context.
    """
    import pyarrow.compute as pc

    known = pa.nulls(len(ops), pa.int64())
    if launches is not None:
        known = _agreed(ops, launches, _KERNEL, "process")
    if call_keys is not None:
        known = pc.coalesce(known, _agreed(ops, call_keys, ["correlation"], "process"))
    by_context = _agreed(ops, ops.append_column("process", known), ["device", "context"], "process")
    return ops.append_column("process", pc.coalesce(known, by_context))


def ops_of(launches: pa.Table) -> pa.Table:
    """The kernels of the execution trace."""
    kernels = launches.select([*_KERNEL, "name", "process", "correlation", *LAUNCH_CONFIG])
    return kernels.append_column("kind", pa.array(np.full(len(kernels), Kind.KERNEL, np.int8)))


def calls_of(launches: pa.Table) -> pa.Table:
    """Each call once, though a graph launch has a row for each of its kernels."""
    keys = [*_CALL, "call_end_ns", "call_name"]
    calls = launches.group_by(keys, use_threads=False).aggregate([("correlation", "min")])
    return calls.rename_columns(
        [name.removeprefix("call_").removesuffix("_min") for name in calls.column_names]
    )


def _agreed(rows: pa.Table, known: pa.Table, keys: list[str], column: str) -> pa.ChunkedArray:
    """For each row, the one value of `column` that `known` has for its keys; else null."""
    import pyarrow.compute as pc

    ranges = known.group_by(keys).aggregate([(column, "min"), (column, "max")])
    agreed = ranges.filter(pc.field(f"{column}_min") == pc.field(f"{column}_max"))
    numbered = rows.select(keys).append_column("row", pa.array(np.arange(len(rows))))
    return numbered.join(agreed, keys).sort_by("row")[f"{column}_min"]
