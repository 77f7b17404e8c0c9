"""Generated traces have the features, and the traps, of real ones."""

import re
import sqlite3
from collections import Counter
from contextlib import closing
from decimal import Decimal
from itertools import pairwise

import pytest

from datagen import read_back
from datagen.slow_answers import durations, grouped
from gputrace_datagen import generate


@pytest.fixture(scope="module")
def nsys(tmp_path_factory):
    path = tmp_path_factory.mktemp("realism") / "run.sqlite"
    return generate(path, events=8000, processes=2, gpus=2, streams=5)


@pytest.fixture(scope="module")
def events(nsys):
    return read_back.read(nsys.paths)


@pytest.fixture(scope="module")
def trace_events(tmp_path_factory):
    path = tmp_path_factory.mktemp("realism") / "run.json"
    return read_back.load_json(generate(path, events=2000).paths[0])["traceEvents"]


def test_every_stream_is_used_and_runs_one_op_at_a_time(events):
    streams = grouped(events.ops, lambda op: (op.pid, op.device, op.stream))
    assert len(streams) == 2 * 2 * 5
    for ops in streams.values():
        assert all(first.end <= second.start for first, second in pairwise(ops))


def test_no_op_starts_before_its_launch(events):
    starts = {(call.pid, call.correlation): call.start for call in events.calls}
    assert len(starts) == len(events.calls)
    assert all(op.start > starts.get((op.pid, op.correlation), 0) for op in events.ops)


def test_the_host_events_of_a_thread_nest(events):
    for thread in grouped(events.calls + events.ranges, lambda each: each.tid).values():
        open_ends = []
        for event in sorted(thread):
            open_ends = [end for end in open_ends if end > event.start]
            assert event.start < event.end <= min(open_ends, default=event.end)
            open_ends.append(event.end)


def test_correlation_ids_repeat_across_processes(events):
    first, second = grouped(events.calls, lambda call: call.pid).values()
    assert [call.correlation for call in first] == [call.correlation for call in second]
    assert durations(first) != durations(second)


def test_a_graph_launch_owns_many_kernels(events):
    owned = Counter((op.pid, op.correlation) for op in events.ops)
    graphs = [call for call in events.calls if call.name == "cudaGraphLaunch"]
    assert min(owned[call.pid, call.correlation] for call in graphs) >= 4


def test_operator_ranges_have_names_of_their_own(events):
    names = [(each.pid, each.name) for each in events.ranges if "op_id" in each.name]
    assert len(set(names)) == len(names)
    assert any(re.fullmatch(r"aten::linear, seq = \d+, op_id = \d+", name) for _, name in names)


def test_collectives_are_launched_by_the_autograd_thread(events):
    threads = {(call.pid, call.correlation): call.tid for call in events.calls}
    launchers = {threads[op.pid, op.correlation] for op in events.ops if "nccl" in op.name}
    assert {events.thread_names[tid] for tid in launchers} == {"pt_autograd_0"}


def test_durations_vary(events):
    ns = durations(op for op in events.ops if "gemm" in op.name)
    assert len(set(ns)) > 0.9 * len(ns)


def test_sqlite_finds_the_file_sound(nsys):
    with closing(sqlite3.connect(nsys.paths[0])) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]


def test_a_pytorch_trace_has_the_usual_categories(trace_events):
    assert {event.get("cat") for event in trace_events} == {
        *("kernel", "gpu_memcpy", "gpu_memset", "cuda_runtime", "cuda_driver", "cuda_sync"),
        *("user_annotation", "cpu_op", "ac2g", None),
    }


def test_every_flow_that_starts_also_finishes(trace_events):
    flows = grouped(trace_events, lambda event: event["ph"])
    assert {event["id"] for event in flows["s"]} <= {event["id"] for event in flows["f"]}


def test_parsing_times_as_floats_would_be_wrong(trace_events):
    times = [event["ts"] for event in trace_events if event["ph"] == "X"]
    assert {time.as_tuple().exponent for time in times} == {-3}
    assert sum(Decimal(float(time)) != time for time in times) > 0.9 * len(times)
