"""JAX's reads of an array, which wait for the GPU in no call.

    main      np.asarray(jax.Array).............
    worker                        launch
    GPU       kernel kernel kernel      DtoH

The reading thread waits to the end of the range. The worker waits until it launches the copy.
"""

import numpy as np

from gputrace.model.arrays import NULL, Array, order_by
from gputrace.model.conventions import JAX_ARRAY_READ
from gputrace.model.tables import TO_HOST
from gputrace.timeline.names import searcher
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.window import Window


def with_array_reads(process: Process, calls: Rows, ops: Rows, window: Window) -> Rows:
    """`calls`, and both kinds of waiting as calls, by start."""
    if not process.names.any_matches(JAX_ARRAY_READ):
        return calls
    columns = ("start", "end", "name_id", "thread")
    reads = process.copy_events("regions", window, columns, searcher(JAX_ARRAY_READ))
    copies = ops.where((ops["direction"] == TO_HOST) & (ops["launch_start"] != NULL))
    if not reads or not copies:
        return calls

    copies = copies.take(order_by(copies["launch_start"]))
    following = copies["launch_start"].searchsorted(reads["start"])
    copies = copies.take(np.minimum(following, len(copies) - 1))
    is_copied = (reads["start"] <= copies["launch_start"]) & (copies["launch_start"] < reads["end"])
    reads, copies = reads.where(is_copied), copies.where(is_copied)
    of_readers = _as_calls(reads, reads["end"], reads["thread"])
    of_workers = _as_calls(reads, copies["launch_start"] - 1, copies["launch_thread"])
    of_workers = of_workers.where(copies["launch_thread"] != reads["thread"])
    calls = Rows.concat([calls, of_readers, of_workers])
    return calls.take(order_by(calls["start"]))


def _as_calls(reads: Rows, ends: Array, threads: Array) -> Rows:
    return Rows.of(
        start=reads["start"],
        end=np.maximum(reads["start"], ends),
        name_id=reads["name_id"],
        thread=threads,
        correlation=np.full(len(reads), NULL),
    )
