"""`critical_path` and `what_if`, on drawn, random and real traces."""

import json
import random
from collections import Counter

import pytest

import gputrace
from gputrace.reports.paths import replaying
from gputrace.runtime.limits import Resources
from gputrace.runtime.threads import Workers
from gputrace.timeline import selection
from gputrace.timeline.dependencies import loading, memory
from gputrace.timeline.dependencies.host_waits import HostWaits
from gputrace_datagen import generate
from support.forks import allow_forks, needs_forks
from support.ranks import simulated
from support.seeds import seeds
from support.traces import drawn_events, open_events, random_events

CALLS = {"D": "cudaDeviceSynchronize", "W": "cudaStreamWaitEvent", "m": "cudaMemcpy"}


def opened(picture):
    """As `draw`, with the `CALLS`."""
    events = drawn_events(picture)
    for call in events["calls"]:
        call["name"] = CALLS.get(chr(call["correlation"]), call["name"])
    return open_events(events)


def path(picture, **options):
    with opened(picture) as trace:
        rows = trace.report("critical_path", **options).to_pylist()
    return {(row["kind"], row["name"]): row["total_ns"] for row in rows}


def predicted(picture, *scales, **options):
    with opened(picture) as trace:
        (row,) = trace.report("what_if", scale=scales, **options).to_pylist()
    return row["predicted_ns"]


SYNCHRONOUS = """
    calls  1  aaSSSSSSSS....bb........
    stream 1  ..aaaaaaaa......bbbbbbbb
"""
HIDDEN = """
    calls  1  anWb................
    stream 1  .aaaaaaaaaaaabbbbbbb
    stream 2  ..nnnnnnnn..........
"""
EXPOSED = """
    calls  1  anWb................
    stream 1  .aaaa........bbbbbbb
    stream 2  ..nnnnnnnnnnn.......
"""


def test_the_path_passes_through_a_waiting_call_to_its_op():
    assert path(SYNCHRONOUS) == {
        ("compute", "a"): 8,
        ("compute", "b"): 8,
        ("call", "cudaLaunchKernel"): 4,
        ("host", "(not recorded)"): 4,
    }


def test_hidden_work_is_not_on_the_path_and_exposed_work_is():
    assert path(HIDDEN).keys() == {("compute", "a"), ("compute", "b"), ("call", "cudaLaunchKernel")}
    assert path(EXPOSED)["communication", "ncclAllReduce"] == 11
    assert ("compute", "a") not in path(EXPOSED)


def test_a_gain_stops_where_other_work_takes_over():
    assert predicted(HIDDEN, "communication=0") == 20
    assert predicted(HIDDEN, "kernel:a=0.25") == 17
    assert predicted(HIDDEN, "communication=3") == 33
    assert predicted(EXPOSED, "communication=0") == 12


def test_scales_combine_and_the_host_s_leaves_waiting_alone():
    assert predicted(SYNCHRONOUS, "host=0.5") == 20
    assert predicted(SYNCHRONOUS, "host=0.5", "kernel:a|b=0.5", "kernel:b=0.5") == 10


def test_a_wait_that_cost_nothing_holds_the_host_once_the_gpu_is_slower():
    picture = """
        calls  1  a.....D.b..
        stream 1  .aa......bb
    """
    assert predicted(picture, "kernel:a=2") == 11
    assert predicted(picture, "kernel:a=10") > 24


@pytest.mark.parametrize("seed", seeds(20))
def test_a_stream_needs_only_the_waits_of_its_lifetime(seed, monkeypatch):
    events = random_events(seed)
    for call in events["calls"]:
        call["thread"] *= seed % 2
    for op in events["ops"]:
        op["stream"] += op["start_ns"] // 40

    def answers():
        with open_events(events) as trace:
            results = trace.aggregate(["critical_path", "what_if"], scale="category:other=3")
        return results.reports, results.notes

    found = answers()
    monkeypatch.setattr(HostWaits, "_in_life_of", lambda self, ops, calls, last_change: calls)
    assert answers() == found


def test_a_blocking_copy_holds_the_host():
    picture = """
        calls  1  ammmmmmmmm..b..
        stream 1  .aaaammmmm...bb
    """
    assert path(picture)["memory", "m"] == 5
    assert predicted(picture, "memory=0") == 10
    assert predicted(picture, "kernel:a=2") == 19


def test_a_thread_takes_over_from_another():
    picture = """
        calls  1  abcdSSSSSSSS..........ijkl.
        calls  2  ..............e.f.g.h......
        stream 1  .abcdddddddd...e.f.g.h.ijkl
    """
    assert path(picture)["compute", "d"] == 8
    assert predicted(picture, "kernel:d=0.5") == 23


