"""The thread that each event counts under."""

from typing import NamedTuple

import numpy as np

from gputrace.model.arrays import NULL, Array
from gputrace.model.group_by import number_rows
from gputrace.timeline.rows import Rows
from gputrace_kernels.arrays import FAR
from gputrace_kernels.nesting import assign_lanes

ANY_THREAD = NULL + 1
"""The thread of a range that owns the launches of every thread."""

FEW_THREADS = 16
"""A pass for each of these costs less than joining them."""


def threads_of(ranges: Rows) -> Array:
    is_any = ranges["any_thread"] == 1
    if not np.count_nonzero(is_any):
        return ranges["thread"]
    return np.where(is_any, ANY_THREAD, ranges["thread"])


class OnThreads(NamedTuple):
    threads: Array
    starts: Array
    ends: Array

    @classmethod
    def of(cls, events: Rows, threads: Array | None = None) -> "OnThreads":
        return cls(events["thread"] if threads is None else threads, events["start"], events["end"])

    @classmethod
    def starts_of(cls, events: Rows) -> "OnThreads":
        return cls(events["thread"], events["start"], events["start"])


def join_threads(*tables: OnThreads) -> list[Array]:
    """The `threads` of each table, with one id for threads that work one after another.

    Events that touch then have the same id only if they had it before. So work that is done thread
    by thread for the first table gives the same result, in as many turns as threads were alive at
    once. `DataParallel` and many servers start a thread for each batch or request.
    """
    leading = tables[0].threads
    if len(leading) <= FEW_THREADS or len(number_rows([leading], len(leading))[1]) <= FEW_THREADS:
        return [table.threads for table in tables]
    threads, starts, ends = map(np.concatenate, zip(*tables, strict=True))
    numbers, firsts = number_rows([threads], len(threads))
    ids = threads[firsts]
    births = np.full(len(ids), FAR)
    deaths = np.full(len(ids), -FAR)
    np.minimum.at(births, numbers, starts)
    np.maximum.at(deaths, numbers, ends)
    joined = np.where(ids == ANY_THREAD, ANY_THREAD, _lanes(births, deaths).astype(np.int64))
    offsets = np.cumsum([len(table.threads) for table in tables[:-1]], dtype=np.int64)
    return np.split(joined[numbers], offsets)


def _lanes(births: Array, deaths: Array) -> Array:
    order = np.argsort(births)
    tops, below = np.empty((2, len(order)), np.int32)
    in_order = np.full(len(order), -1, np.int32)
    # An empty event at a thread's very end is still its own.
    assign_lanes(births[order], deaths[order] + 1, 0, tops, below, in_order)
    lanes = np.empty_like(in_order)
    lanes[order] = in_order
    return lanes
