"""Where a trace is cut into parts and slices changes no answer."""

import random

import numpy as np
import pytest

import gputrace
from gputrace.execution import measuring, sections
from gputrace.reports.catalogue import REPORTS
from gputrace.runtime import database, processes, spill
from gputrace.runtime.limits import Resources
from gputrace.store import parts
from gputrace.timeline import cuts, outline, process, selection, symptoms, tally
from gputrace.timeline.stored import PartCache
from support.forks import allow_forks, needs_forks
from support.ranks import simulated
from support.seeds import seeds
from support.traces import cut_finely, open_events, random_events, random_options


def answers(events, options, threads):
    with open_events(events, threads=threads) as trace:
        results = trace.aggregate(REPORTS, **options)
    return {name: rows.to_pylist() for name, rows in results.reports.items()}, results.notes


@pytest.mark.parametrize("seed", seeds(7))
def test_every_report_and_note_is_the_same_for_any_slice_size(seed, monkeypatch):
    rng, events = random.Random(seed), random_events(1000 + seed)
    options = random_options(rng, events)
    monkeypatch.setattr(symptoms, "ROUNDING_NS", 2)
    monkeypatch.setattr(symptoms, "DOMINATED_OPS", 2)
    whole, whole_notes = answers(events, options, threads=1)
    cut_finely(monkeypatch, part_rows=(1, 1, 3, 8)[seed % 4], slice_events=(1, 1, 9)[seed % 3])
    if seed % 6 == 0:
        monkeypatch.setattr(tally, "MOST_BYTES", 500)
        monkeypatch.setattr(tally, "MOST_BINS_IN_A_ROW", 2)
        monkeypatch.setattr(spill, "HELD_BYTES", 2000)
    sliced, sliced_notes = answers(events, options, threads=1 + seed % 3)
    assert sliced_notes == whole_notes
    for name in whole:
        assert sliced[name] == whole[name], name


@needs_forks
@pytest.mark.parametrize("seed", [0, 7])
def test_forked_processes_give_the_same_as_one(seed, monkeypatch):
    rng, events = random.Random(seed), random_events(1000 + seed)
    options = random_options(rng, events) | {"start": None, "end": None}
    alone = answers(events, options, threads=1)
    cut_finely(monkeypatch, part_rows=3, slice_events=9)
    forked = allow_forks(monkeypatch)
    for module in (measuring, selection):
        monkeypatch.setattr(module, "SMALL_PROCESSES_WORTH_FORKING", 2)
    assert answers(events, options, threads=2) == alone
    assert forked


@needs_forks
def test_forked_passes_over_ranks_give_the_same_as_one(tmp_path, monkeypatch):
    path = tmp_path / "job.sqlite"
    simulated(path, "gpu-bound", seed=1, ranks=4)

    def reports(threads):
        with gputrace.open(path, store=tmp_path / str(threads), threads=threads) as trace:
            return trace.aggregate(["findings", "ranks", "collectives"]).reports

    alone = reports(threads=1)
    forked = allow_forks(monkeypatch)
    monkeypatch.setattr(selection, "SMALL_PROCESSES_WORTH_FORKING", 2)
    assert reports(threads=2) == alone
    assert len(alone["collectives"])
    assert len(forked) == 2  # For start-ups and communication ops.


def steady_work(count):
    ids = range(1, count + 1)
    calls = [
        {"start_ns": 10 * i, "end_ns": 10 * i + 2, "name": "cuLaunch", "correlation": i}
        for i in ids
    ]
    ops = [
        {"start_ns": 10 * i + 25, "end_ns": 10 * i + 30, "name": "k", "correlation": i} for i in ids
    ]
    return {
        "ops": ops,
        "calls": calls,
        "regions": [{"start_ns": 1, "end_ns": 10 * count, "name": "all"}],
    }


