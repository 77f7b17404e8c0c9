"""Steps that wait for a DataLoader's workers."""

from functools import partial

import pytest

from support.programs import Program, assert_predicts_a_rerun
from support.traces import open_events

MS = 1_000_000
STEP = 30 * MS
NEXT = "enumerate(DataLoader)#_{}DataLoaderIter.__next__"


class Training(Program):
    def __init__(self, kind="MultiProcessing"):
        super().__init__()
        self.events["regions"] = []
        self._name = NEXT.format(kind)

    def take_batch(self, ready):
        end = max(self.now + MS, ready)
        times = {"start_ns": self.now, "end_ns": end}
        self.events["regions"].append({"name": self._name, "thread": 1} | times)
        self.now = end

    def step(self, length):
        self.launch(length)
        self.synchronise()


def with_workers(workers, batch_ns, length):
    """Their batches come together."""
    training = Training()
    for number in range(10 * workers + 1):
        training.take_batch(number // workers * workers * batch_ns + MS)
        training.step(length)
    return training.events


def in_this_process(length):
    training = Training("SingleProcess")
    for _ in range(10):
        training.take_batch(training.now + 20 * MS)
        training.step(length)
    return training.events


def short_epochs(length):
    """Workers start anew for each, and then keep ahead."""
    training = Training()
    for _ in range(5):
        training.take_batch(training.now + 50 * MS)
        for _ in range(4):
            training.step(length)
            training.take_batch(0)
    return training.events


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("factor", [0.5, 1.5, 3])
def test_workers_that_are_behind_set_the_pace_until_the_gpu_is_slower(workers, factor):
    assert_predicts_a_rerun(partial(with_workers, workers, 50 * MS), STEP, factor)


@pytest.mark.parametrize("run", [partial(with_workers, 4, 5 * MS), in_this_process, short_epochs])
def test_other_loaders_leave_the_gain(run):
    assert_predicts_a_rerun(run, STEP, 0.5)


def test_a_faster_host_has_faster_workers_and_the_path_keeps_its_kernels():
    with open_events(with_workers(1, 100 * MS, STEP)) as trace:
        result = trace.aggregate(["what_if", "critical_path"], scale="host=0.8")
    (row,) = result.reports["what_if"].to_pylist()
    path = {row["kind"]: row["total_ns"] for row in result.reports["critical_path"].to_pylist()}
    assert row["predicted_ns"] == pytest.approx(0.8 * row["run_ns"], rel=0.01)
    assert path["compute"] == 11 * STEP
    assert any("batches that set the pace" in note.message for note in result.notes)
