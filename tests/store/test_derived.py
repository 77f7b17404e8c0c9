"""What a store keeps beside its events only saves time."""

import shutil

import pytest

import gputrace
from gputrace.execution import batches, session
from gputrace.store import derived
from gputrace.trace import page_results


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


def test_close_ups_are_kept_for_the_same_moments_and_options(store, monkeypatch):
    def close_ups(**options):
        with gputrace.open(store) as trace:
            return page_results(trace, ["longest_gaps", "activity"], **options).reports["close_ups"]

    tasks = []
    revisit = session.revisit_source
    monkeypatch.setattr(session, "revisit_source", lambda t, m: tasks.append(t) or revisit(t, m))
    first = close_ups()
    assert close_ups() == first
    assert len(tasks) == 1
    assert 0 < len(close_ups(top=1)) < len(first)
    assert close_ups(communication=".")["class"] != first["class"]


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
