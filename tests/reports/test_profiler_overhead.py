"""Idle time that the profiler caused is not blamed on the program."""

import random
from itertools import pairwise

import pytest

import gputrace
from support import cli
from support.chrome import open_json, select, span
from support.nsys import exported
from support.seeds import seeds
from support.traces import cut_finely, rows

MS = 1_000_000
NAMES = ["k", "cudaLaunchKernel", "cudaMalloc", "CUPTI buffer flush", "JIT compilation"]
ID = {name: number for number, name in enumerate(NAMES, 1)}
PROCESS = 1 << 24


def capture(path, launches, work, kind="sqlite", allocations=()):
    """Each launch is the start and end of a call, and the start and end of its kernel."""
    kernels = [
        (start, end, 0, PROCESS, ID["k"], number)
        for number, (_, _, start, end) in enumerate(launches, 1)
    ]
    calls = [
        (start, end, PROCESS | 1, ID["cudaLaunchKernel"], number)
        for number, (start, end, _, _) in enumerate(launches, 1)
    ]
    calls += [(start, end, PROCESS | 1, ID["cudaMalloc"], 0) for start, end in allocations]
    tables = {
        "StringIds": ("id value", [(number, name) for name, number in ID.items()]),
        "CUPTI_ACTIVITY_KIND_KERNEL": (
            "start end deviceId globalPid demangledName correlationId",
            kernels,
        ),
        "CUPTI_ACTIVITY_KIND_RUNTIME": ("start end globalTid nameId correlationId", calls),
    }
    if work:
        records = [(start, end, PROCESS | 2, ID[name]) for start, end, name in work]
        tables["PROFILER_OVERHEAD"] = ("start end globalTid nameId", records)
    return exported(path, tables, kind)


def flush(start, end):
    return start, end, "CUPTI buffer flush"


def findings(trace):
    return {row["rule"]: row for row in trace.report("findings").to_pylist()}


BLOCKED_LAUNCH = [(1, 2, 2, 20), (20, 120, 120, 140)]


@pytest.mark.parametrize("kind", ["sqlite", "parquet"])
def test_a_launch_that_a_flush_blocks_is_no_slow_launch(tmp_path, kind):
    with gputrace.open(capture(tmp_path / "plain", BLOCKED_LAUNCH, [], kind)) as trace:
        assert "slow_launches" in findings(trace)
        devices = trace.report("devices").drop_columns("source")
    path = capture(tmp_path / "flushed", BLOCKED_LAUNCH, [flush(25, 115)], kind)
    with gputrace.open(path) as trace:
        found = findings(trace)
        assert trace.report("devices").drop_columns("source") == devices
    assert "slow_launches" not in found
    assert found["profiler_overhead"]["at_stake_ns"] == 90


def test_the_list_of_gaps_shows_the_profiler_as_the_cause(tmp_path):
    path = capture(tmp_path / "run", BLOCKED_LAUNCH, [flush(25, 115)])
    assert "profiler 90%" in cli.run("aggregate", path, "-r", "longest_gaps").stdout


def test_a_short_flush_leaves_the_launch_slow(tmp_path):
    with gputrace.open(capture(tmp_path / "run", BLOCKED_LAUNCH, [flush(25, 30)])) as trace:
        found = findings(trace)
    assert "slow_launches" in found and "profiler_overhead" not in found


@pytest.mark.parametrize("work", [(25, 115, "JIT compilation"), flush(10, 130)])
def test_the_drivers_work_and_work_beside_the_program_do_not_count(tmp_path, work):
    with gputrace.open(capture(tmp_path / "run", BLOCKED_LAUNCH, [work])) as trace:
        assert rows(trace, "longest_gaps", "duration_ns", "profiler_ns") == [(100, 0)]
        assert "slow_launches" in findings(trace)


def test_start_up_names_the_profilers_part_and_ignores_its_shutdown(tmp_path):
    launches = [(100 * MS, 100 * MS + 1, 100 * MS + 1, 110 * MS)]
    work = [flush(10 * MS, 40 * MS), flush(111 * MS, 900 * MS)]
    path = capture(tmp_path / "run", launches, work, allocations=[(5 * MS, 90 * MS)])
    with gputrace.open(path) as trace:
        text = findings(trace)["startup_dominates"]["text"]
    assert "of the 110 ms captured" in text
    assert "The profiler's own work is 30.0 ms of the start-up." in text


def pytorch_events():
    return [
        span("cuda_runtime", "cudaLaunchKernel", 7, 1, 1, correlation=1),
        span("kernel", "k", 0, 2, 18, device=0, stream=7, correlation=1),
        span("cuda_runtime", "cudaLaunchKernel", 7, 20, 100, correlation=2),
        span("kernel", "k", 0, 120, 20, device=0, stream=7, correlation=2),
        span("overhead", "Activity Buffer Request", -1, 25, 60, tid=0),
        span("overhead", "Lazy Function Loading", -1, 90, 20, tid=0),
        span("overhead", "", -1, 86, 2, tid=0),
        span("overhead", "Command Buffer Full", -1, 110, 5, tid=0),
    ]


def test_pytorchs_overhead_belongs_to_the_traced_process(tmp_path):
    with open_json(tmp_path, pytorch_events()) as trace:
        assert select(trace, "select name, duration_ns, process, thread from profiler_work") == [
            ("Activity Buffer Request", 60_000, 7, None)
        ]
        assert rows(trace, "longest_gaps", "profiler_ns") == [(60_000,)]


def test_an_export_keeps_the_profilers_work(tmp_path):
    query = "select start_ns, end_ns, name, process, thread from profiler_work"
    nsys = gputrace.open(capture(tmp_path / "run", BLOCKED_LAUNCH, [flush(25, 115)]))
    for number, trace in enumerate([nsys, open_json(tmp_path, pytorch_events())]):
        target = tmp_path / f"export-{number}.json"
        with trace:
            trace.export(target)
            expected = select(trace, query)
        with gputrace.open(target) as again:
            assert select(again, query) == expected != []


def held_in_gap(start, end, work):
    """The slow twin. Work that outlasts the gap counts only until the last that ends within it."""
    last_end = max((finish for _, finish, _ in work if finish <= end), default=start)
    return sum(
        any(begin <= instant < finish for begin, finish, _ in work)
        for instant in range(start, last_end)
    )


@pytest.mark.parametrize("seed", seeds(12))
def test_the_profilers_part_matches_its_slow_twin_in_any_slices(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    launches = []
    now = 1
    for _ in range(40):
        call = now + rng.randrange(10)
        returned = call + rng.randrange(1, 20)
        start = returned + rng.randrange(3)
        now = start + rng.randrange(1, 5)
        launches.append((call, returned, start, now))
    starts = [rng.randrange(1, now) for _ in range(60)]
    work = [flush(start, start + rng.randrange(1, 25)) for start in starts]
    gaps = [(before[3], after[2]) for before, after in pairwise(launches)]
    expected = [(start, held_in_gap(start, end, work)) for start, end in gaps]
    cut_finely(monkeypatch, rng.choice((3, 100)), rng.choice((4, 1000)))
    with gputrace.open(capture(tmp_path / "run", launches, work), threads=1) as trace:
        assert sorted(rows(trace, "longest_gaps", "at_ns", "profiler_ns", top=100)) == expected
        stake = findings(trace)["profiler_overhead"]["at_stake_ns"]
    assert stake == sum(held for _, held in expected)