def test_a_full_queue_is_waiting_and_not_the_host_s_work():
    picture = """
        calls  1  abcdeeeeeeefffffffffgggggggggghhhhhhhhhh..................................................i.
        stream 1  .aaaaaaaaaabbbbbbbbbccccccccccddddddddddeeeeeeeeeeffffffffffgggggggggghhhhhhhhhh...........i
    """  # noqa: E501
    assert path(picture)["compute", "a"] == 10
    assert predicted(picture, "kernel:[a-d]=0.5") == pytest.approx(72.5, abs=0.5)


def test_a_region_s_ops_are_scaled():
    picture = SYNCHRONOUS + "    region late ..............rr"
    assert predicted(picture, "region:late=0.5") == 20


def test_a_window_is_the_run():
    assert path(SYNCHRONOUS, start=6, end=13) == {
        ("compute", "a"): 4,
        ("host", "(not recorded)"): 3,
    }
    assert predicted(SYNCHRONOUS, "kernel:a=0.5", start=6, end=13) == 5


def test_ops_with_no_launch_leave_their_gaps_unknown():
    assert path("stream 1 .aa...bb")["unknown", "(no launch record)"] == 3


def test_the_ladder_is_ranked_and_predicts_steps():
    picture = SYNCHRONOUS + "    region step pppppppppppp" + "q" * 12
    with opened(picture) as trace:
        rows = trace.report("what_if", step="step").to_pylist()
    assert [row["saved_ns"] for row in rows] == sorted((r["saved_ns"] for r in rows), reverse=True)
    by_change = {row["change"]: row for row in rows}
    assert by_change["no synchronisation"]["predicted_ns"] == 18
    assert by_change["host=0.5"]["step_ns"] == 12
    assert by_change["host=0.5"]["predicted_step_ns"] == 10


@pytest.mark.parametrize(
    ("scale", "words"),
    [
        ("host", "TARGET=FACTOR"),
        ("gpu=2", "Targets are"),
        ("host=-1", "a factor from 0"),
        ("host=nan", "a factor from 0"),
        ("rank:first=2", "whole number"),
        ("kernel:(=2", "not a regular expression"),
        ("kernel:absent=2", "applies to no op"),
        ("region:absent=2", "See -r regions"),
    ],
)
def test_a_bad_scale_is_refused(scale, words):
    with pytest.raises(gputrace.UsageError, match=words):
        predicted(SYNCHRONOUS, scale)


def test_a_scale_needs_what_if_and_is_its_default():
    with opened(SYNCHRONOUS) as trace:
        assert list(trace.aggregate(scale="host=2").reports) == ["what_if"]
        with pytest.raises(gputrace.UsageError, match="only to what_if"):
            trace.report("kernels", scale="host=2")


def test_a_run_that_does_not_fit_names_a_window_that_does(generated, monkeypatch):
    monkeypatch.setattr(Resources, "event_memory", 100_000)
    with gputrace.open(generated) as trace:
        with pytest.raises(gputrace.UsageError, match="--memory-limit") as refusal:
            trace.report("what_if")
        *_, start, _, end = str(refusal.value).rstrip(".").split()
        assert trace.report("what_if", start=start, end=end).num_rows


def counted_workers(monkeypatch, module):
    """Gives a list, which gets the threads of each pool that the module makes."""
    thread_counts = []

    def counting_workers(threads):
        thread_counts.append(threads)
        return Workers(threads)

    monkeypatch.setattr(module, "Workers", counting_workers)
    return thread_counts


def test_changes_are_replayed_side_by_side_as_far_as_memory_allows(tmp_path, monkeypatch):
    thread_counts = counted_workers(monkeypatch, replaying)
    monkeypatch.setattr(memory, "WORTH_A_THREAD", 1)
    path = tmp_path / "run.sqlite"
    generate(path, events=5000)
    answers = []
    for bytes_per_op in (10**6, memory.BYTES_PER_OP + 1):
        with gputrace.open(path, store=tmp_path / str(bytes_per_op), threads=4) as trace:
            ops = trace.sql("SELECT count(*) FROM ops")[0][0].as_py()
            monkeypatch.setattr(Resources, "event_memory", bytes_per_op * ops)
            answers.append(trace.report("what_if"))
    assert thread_counts == [4, 1]
    assert answers[0].num_rows > 4
    assert answers[0] == answers[1]


def paths_of(path, store, threads, **options):
    with gputrace.open(path, store=store, threads=threads) as trace:
        results = trace.aggregate(["critical_path", "what_if"], **options)
    return results.reports, results.notes


