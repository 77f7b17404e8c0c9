"""Where to cut a process into slices. Any cuts give the same answers; these bound the memory."""

import math

import numpy as np

from gputrace.model.arrays import Array, distinct_values
from gputrace.runtime.limits import Resources
from gputrace.timeline.outline import Outline
from gputrace.timeline.process import Process

SLICE_EVENTS = 320_000

MOST_REREAD = 4
"""A slice also reads the runs that reach across its edge. Where those hold this many times its own
events, as under very long ranges, it grows instead, so that the work stays linear."""

BYTES_PER_EVENT = 640
"""At the peak of a sweep, with the parts that it has read."""


def is_one_slice(process: Process) -> bool:
    return process.size <= SLICE_EVENTS


def find_cuts(process: Process, outline: Outline, resources: Resources) -> list[int]:
    """Times in ascending order, each the start of a run."""
    rows = _of_all_runs(process, "rows")
    starts = _of_all_runs(process, "first_start_ns")
    reach_starts = _of_all_runs(process, "first_start_ns", of_ops=outline.reach_starts)
    reach_ends = _of_all_runs(process, "last_end_ns", of_ops=outline.reach_ends)
    times = distinct_values(starts)
    earlier = _rows_before(times, starts, rows)
    across = _rows_before(times, reach_starts, rows) - _rows_before(times, reach_ends, rows)
    even_size = process.size // _count_slices(process, resources.sweep_threads)
    cuts = []
    already_cut = 0
    for time, before, reread in zip(times.tolist(), earlier.tolist(), across.tolist(), strict=True):
        size = before - already_cut
        is_worth_it = size >= even_size and reread <= MOST_REREAD * size
        if is_worth_it or size * BYTES_PER_EVENT >= resources.sweep_memory:
            cuts.append(time)
            already_cut = before
    return cuts


def even_cuts(process: Process) -> list[int]:
    """Times in ascending order, with about a slice's events between each two."""
    if is_one_slice(process):
        return []
    rows = _of_all_runs(process, "rows")
    starts = _of_all_runs(process, "first_start_ns")
    times = distinct_values(starts)
    slices = _rows_before(times, starts, rows) // SLICE_EVENTS
    return list(times[1:][slices[1:] > slices[:-1]].tolist())


def _count_slices(process: Process, threads: int) -> int:
    """Equally many for each thread that gets any, so that they finish together."""
    least = math.ceil(process.size / SLICE_EVENTS)
    at_once = min(threads, least)
    return at_once * math.ceil(least / at_once)


def _of_all_runs(process: Process, fact: str, of_ops: Array | None = None) -> Array:
    """A fact of each run of every table. `of_ops` replaces that of the runs of ops."""
    by_table = {table: runs.facts[fact] for table, runs in process.runs.items()}
    if of_ops is not None:
        by_table["ops"] = of_ops
    return np.concatenate(list(by_table.values()))


def _rows_before(times: Array, run_times: Array, rows: Array) -> Array:
    order = np.argsort(run_times)
    sums: Array = np.append(0, np.cumsum(rows[order]))[run_times[order].searchsorted(times)]
    return sums
