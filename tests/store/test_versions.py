"""Stores of every released format open whole, and the present format can grow."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest

import gputrace
import gputrace_datagen
from gputrace.model.tables import SCHEMAS
from gputrace.readers import registry
from gputrace.reports.catalogue import REPORTS
from gputrace.store.manifest import FORMAT_VERSION, Manifest
from gputrace.store.store import Store
from support.traces import cut_finely

FIXTURES = Path(__file__).parents[1] / "fixtures"
ANSWERS = json.loads((FIXTURES / "version-1.answers.json").read_text())


def copy_of(version, folder):
    return shutil.copytree(FIXTURES / f"version-{version}.gputrace", folder / "old")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def point_at(store, source):
    """Make a store of version 1 say that it was made from `source`, as that is now."""
    manifest = json.loads((store / "manifest.json").read_text())
    status = source.stat()
    stamp = [source.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    manifest["origin"] |= {"paths": [str(source)], "files": [stamp]}
    (store / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("in_slices", [False, True])
def test_a_store_whose_source_is_gone_opens_whole(tmp_path, monkeypatch, version, in_slices):
    if in_slices:
        cut_finely(monkeypatch, part_rows=20, slice_events=50)
    store = copy_of(version, tmp_path)
    before = contents(store)
    with gputrace.open(store) as trace:
        for by in ([], ["source", "process"]):
            reports = trace.aggregate(ANSWERS, attribute="thread", by=by).reports
            for name, expected in ANSWERS.items():
                actual = reports[name].select(list(expected[0])).to_pylist()
                assert sorted(actual, key=lambda row: row.get("name", "")) == expected, name
        assert trace.report("operators").num_rows
        assert trace.sql("select count(*) from calls where process = 4100")[0][0].as_py() == 244
        assert [(note.code, note.count) for note in trace.notes] == [("unlinked_ops", 8)]
    assert contents(store) == before


@pytest.mark.parametrize("source_changes", [False, True])
def test_one_of_version_1_is_rebuilt_where_its_source_is_unchanged(tmp_path, source_changes):
    store = copy_of(1, tmp_path)
    gputrace_datagen.generate(source := tmp_path / "trace.json", events=700)
    point_at(store, source)
    if source_changes:
        gputrace_datagen.generate(source, events=900)
    with gputrace.open(store) as trace:
        assert trace.sources[0]["path"] == "trace.json"
    assert Manifest.read(store).format_version == (1 if source_changes else FORMAT_VERSION)


def test_a_table_or_column_that_came_later_is_not_read_rather_than_empty(tmp_path, monkeypatch):
    store = copy_of(FORMAT_VERSION, tmp_path)
    monkeypatch.setitem(SCHEMAS, "ops", SCHEMAS["ops"].append(pa.field("later_column", pa.int64())))
    monkeypatch.setitem(SCHEMAS, "later_table", pa.schema({"file": pa.string()}))
    needy = replace(REPORTS["kernels"], needs=("ops.later_column", "later_table", "metrics"))
    monkeypatch.setattr("gputrace.reports.durations.by_name.KERNELS", needy)
    with gputrace.open(store) as trace:
        results = trace.aggregate("kernels")
        assert trace.aggregate("devices").notes == trace.notes
    assert results.reports["kernels"].num_rows
    assert results.notes[-1].code == "not_stored"
    assert results.notes[-1].message.endswith("lacks later_table, ops.later_column.")
    ops = Store(Manifest.read(store), store).read("ops")
    assert ops["later_column"].null_count == len(ops) > 0


def test_what_a_later_gputrace_adds_is_no_damage(generated, tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setitem(SCHEMAS, "later_table", pa.schema({"file": pa.string()}))
        later.setitem(SCHEMAS, "ops", SCHEMAS["ops"].append(pa.field("later_column", pa.int64())))
        read_files = registry.read_files
        later.setattr(
            registry,
            "read_files",
            lambda files, sink: (
                sink.add("later_table", {"file": ["a.py"]}) or read_files(files, sink)
            ),
        )
        with gputrace.convert(generated, tmp_path / "store") as trace:
            expected = trace.report("kernels")
    assert (tmp_path / "store/later_table.00000.parquet").exists()
    with gputrace.open(tmp_path / "store") as trace:
        assert trace.report("kernels") == expected