@pytest.mark.parametrize("seed", seeds(2))
def test_graphs_that_are_built_side_by_side_are_the_same(seed, tmp_path, monkeypatch):
    path = tmp_path / "job.sqlite"
    simulated(path, "mixed", seed=seed, ranks=3)
    alone = paths_of(path, tmp_path / "alone", threads=1)
    thread_counts = counted_workers(monkeypatch, loading)
    monkeypatch.setattr(loading, "EVENTS_WORTH_A_THREAD", 1)
    monkeypatch.setattr(selection, "WORTH_A_THREAD", 1)
    assert paths_of(path, tmp_path / "together", threads=4) == alone
    assert thread_counts == [2, 2]
    with gputrace.open(path, store=tmp_path / "tight", threads=4) as trace:
        ops = trace.sql("SELECT count(*) FROM ops")[0][0].as_py()
        monkeypatch.setattr(Resources, "event_memory", memory.BYTES_PER_OP * ops)
        assert trace.report("critical_path") == alone[0]["critical_path"]
    assert thread_counts == [2, 2, 1]


@needs_forks
def test_children_replay_processes_that_share_no_collective(tmp_path, monkeypatch):
    path = tmp_path / "independent.sqlite"
    generate(path, events=6000, processes=3, scenario="host-bound")
    options = {"scale": ["kernel:.=0.5"]}
    alone = paths_of(path, tmp_path / "alone", threads=1, **options)
    pools = allow_forks(monkeypatch)
    monkeypatch.setattr(selection, "SMALL_PROCESSES_WORTH_FORKING", 2)
    with gputrace.open(path, store=tmp_path / "forked", threads=2) as trace:
        assert trace.report("critical_path") == alone[0]["critical_path"]
        pools.clear()
        assert trace.report("what_if", **options) == alone[0]["what_if"]
        assert pools
        with pytest.raises(gputrace.UsageError, match="applies to no op"):
            trace.report("what_if", scale=["kernel:absent=0.5"])


@needs_forks
@pytest.mark.parametrize("bytes_per_op", [memory.BYTES_PER_OP, 10**9])
def test_sources_that_share_no_collective_are_replayed_at_once_if_they_have_room(
    tmp_path, monkeypatch, bytes_per_op
):
    paths = [tmp_path / f"replica-{number}.json" for number in range(8)]
    for number, path in enumerate(paths):
        kernel = {"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "dur": 10 + number}
        path.write_text(json.dumps({"traceEvents": [kernel | {"ts": 100}]}))
    options = {"scale": ["rank:5=0.5"]}
    with gputrace.open(paths, store=tmp_path / "alone", threads=1) as trace:
        expected = trace.report("what_if", **options)
    assert [row["source"] for row in expected.to_pylist() if row["saved_ns"]] == [str(paths[5])]
    monkeypatch.setattr(memory, "BYTES_PER_OP", bytes_per_op)
    with gputrace.open(paths, store=tmp_path / "forked", threads=2, memory_limit="2GB") as trace:
        trace.report("collectives")
        pools = allow_forks(monkeypatch)
        assert trace.report("what_if", **options) == expected
    assert pools == [2]


def assert_adds_up(trace, **options):
    reports = trace.aggregate(["critical_path", "what_if"], scale="host=1", **options).reports
    totals = Counter()
    for row in reports["critical_path"].to_pylist():
        assert row["total_ns"] > 0
        totals[row["source"], row["process"]] += row["total_ns"]
    rows = reports["what_if"].to_pylist()
    assert totals == {(row["source"], row["process"]): row["run_ns"] for row in rows}
    assert [row["saved_ns"] for row in rows] == [0] * len(rows)
    return reports


@pytest.mark.parametrize("seed", seeds(12))
def test_any_trace_adds_up_and_a_factor_of_1_changes_nothing(seed):
    rng, events = random.Random(seed), random_events(seed)
    for call in events["calls"][::3]:
        call["name"] = rng.choice((*CALLS.values(), "cudaEventSynchronize", "cudaEventRecord"))
    start, end = sorted(rng.sample(range(40, 160), 2))
    with open_events(events) as trace:
        assert_adds_up(trace)
        assert_adds_up(trace, start=start, end=end)


@pytest.mark.parametrize(
    "pattern", ["nsys-*/*.sqlite", "kineto/**/*.json.gz", "dlrm-ranks", "*/*.trace.json.gz"]
)
def test_real_traces_add_up_with_little_unknown(corpus, pattern):
    with gputrace.open(sorted(corpus.glob(pattern))) as trace:
        rows = assert_adds_up(trace)["critical_path"].to_pylist()
    assert max((row["pct_of_run"] for row in rows if row["kind"] == "unknown"), default=0) < 5
