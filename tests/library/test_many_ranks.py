"""Many files: locally, and on real Dask workers over loopback."""

import pickle
import shutil
import socket

import pyarrow as pa
import pytest

import gputrace
import gputrace_datagen
from gputrace.execution.cluster import pickled_whole
from gputrace.runtime import spill
from support.cli import reports, run
from support.ranks import simulated

NAMES = ["findings", "devices", "kernels", "memory", "api", "regions", "gaps", "ranks", "steps"]

CONTEXT_QUERY = """
    select ops.source, step, category, count(*), max(elapsed_ns)
    from ops join steps on steps.source = ops.source and steps.index = step
    group by all order by all
"""


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job") / "ranks"
    gputrace_datagen.generate(folder, format="kineto", events=8000, processes=12)
    return folder


@pytest.fixture(scope="module")
def local(ranks):
    with gputrace.open(ranks) as trace:
        return trace.aggregate(NAMES).reports


def test_merged_statistics_are_those_of_all_events_together(ranks, local, monkeypatch, tmp_path):
    query = """
        select name, median(duration_ns) as median_ns from ops where kind = 'kernel'
        group by name order by name
    """
    monkeypatch.setattr(spill, "HELD_BYTES", 0)
    with gputrace.open(ranks, store=tmp_path) as trace:
        assert trace.sql(query) == local["kernels"].select(["name", "median_ns"]).sort_by("name")
        assert trace.aggregate(NAMES).reports == local
    assert sorted(local["ranks"]["rank"].to_pylist()) == list(range(12))


def test_a_bad_file_is_named_and_fails_the_run_unless_skipped(ranks, tmp_path, monkeypatch):
    monkeypatch.delenv("GPUTRACE_STORE")
    job = shutil.copytree(ranks, tmp_path / "job")
    (job / "rank-3.json").write_text('{"traceEvents": [{"ph"')
    (job / "notes.txt").write_text("not a trace")
    assert "rank-3.json" in run("aggregate", job, status=3).stderr
    for given in (job, f"{job}/*"):  # By now the stores lie there too.
        with gputrace.open(given, skip_bad=True) as trace:
            assert len(trace.report("ranks")) == 11
            notes = {note.code: note.message for note in trace.notes}
        assert "rank-3.json" in notes["skipped_inputs"]
        assert "notes.txt" in notes["ignored_files"]


def test_a_folder_of_stores_stands_in_for_the_ranks(ranks, local, tmp_path):
    gputrace.convert(ranks, tmp_path / "stores").close()
    with gputrace.open(tmp_path / "stores") as trace:
        assert trace.report("devices") == local["devices"]


def test_a_cluster_gives_the_local_rows_though_a_worker_is_killed(ranks, local, tmp_path):
    distributed = pytest.importorskip("distributed")
    psutil = pytest.importorskip("psutil")
    job = tmp_path / "job.json"
    simulated(job, "gpu-bound", seed=4, ranks=4, events_per_rank=1000)
    with gputrace.open(job) as trace:
        matched_locally = trace.aggregate().reports
    assert "straggler" in matched_locally["findings"]["rule"].to_pylist()
    assert all(matched_locally["collectives"]["matched"].to_pylist())
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, local_directory=tmp_path, **settings) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        victims = {"reading": cluster.workers[0].pid, "aggregating": cluster.workers[1].pid}

        def kill_midway(stage, done, total):
            if done == 2 and stage in victims:
                psutil.Process(victims.pop(stage)).kill()

        with gputrace.open(ranks, store=tmp_path, scheduler=client, progress=kill_midway) as trace:
            assert trace.aggregate(NAMES).reports == local
            on_cluster = trace.sql(CONTEXT_QUERY)
        assert not victims
        with gputrace.open(job, store=tmp_path / "matched", scheduler=client) as trace:
            assert trace.aggregate().reports == matched_locally
        by_address = reports(
            "aggregate",
            ranks,
            "-r",
            "kernels",
            "--scheduler",
            cluster.scheduler_address,
            "--store",
            tmp_path / "other",
        )
    assert by_address["kernels"] == local["kernels"].to_pylist()
    with gputrace.open(ranks) as trace:
        assert on_cluster == trace.sql(CONTEXT_QUERY)
        assert len(on_cluster) > 12


def test_spilled_rows_leave_a_worker_with_its_result(tmp_path):
    tables = [pa.table({"n": [number]}) for number in range(3)]
    rows = spill.Spill(tmp_path / "scratch", held_bytes=0)
    for table in tables:
        rows.add(table)
    assert pickle.loads(pickle.dumps(rows)).files == rows.files != []  # As from a forked child.
    sent = pickled_whole({"partial": rows})
    shutil.rmtree(tmp_path / "scratch")
    assert list(pickle.loads(sent)["partial"]) == tables


def test_an_unreachable_scheduler_is_a_clear_error(ranks, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("gputrace.execution.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        failed = run("aggregate", ranks, "--scheduler", address, status=3)
    assert f"{address} cannot be reached" in failed.stderr


def test_an_adaptive_cluster_starts(ranks, local, tmp_path):
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=0, local_directory=tmp_path, **settings) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        with gputrace.open(ranks, store=tmp_path, scheduler=client) as trace:
            assert trace.report("kernels") == local["kernels"]


def test_a_dangling_link_is_a_rank_that_cannot_be_read(ranks, tmp_path):
    job = shutil.copytree(ranks, tmp_path / "job", ignore=shutil.ignore_patterns("rank-[2-9].*"))
    (job / "rank-12.json").symlink_to(tmp_path / "unmounted/rank-12.json")
    for given in (job, f"{job}/*.json"):
        with pytest.raises(gputrace.InputError, match=r"rank-12\.json: is a link to .*unmounted"):
            gputrace.open(given)
        with gputrace.open(given, skip_bad=True) as trace:
            assert len(trace.sources) == 4
            assert "rank-12.json" in trace.notes[-1].message
            assert "--skip-bad" in trace.report("findings")["command"][0].as_py()
