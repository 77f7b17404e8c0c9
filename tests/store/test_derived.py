"""What a store keeps beside its events only saves time."""

import shutil

import pytest

import gputrace
from gputrace.execution import batches
from gputrace.render import render
from gputrace.render.html import page, plotly_script
from gputrace.reports.catalogue import REPORTS
from gputrace.store import derived
from gputrace.trace import page_of


@pytest.fixture
def store(generated, tmp_path):
    gputrace.convert(generated, tmp_path / "store").close()
    return tmp_path / "store"


@pytest.fixture
def sweeps(monkeypatch):
    """The tasks that had to read events."""
    tasks = []
    reduce_source = batches.reduce_source
    monkeypatch.setattr(
        batches, "reduce_source", lambda t, m: tasks.append(t) or reduce_source(t, m)
    )
    return tasks


def answer(store, reports=None, **options):
    with gputrace.open(store) as trace:
        results = trace.aggregate(reports, **options)
    return results.reports, results.notes


def test_conversion_derives_nothing(generated, tmp_path, sweeps):
    trace = gputrace.convert(generated, tmp_path / "store")
    assert not sweeps
    assert not (trace.stores[0] / "_derived").exists()


def test_what_was_asked_before_reads_no_events(store, sweeps):
    first = answer(store)
    assert answer(store) == first
    assert answer(store, "gaps")[0]["gaps"] == first[0]["gaps"]
    assert len(sweeps) == 1


@pytest.fixture
def drawn(monkeypatch):
    """The results that had to be drawn."""
    results = []
    as_html = page.as_html
    monkeypatch.setattr(page, "as_html", lambda result: results.append(result) or as_html(result))
    return results


def page_from(inputs, reports=("kernels",), reading=None, **options):
    with gputrace.open(inputs, **reading or {}) as trace:
        return page_of(trace, reports, **options)


def test_a_page_is_drawn_once(store, drawn):
    first = page_from(store, (), device=99)
    assert page_from(store, (), device=99) == first
    (results,) = drawn
    assert render(first, "html") == render(results, "html")
    assert first.notes == results.notes != []


def test_a_page_is_drawn_again_for_whatever_may_change_it(store, drawn, monkeypatch):
    first = page_from(store)
    assert page_from(store, ["kernels", "devices"]).html != first.html
    assert page_from(store, top=1).html != first.html
    page_from(store, communication=".")
    page_from(store, reading={"memory_limit": "600MB"})
    monkeypatch.setattr(plotly_script, "plotly_size_and_time", lambda: (1, 1))
    page_from(store)
    assert len(drawn) == 6


def test_a_kept_page_does_not_hide_an_input_that_was_skipped(generated, tmp_path):
    shutil.copy(generated, tmp_path)
    reading = {"skip_bad": True}
    assert "bad.json" not in page_from(tmp_path, reading=reading).html
    (tmp_path / "bad.json").write_text('{"traceEvents": [{"ph": "X"')
    assert "bad.json" in page_from(tmp_path, reading=reading).html


def test_a_large_report_is_kept_compressed(store, sweeps, monkeypatch):
    def kept_bytes():
        return sum(path.stat().st_size for path in store.glob("_derived/*"))

    plain = answer(store, "activity")
    plain_bytes = kept_bytes()
    shutil.rmtree(store / "_derived")
    monkeypatch.setattr(derived, "_WORTH_COMPRESSING_BYTES", 0)
    assert answer(store, "activity") == answer(store, "activity") == plain
    assert len(sweeps) == 2
    assert kept_bytes() < plain_bytes


@pytest.mark.parametrize(
    "options",
    [
        {"communication": "gemm"},
        {"start": "1ms"},
        {"device": 1},
        {"by": "stream"},
        {"attribute": "thread"},
    ],
)
def test_other_options_are_worked_out_anew(store, sweeps, options):
    answer(store, "devices")
    answer(store, "devices", **options)
    assert len(sweeps) == 2


@pytest.mark.parametrize("options", [{"top": 2}, {"match": "gemm"}])
def test_other_rows_of_the_same_reports_read_no_events(store, sweeps, options):
    reports, _ = answer(store)
    answer(store, list(reports), **options)
    assert len(sweeps) == 1


@pytest.mark.parametrize("options", [{"top": 2}, {"match": "gemm"}, {"scale": "host=0.5"}])
def test_no_report_keeps_rows_that_depend_on_an_option_it_does_not_name(store, options):
    plain = answer(store, REPORTS)
    after_plain = answer(store, REPORTS, **options)
    shutil.rmtree(store / "_derived")
    assert answer(store, REPORTS, **options) == after_plain != plain
    assert answer(store, REPORTS) == plain


def test_other_code_works_everything_out_anew(store, sweeps, monkeypatch):
    answer(store)
    monkeypatch.setattr(derived, "_code_digest", lambda: "an upgrade")
    answer(store)
    assert [task.health is None for task in sweeps] == [False, True]


@pytest.mark.parametrize("content", [None, b"", b"garbage"])
def test_it_is_refilled_when_lost_or_damaged(store, sweeps, content):
    first = answer(store)
    if content is None:
        shutil.rmtree(store / "_derived")
    for path in store.glob("_derived/*"):
        path.write_bytes(content)
    assert [answer(store), answer(store)] == [first, first]
    assert len(sweeps) == 2


def test_a_read_only_store_is_not_written_to(store):
    shutil.rmtree(store / "_derived")
    store.chmod(0o555)
    assert answer(store)[0]["kernels"].num_rows
    with gputrace.open(store) as trace:
        assert trace.sql("select region from ops join kernels using (name)").num_rows
    assert not (store / "_derived").exists()


def test_it_does_not_grow_without_end(store, monkeypatch):
    monkeypatch.setattr(derived, "MOST_ENTRIES", 3)
    answer(store)
    assert len(list(store.glob("_derived/*"))) == 3
