"""Long names that fill many rows are held once, and reach users as plain strings."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gputrace
import gputrace_datagen
from gputrace.execution import merge
from gputrace.execution.kept import KeptReports
from gputrace.model.columns import schema_of
from gputrace.model.rows import matching_rows
from gputrace.render import layout, render
from gputrace.reports.catalogue import REPORTS
from gputrace.runtime import database
from support.cli import run
from support.traces import open_events

LONG = "x" * 2000


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recurring") / "ranks"
    gputrace_datagen.generate(folder, format="kineto", events=2000, processes=3)
    return folder


def ops_with_long_names():
    """Each of 30 names follows each other one."""
    numbers = [number for first in range(30) for second in range(30) for number in (first, second)]
    return [
        {"start_ns": 10 * place + 1, "end_ns": 10 * place + 5, "name": f"k{number}_{LONG}"}
        for place, number in enumerate(numbers)
    ]


def test_a_report_holds_each_name_once_and_gives_strings():
    results = open_events({"ops": ops_with_long_names()}).aggregate("gaps")
    rows = results.reports["gaps"]
    assert rows.schema == schema_of(REPORTS["gaps"].columns)
    assert len(rows) == 900
    assert 10 * results.sections[0].rows.nbytes < rows.nbytes


def test_rows_that_partly_wait_in_files_are_the_same(monkeypatch):
    events = {"ops": ops_with_long_names()}
    held = open_events(events).report("gaps", match="k1_")
    monkeypatch.setattr(database, "BATCH_ROWS", 100)
    monkeypatch.setattr(merge.Merging, "_most_bytes", 100_000)
    assert open_events(events).report("gaps", match="k1_") == held
    assert len(held) == 59


@pytest.mark.parametrize("format", ["table", "markdown", "html", "json", "csv"])
def test_every_format_takes_rows_that_came_in_several_batches(format, ranks, monkeypatch):
    def rendered():
        with gputrace.open(ranks) as trace:
            return render(trace.aggregate("gaps"), format)

    monkeypatch.setattr(KeptReports, "find", lambda *_: None)
    in_one_batch = rendered()
    monkeypatch.setattr(database, "BATCH_ROWS", 7)
    monkeypatch.setattr(layout, "_ROWS_WORTH_GROUPING", 0)
    assert rendered() == in_one_batch


def test_parquet_output_has_strings(tmp_path):
    gputrace_datagen.generate(tmp_path / "trace.sqlite", events=2000)
    run("aggregate", tmp_path / "trace.sqlite", "-r", "gaps", "-o", tmp_path / "gaps.parquet")
    assert pq.read_schema(tmp_path / "gaps.parquet") == schema_of(REPORTS["gaps"].columns)


def test_a_null_in_a_dictionary_matches_nothing():
    chunks = [
        pa.array(texts, pa.string()).dictionary_encode()
        for texts in (["a", None], [None], ["b", "ab"])
    ]
    rows = pa.table({"name": pa.chunked_array(chunks)})
    assert matching_rows(rows, ["name"], "a")["name"].to_pylist() == ["a", "ab"]


@pytest.mark.parametrize("worth_grouping", [0, 100])
@pytest.mark.parametrize(("processes", "tells_apart"), [([1, 2, 2], False), ([1, 2, 3], True)])
def test_a_process_is_shown_only_if_its_source_does_not_tell_it(
    worth_grouping, processes, tells_apart, monkeypatch
):
    monkeypatch.setattr(layout, "_ROWS_WORTH_GROUPING", worth_grouping)
    sources = pa.array(["a", "b", "b"]).dictionary_encode()
    rows = pa.table({"source": sources, "process": processes})
    assert layout._tells_apart("process", rows) == tells_apart
