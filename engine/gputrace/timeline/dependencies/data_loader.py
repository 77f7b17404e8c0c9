"""A DataLoader whose workers are behind sets the pace, however fast the steps become.

main    waiting.......launch  waiting.......launch
GPU                     step                  step       a shorter step only waits for longer
"""

from dataclasses import replace

import numpy as np

from gputrace.model.frameworks import BATCH_OF_WORKERS
from gputrace.timeline.dependencies.edges import Dependency, Edges
from gputrace.timeline.dependencies.sequences import Sequences
from gputrace.timeline.names import searcher
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.window import Window

_LEAST_WAITS = 2
_LEAST_WAIT_NS = 5_000_000
"""Taking a batch that is ready may take a few milliseconds."""
_LEAST_WAIT_PCT = 10
"""Of the time since the previous wait. Less does not show that the workers were busy throughout."""
_MOST_WORKERS = 64
"""Their batches may come together, so that only one of so many is waited for."""


def pacing_waits(process: Process, run: Window, launches: Rows) -> Rows:
    """The waits for a batch that set the pace. Each has its `length`, the `launch` after it
    and that one's `finish`. The `previous` such launch, or -1, was an `interval` earlier."""
    if not process.names.any_matches(BATCH_OF_WORKERS):
        return Rows.of(length=np.empty(0, np.int64))
    columns = ("start", "end", "thread")
    batches = process.copy_events("regions", run, columns, searcher(BATCH_OF_WORKERS))
    on_threads = Sequences(launches["thread"], launches["start"])
    batches["launch"] = on_threads.first_from(batches["thread"], batches["end"])
    batches["length"] = batches["end"] - batches["start"]
    batches["number"] = np.arange(len(batches))
    batches = batches.where(batches["launch"] >= 0)
    # An epoch's end and the next one's first batch come before one launch. That wait is start-up.
    batches["is_alone"] = np.bincount(batches["launch"])[batches["launch"]] == 1
    waits = batches.where(batches["length"] >= _LEAST_WAIT_NS)
    waits["previous"] = np.append(-1, waits["launch"])[:-1]
    waits["finish"] = launches["finish"][waits["launch"]]
    waits["interval"] = np.diff(waits["finish"], prepend=run.starts[0])
    fits = waits["is_alone"] & (waits["interval"] > waits["length"])
    fits &= 100 * waits["length"] >= _LEAST_WAIT_PCT * waits["interval"]
    fits &= np.diff(waits["number"], prepend=0) <= _MOST_WORKERS
    return waits.where(fits & (np.count_nonzero(fits) >= _LEAST_WAITS))


def paced(order: Edges, waits: Rows, first_launch: int, origin: int) -> list[Edges]:
    """The threads' `order`, in which the waits are no work, and the edges of the workers."""
    if not waits:
        return [order]
    met = order.met.copy()
    met[waits["launch"]] -= waits["length"]
    of_workers = Edges(
        Dependency.DATA_LOADER,
        np.where(waits["previous"] < 0, origin, waits["previous"] + first_launch),
        waits["launch"] + first_launch,
        waits["finish"] - waits["interval"],
        waits["interval"],
        is_inferred=True,
    )
    return [replace(order, met=met), of_workers]
