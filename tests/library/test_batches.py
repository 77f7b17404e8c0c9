"""Small sources are reduced a few to a task."""

import random
from types import SimpleNamespace

import pytest

import gputrace
import gputrace_datagen
from gputrace.execution import batches, runners, session
from gputrace.reports.catalogue import REPORTS
from gputrace.timeline import health
from support.seeds import seeds
from support.traces import open_events, random_events, random_options


@pytest.mark.parametrize("threads", [1, 2, 16, 128])
@pytest.mark.parametrize("small", [0, 1, 9, 128, 1000])
def test_every_source_is_in_one_batch_and_no_thread_lacks_work(small, threads):
    tasks = [SimpleNamespace(number=n, is_small=n >= 3, sources=1) for n in range(3 + small)]
    found = list(batches.batches_of(tasks, threads))
    assert [task for batch in found for task in batch.tasks] == tasks
    assert all(batch.sources == 1 for batch in found[:4])
    assert len(found) - 4 >= min(small - 1, threads)
    assert all(batch.sources <= max(1, small // threads) for batch in found)


@pytest.mark.parametrize("workers", [2, 16])
@pytest.mark.parametrize("small", [9, 128, 1000])
def test_the_runner_does_not_join_batches_again(small, workers):
    tasks = [SimpleNamespace(is_small=True, sources=1)] * small
    _, *others = batches.batches_of(tasks, workers)
    assert list(runners.small_groups(others, workers)) == [[batch] for batch in others]


@pytest.mark.parametrize("threads", [2, 16, 128])
@pytest.mark.parametrize("small", [9, 128, 1000])
def test_batching_costs_no_child_and_each_has_work(monkeypatch, small, threads):
    forked = []

    def map_forked(_, groups, children):
        forked.append(children)
        assert len(groups) >= children
        return []

    monkeypatch.setattr(runners, "may_fork", lambda: True)
    monkeypatch.setattr(runners._Run, "_map_forked", map_forked)
    tasks = [SimpleNamespace(is_small=True, sources=1)] * small
    run = runners._Run(task=lambda *_: None, share=None, at_once=threads, meanwhile=())
    list(run.map_small(list(batches.batches_of(tasks, threads))))
    assert forked == [min(threads, small // runners.SOURCES_WORTH_A_CHILD)]


def test_batches_change_no_row_and_progress_counts_sources(tmp_path, monkeypatch):
    ranks = tmp_path / "ranks"
    gputrace_datagen.generate(ranks, format="kineto", events=6000, processes=12)
    calls = []

    def progress(*call):
        calls.append(call)

    with gputrace.open(ranks, store=tmp_path / "a", threads=1, progress=progress) as trace:
        in_batches = trace.aggregate().reports
    assert [call[1:] for call in calls if call[0] == "aggregating"] == [
        (done, 12) for done in range(1, 13)
    ]
    monkeypatch.setattr(runners, "_MOST_SOURCES", 1)
    with gputrace.open(ranks, store=tmp_path / "b", threads=1) as trace:
        alone = trace.aggregate().reports
    commands = ["command", "export_command"]  # They name the store.
    assert in_batches.pop("findings").drop(commands) == alone.pop("findings").drop(commands)
    assert in_batches == alone


def answers_of(sources, options):
    """Asked twice, since the second run knows the health of each source."""
    first, *others = map(open_events, sources)
    first._session.stores += [other._session.stores[0] for other in others]
    swept = [name for name, report in REPORTS.items() if report.partials]
    runs = [
        first.aggregate(swept, **options),
        first.aggregate(["gaps", "regions"], **options | {"by": []}),
    ]
    tables = [{name: rows.to_pylist() for name, rows in run.reports.items()} for run in runs]
    return tables, [run.notes for run in runs]


def with_clocks_apart(events):
    later = 10**13
    ops = [
        op | {"start_ns": op["start_ns"] + later, "end_ns": op["end_ns"] + later}
        for op in events["ops"]
    ]
    return events | {"ops": ops}


@pytest.mark.parametrize("seed", seeds(3))
def test_sources_that_are_swept_together_give_what_each_gives_alone(seed, monkeypatch):
    sources = [random_events(10 * seed + number) for number in range(3)]
    sources[2] = with_clocks_apart(sources[2])
    options = random_options(random.Random(seed), sources[0])
    monkeypatch.setattr(health, "LEAST_OPS_APART", 1)
    monkeypatch.setattr(
        session, "batches_of", lambda tasks, _: [batches.Batch(tasks)] if tasks else []
    )
    together = answers_of(sources, options)
    monkeypatch.setattr(
        session, "batches_of", lambda tasks, _: [batches.Batch([task]) for task in tasks]
    )
    assert together == answers_of(sources, options)
