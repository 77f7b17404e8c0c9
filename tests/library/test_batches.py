"""Small sources are reduced a few to a task."""

from types import SimpleNamespace

import pytest

import gputrace
import gputrace_datagen
from gputrace.execution import batches
from gputrace.execution.runners import TASKS_WORTH_A_CHILD


@pytest.mark.parametrize("threads", [1, 2, 16, 128])
@pytest.mark.parametrize("small", [0, 1, 9, 128, 1000])
def test_every_source_is_in_one_batch_and_no_thread_lacks_work(small, threads):
    tasks = [SimpleNamespace(number=n, is_small=n >= 3) for n in range(3 + small)]
    found = list(batches.batches_of(tasks, threads))
    assert [task for batch in found for task in batch.tasks] == tasks
    assert all(len(batch) == 1 for batch in found[:4])
    assert len(found) - 3 >= min(small, TASKS_WORTH_A_CHILD * threads)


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
    monkeypatch.setattr(batches, "_MOST_SOURCES", 1)
    with gputrace.open(ranks, store=tmp_path / "b", threads=1) as trace:
        alone = trace.aggregate().reports
    commands = ["command", "export_command"]  # They name the store.
    assert in_batches.pop("findings").drop(commands) == alone.pop("findings").drop(commands)
    assert in_batches == alone
