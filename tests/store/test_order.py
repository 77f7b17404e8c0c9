"""Events are stored in order of process and time, whatever order they come in."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gputrace.model.options import ReadOptions
from gputrace.runtime import sorting
from gputrace.runtime.threads import Workers
from gputrace.store import parts
from gputrace.store.manifest import Manifest
from gputrace.store.store import Store
from gputrace.store.table_writers import EventWriter
from gputrace.store.writer import StoreWriter

ARRIVALS = {
    "in order": lambda rng, event: event["start_ns"],
    "nearly": lambda rng, event: event["start_ns"] + rng.randrange(10),
    "by process": lambda rng, event: (-(event["process"] or 0), event["start_ns"]),
    "by thread": lambda rng, event: (event["thread"], event["start_ns"]),
    "shuffled": lambda rng, event: rng.random(),
}


@pytest.fixture(autouse=True)
def _small_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 40)
    monkeypatch.setattr(sorting, "RUN_BYTES", 10_000)
    monkeypatch.setattr(sorting, "CHUNKS_PER_RUN", 4)
    monkeypatch.setattr(sorting, "MERGE_ROWS", 30)


def write(folder, arrival, processes, default_process=None):
    rng = random.Random(0)
    events = [
        {"start_ns": start, "end_ns": start + rng.randrange(50), "name": "call"}
        | {"process": rng.choice(processes), "thread": rng.randrange(3), "correlation": start % 97}
        for start in rng.choices(range(1, 900), k=1000)
    ]
    events.sort(key=lambda event: ARRIVALS[arrival](rng, event))
    (folder / "store").mkdir()
    store = Store(Manifest("test"), folder / "store")
    with Workers(2) as workers:
        writer = StoreWriter(store, ReadOptions(), workers, folder)
        for first in range(0, len(events), 70):
            writer.add("calls", pa.Table.from_pylist(events[first : first + 70]))
        writer.describe(process=default_process)
        writer.finish()
    return store, events


@pytest.mark.parametrize("arrival", ARRIVALS)
@pytest.mark.parametrize("processes", [[7], [None, 8], range(100), [*[5] * 50, *range(10)]])
def test_the_parts_in_order_of_name_are_the_events_in_order(tmp_path, arrival, processes):
    store, events = write(tmp_path, arrival, processes)
    files = sorted(store.folder.glob("calls.*"))
    assert [file.name for file in files] == [part.file for part in store.parts("calls")]
    stored = [row for file in files for row in pq.read_table(file).to_pylist()]
    expected = sorted(
        range(len(events)), key=lambda i: (events[i]["process"] or 0, events[i]["start_ns"])
    )
    assert [row["id"] for row in stored] == expected
    assert [row["start_ns"] + row["duration_ns"] for row in stored] == [
        events[i]["end_ns"] for i in expected
    ]
    for part in store.parts("calls"):
        rows = pq.read_table(store.folder / part.file).to_pylist()
        assert sum(run.rows for run in part.runs) == len(rows)
        for run in part.runs:
            own = rows[run.offset : run.offset + run.rows]
            assert {row["process"] for row in own} == {run.process}
            assert run.first_start_ns == own[0]["start_ns"]
            assert run.last_end_ns == max(row["start_ns"] + row["duration_ns"] for row in own)
            ids = [row["correlation"] for row in own if row["correlation"]]
            assert run.greatest_correlation == max(ids, default=0)
            assert run.least_correlation == min(ids, default=1)


@pytest.mark.parametrize("arrival", ["in order", "nearly", "by process"])
def test_what_profilers_write_needs_no_second_pass(tmp_path, monkeypatch, arrival):
    monkeypatch.setattr(EventWriter, "_merge", None)
    store, events = write(tmp_path, arrival, [7, 8])
    assert len(store.read("calls")) == len(events)


def test_events_that_name_no_process_go_among_those_of_the_default(tmp_path):
    store, events = write(tmp_path, "in order", [None, 8], default_process=8)
    assert store.read("calls")["id"].to_pylist() == list(range(len(events)))
