"""Findings leave out the sweeps whose rules cannot speak, and say the same."""

import pyarrow as pa
import pytest

import gputrace
import gputrace_datagen
from gputrace.execution import reduce
from gputrace.reports.collectives import partials
from gputrace.timeline.selection import Selection
from support.chrome import open_json
from support.operators import H100, mm
from support.seeds import seeds
from support.traces import cut_finely, open_events, random_events


@pytest.fixture
def swept(monkeypatch):
    """The names of the sweeps that ran."""
    names = set()
    measuring = reduce.Measuring

    def recording(selection, sweeps, checks_health):
        names.update(sweep.name for sweep, _ in sweeps)
        return measuring(selection, sweeps, checks_health)

    monkeypatch.setattr(reduce, "Measuring", recording)
    return names


def findings_of(paths, store, **options):
    with gputrace.open(paths, store=store, threads=1) as trace:
        rows = trace.report("findings", **options)
    return rows.drop_columns(["command", "export_command"]).to_pylist()


@pytest.mark.parametrize("seed", seeds(8))
def test_the_bounds_hold(seed, monkeypatch):
    events = random_events(seed)
    cut_finely(monkeypatch, part_rows=(1, 4, 1000)[seed % 3], slice_events=0.5)
    found = []
    bounds_of = Selection.bounds
    monkeypatch.setattr(Selection, "bounds", lambda self: found.append(bounds_of(self)))
    devices = open_events(events).aggregate(["findings", "devices"]).reports["devices"]
    kernels = [op for op in events["ops"] if op["kind"] == "kernel"]
    bounds = found[0]
    assert bounds.span_ns == sum(devices["span_ns"].to_pylist())
    assert 0 <= bounds.least_busy_ns <= sum(devices["busy_ns"].to_pylist())
    assert bounds.kernel_ns == sum(op["end_ns"] - op["start_ns"] for op in kernels)


@pytest.mark.parametrize(
    ("kernel_ns", "idle", "kernels"),
    [(9, True, False), (10, True, True), (90, True, True), (99, False, True)],
)
def test_a_sweep_runs_only_if_its_time_may_be_notable(kernel_ns, idle, kernels, swept, monkeypatch):
    cut_finely(monkeypatch, part_rows=100, slice_events=100)
    starts = range(100, 30_100, 100)
    ops = [{"start_ns": start, "end_ns": start + kernel_ns, "name": "k"} for start in starts]
    open_events({"ops": ops}).report("findings")
    assert ("region_idle" in swept, "small_grids" in swept) == (idle, kernels)


@pytest.mark.parametrize("scenario", ["healthy", "host-bound", "unfused-attention"])
def test_findings_are_those_of_all_sweeps(scenario, tmp_path, monkeypatch):
    path = tmp_path / "trace.sqlite"
    gputrace_datagen.generate(path, events=5000, scenario=scenario)
    whole = findings_of(path, tmp_path / "whole")
    cut_finely(monkeypatch, part_rows=500, slice_events=2000)
    assert findings_of(path, tmp_path / "sliced") == whole


def test_a_busy_source_is_swept_in_a_window_and_beside_others(tmp_path, swept, monkeypatch):
    paths = [tmp_path / "a.sqlite", tmp_path / "b.sqlite"]
    for path in paths:
        gputrace_datagen.generate(path, events=5000, scenario="healthy")
    cut_finely(monkeypatch, part_rows=500, slice_events=2000)
    findings_of(paths[0], tmp_path / "stores")
    assert "region_idle" not in swept
    findings_of(paths[0], tmp_path / "stores", start=1)
    assert "region_idle" in swept
    swept.clear()
    findings_of(paths, tmp_path / "stores")
    assert "region_idle" in swept


@pytest.mark.parametrize(
    ("name", "options", "is_read"),
    [
        ("gemm", {}, False),
        ("ncclDevKernel_AllReduce", {}, True),
        ("my_exchange", {"communication": "EXCHANGE"}, True),
    ],
)
def test_ops_are_searched_for_collectives_only_if_a_name_allows_one(
    name, options, is_read, monkeypatch
):
    read = []
    of_run = partials._of_run
    monkeypatch.setattr(partials, "_of_run", lambda *each: read.append(True) or of_run(*each))
    starts = [*range(1000, 3_001_000, 1000)]
    ends = [start + 500 for start in starts]
    ops = {"start_ns": starts, "end_ns": ends, "name": [name] * 3000, "process": [1, 2] * 1500}
    with gputrace.from_arrow(pa.table(ops)) as trace:
        rows = trace.report("collectives", **options)
    assert (bool(read), bool(len(rows))) == (is_read, is_read)


@pytest.mark.parametrize(("header", "is_swept"), [(H100, True), ({}, False)])
def test_products_are_measured_only_on_a_known_gpu(tmp_path, swept, header, is_swept):
    open_json(tmp_path, mm(10, 20, 1000, (4096, 4096, 4096)), **header).report("findings")
    assert ("products" in swept) == is_swept
