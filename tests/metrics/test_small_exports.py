"""A small export is held in memory and shares its queries. Its reports are those of a large one."""

import pytest

import gputrace
from gputrace.execution import reduce
from gputrace.reports.catalogue import REPORTS
from gputrace.reports.hardware import figures, launches
from gputrace.runtime.database import Database
from gputrace.store import views
from metrics import exports
from metrics.exports import DURATION, LATENCY, STORE_REQUESTS, STORE_SECTORS, Launch
from support.forks import allow_forks, needs_forks

HARDWARE_REPORTS = [name for name, report in REPORTS.items() if "metrics" in report.reads]


def launch(number):
    metrics = {
        DURATION: ("ns", 1000 + number),
        STORE_SECTORS: ("sector", 32 * number),
        STORE_REQUESTS: ("request", number),
        LATENCY: ("cycle", 10.5),
        exports.stall("wait"): ("inst", 2.5),
    }
    return Launch(f"k{number % 3}", metrics)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "exports"
    folder.mkdir()
    for number, layout in enumerate(exports.LAYOUTS * 2, 1):
        (folder / f"{number}.txt").write_text(layout([launch(number), launch(number + 1)]))
    instructions = [["Kernel Name", "k0"], ["Address", "Source", "# Samples"], ["0x10", "MOV", 4]]
    (folder / "source.csv").write_text(exports.as_csv(instructions))
    return folder


def answers(folder, store, threads=1):
    with gputrace.open(folder, store=store, threads=threads) as trace:
        results = trace.aggregate(HARDWARE_REPORTS, by="source")
    return {name: rows.to_pylist() for name, rows in results.reports.items()}, results.notes


def test_small_exports_give_what_large_ones_would(folder, tmp_path, monkeypatch):
    as_small = answers(folder, tmp_path / "small")
    monkeypatch.setattr(views, "_FEW_ROWS", 0)
    monkeypatch.setattr(launches, "_FEW_VALUES", 0)
    monkeypatch.setattr(reduce, "_FEW_METRIC_BYTES", 0)
    monkeypatch.setattr(figures, "_ROWS_OF_A_TABLE", 1)
    assert answers(folder, tmp_path / "large") == as_small
    reports, _ = as_small
    assert all(reports[name] for name in ("metrics", "stalls", "source", "profiler_advice"))


@needs_forks
def test_children_query_small_exports_in_databases_of_their_own(folder, tmp_path, monkeypatch):
    alone = answers(folder, tmp_path / "alone")
    forked = allow_forks(monkeypatch)
    assert answers(folder, tmp_path / "forked", threads=2) == alone
    assert len(forked) == 2  # To read them, and to query them.


def test_the_reports_of_a_small_export_share_one_query_of_its_values(tmp_path, monkeypatch):
    queries = []
    run = Database.batches
    monkeypatch.setattr(
        Database, "batches", lambda self, sql, *rest: queries.append(sql) or run(self, sql, *rest)
    )
    (tmp_path / "raw.csv").write_text(exports.raw([launch(1)]))
    answers(tmp_path / "raw.csv", tmp_path / "store")
    assert sum("wanted" in sql.parameters for sql in queries) == 1
    assert not any("rule_messages" in sql.reads for sql in queries)
