"""No shape of trace may turn a sweep quadratic: 4 times the events, at most 8 times the time."""

import numpy as np
import pyarrow as pa
import pytest

import gputrace
from measuring import seconds_of

REPORTS = ["findings", "devices", "kernels", "regions", "gaps", "longest_gaps", "launches", "steps"]
MOST_GROWTH = 8
MOST_COST_OF_THREADS = 3


def table(starts, ends, names, **columns):
    names = [names] * len(starts) if isinstance(names, str) else names
    return pa.table({"start_ns": starts, "end_ns": ends, "name": names, **columns})


def launched(count, streams=2, length=15):
    """A launch every 10 ns, whose ops overlap."""
    ids = np.arange(1, count + 1)
    ops = table(10 * ids + 5, 10 * ids + 5 + length, "k", correlation=ids, stream=ids % streams)
    return {"ops": ops, "calls": table(10 * ids, 10 * ids + 2, "cudaLaunchKernel", correlation=ids)}


def deep_nesting(size):
    levels = np.arange(size // 10)
    names = [f"level {level}x" for level in levels]
    return launched(size // 10) | {"regions": table(5 * levels + 1, size - 5 * levels + 9, names)}


def overlapping_ranges(size, names=None):
    starts = 5 * np.arange(size // 10) + 1
    names = names or [f"range {start}x" for start in starts]
    return launched(size // 10) | {"regions": table(starts, starts + size // 2, names)}


def overlapping_ranges_of_one_name(size):
    return overlapping_ranges(size, "range")


def a_thousand_streams(size):
    return launched(size, streams=1000, length=9000) | {"regions": table([1], [10 * size], "all")}


def one_graph_launch(size):
    starts, levels = 10 * np.arange(size) + size, np.arange(size // 1000)
    return {
        "ops": table(starts, starts + 8, "k", correlation=np.ones(size, int)),
        "calls": table([size // 2], [size // 2 + 1], "cudaGraphLaunch", correlation=[1]),
        "regions": table(levels + 1, size - levels, [f"level {level}x" for level in levels]),
    }


def requests(size, threads):
    ids = np.arange(1, size // 10 + 1)
    starts = 1_000_000 * ids
    thread = ids % threads
    return {
        "ops": table(starts + 5, starts + 20, "k", correlation=ids),
        "calls": table(starts, starts + 2, "cudaLaunchKernel", correlation=ids, thread=thread),
        "regions": table(starts - 9, starts + 30, "request", thread=thread),
    }


def aggregate(tables):
    with gputrace.from_arrow(**tables, threads=1) as trace:
        assert trace.aggregate(REPORTS).reports["regions"].num_rows
        assert trace.aggregate(["kernels", "regions"], by="path").reports["regions"].num_rows


@pytest.mark.parametrize(
    "shape",
    [
        deep_nesting,
        overlapping_ranges,
        overlapping_ranges_of_one_name,
        a_thousand_streams,
        one_graph_launch,
    ],
)
def test_shape(benchmark, events, shape):
    large = shape(events // 2)
    benchmark.pedantic(aggregate, (large,))
    if benchmark.disabled:
        return
    small = shape(events // 8)
    growth = benchmark.stats["min"] / seconds_of(aggregate, small)
    if growth > MOST_GROWTH:
        growth = seconds_of(aggregate, large) / seconds_of(aggregate, small)
    assert growth <= MOST_GROWTH


def test_a_thread_for_each_request_costs_little_more_than_one_for_all(benchmark, events):
    many = requests(events // 4, threads=events)
    benchmark.pedantic(aggregate, (many,), rounds=2)
    if benchmark.disabled:
        return
    on_one = seconds_of(aggregate, requests(events // 4, threads=1))
    assert benchmark.stats["min"] <= MOST_COST_OF_THREADS * on_one
