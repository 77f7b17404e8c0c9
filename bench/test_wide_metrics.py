"""Exports of a whole model's hardware metrics: many kernels, each with hundreds of metrics."""

import shutil

import pytest

import gputrace
from formats.recording import write
from gputrace.store.files import DERIVED_FOLDER
from metrics import exports

KERNEL_SHARE = 2000
METRICS = 400


def launch(number, scale):
    metrics = {f"sm__event_{place}.sum": scale * (number + place) for place in range(METRICS)}
    name = f"void at::native::elementwise_kernel<{'Detail<float>, ' * 12}Functor{number}>(int)"
    return exports.Launch(name, metrics | {exports.DURATION: ("ns", 5000 + number)})


@pytest.fixture(scope="module")
def stores(events, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wide")
    found = []
    for scale in (2, 3):
        launches = [launch(number, scale) for number in range(events // KERNEL_SHARE)]
        with gputrace.open(write(folder / f"{scale}.csv", exports.raw(launches))) as trace:
            found += trace.stores
    return found


def test_wide_metrics_report(guard, stores):
    def without_kept_reports():
        shutil.rmtree(stores[0] / DERIVED_FOLDER, ignore_errors=True)
        return ()

    def report():
        with gputrace.open(stores[0], threads=1) as trace:
            return trace.report("metrics")

    assert guard(report, without_kept_reports).num_rows > METRICS


def test_wide_metrics_diff(guard, stores):
    def compare():
        return gputrace.diff(*stores, threads=1).reports["metrics"]

    compare()  # The reports are kept, so only comparing them is timed.
    assert guard(compare).num_rows > METRICS