def test_a_window_reads_only_the_parts_around_it(monkeypatch):
    cut_finely(monkeypatch, part_rows=10, slice_events=20)
    trace = open_events(steady_work(1000))
    trace.aggregate()
    read = set()
    get_run = process.Runs.__getitem__

    def recording(runs, number):
        read.add(runs.listed[number][0].file)
        return get_run(runs, number)

    monkeypatch.setattr(process.Runs, "__getitem__", recording)
    kept_by_a_folder = {}
    monkeypatch.setattr(outline, "find_derived", lambda store, key: kept_by_a_folder.get(key))
    monkeypatch.setattr(
        outline, "keep_derived", lambda store, *entry: kept_by_a_folder.update([entry])
    )
    trace.report("devices")
    assert len(read) >= 200
    read.clear()
    assert trace.aggregate(start=5000, end=5050).reports["kernels"]["count"].to_pylist() == [5]
    assert len(read) <= 9


def test_slices_grow_where_most_events_reach_across_them(monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 10)
    monkeypatch.setattr(cuts, "SLICE_EVENTS", 20)
    found = []
    find_cuts = cuts.find_cuts
    monkeypatch.setattr(cuts, "find_cuts", lambda *a: found.append(find_cuts(*a)) or found[-1])
    events = steady_work(1000)
    open_events(events).report("devices")
    for op in events["ops"]:  # The GPU's clock is far ahead, so that all ops are in flight at once.
        op.update(start_ns=op["start_ns"] + 10**6, end_ns=op["end_ns"] + 10**6)
    open_events(events).report("devices")
    assert len(found[0]) > 50
    assert len(found[-1]) < len(found[0]) / 2


def test_rows_that_top_drops_are_still_counted(monkeypatch):
    ops = [{"start_ns": 0, "end_ns": n, "name": f"k{n}"} for n in range(1, 101)]
    whole = str(open_events({"ops": ops}).aggregate("kernels", top=3, match="k[^9]"))
    monkeypatch.setattr(database, "BATCH_ROWS", 2)
    monkeypatch.setattr(sections, "KEPT_BYTES", 0)
    results = open_events({"ops": ops}).aggregate("kernels", top=3, match="k[^9]")
    assert results.sections[0].dropped_rows > 80
    assert str(results) == whole


def test_slices_shrink_to_fit_the_memory(monkeypatch):
    cut_finely(monkeypatch, part_rows=10, slice_events=1000)
    found = []
    find_cuts = cuts.find_cuts
    monkeypatch.setattr(cuts, "find_cuts", lambda *a: found.append(find_cuts(*a)) or found[-1])
    roomy = open_events(steady_work(1000)).report("devices")
    monkeypatch.setattr(Resources, "sweep_memory", 100 * cuts.BYTES_PER_EVENT)
    assert open_events(steady_work(1000)).report("devices") == roomy
    assert len(found[0]) <= 2
    assert len(found[-1]) >= 15


@pytest.mark.parametrize(
    ("threads", "gigabytes", "sweeping"), [(1, 64, 1), (16, 1, 2), (16, 2, 4), (16, 64, 16)]
)
def test_more_threads_do_not_shrink_the_slices(threads, gigabytes, sweeping):
    resources = Resources.allowed(threads, gigabytes * 10**9)
    assert resources.sweep_threads == sweeping
    assert resources.sweep_memory > 0.9 * cuts.SLICE_EVENTS * cuts.BYTES_PER_EVENT


@needs_forks
def test_a_forked_child_keeps_parts_for_one_thread_only():
    cache = PartCache(None, Resources(threads=64, memory=10**12))
    alone = PartCache(None, Resources(threads=1, memory=10**12))

    def room(cache):
        return cache._runs_of.cache_info().maxsize

    assert room(cache) > 30 * room(alone)
    assert list(processes.map_in_children(room, [cache], 1)) == [room(alone)]


def test_a_long_histogram_goes_on_in_further_rows(monkeypatch):
    monkeypatch.setattr(tally, "MOST_BINS_IN_A_ROW", 2)
    keys = np.array([7, 8, 8, 8, 8, 8, 9])
    counted = keys < 9
    whole = tally.Tally.of({"key": keys}, {"sum": np.ones(7, np.int64)}, np.arange(7), counted)
    columns = whole.added_up().columns()
    assert columns["key"].to_pylist() == [7, 8, 8, 8, 9]
    assert columns["sum"].to_pylist() == [1, 5, 0, 0, 1]
    values = [[each["value"] for each in row] for row in columns["histogram"].to_pylist()]
    assert values == [[0], [1, 2], [3, 4], [5], []]
