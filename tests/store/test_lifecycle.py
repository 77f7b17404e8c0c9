"""A store is whole or absent, fresh or rebuilt, and never costs the user a file."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

import gputrace
import gputrace_datagen
from support.cli import COMMAND, run


@pytest.fixture
def source(tmp_path, generated, monkeypatch):
    monkeypatch.delenv("GPUTRACE_STORE")
    folder = tmp_path / "it's a [tricky] *folder* key=值"
    folder.mkdir()
    return shutil.copy(generated, folder / "run.sqlite")


def store_of(source):
    return source.with_name("run.sqlite.gputrace")


def beside(source):
    return sorted(path.name for path in source.parent.iterdir())


def kernels(path, **options):
    with gputrace.open(path, **options) as trace:
        return trace.report("kernels", by="device").drop_columns("source")


def test_it_is_reused_until_the_input_changes(source):
    content, first = source.read_bytes(), kernels(source)
    made = (store_of(source) / "manifest.json").stat().st_mtime_ns
    assert kernels(source) == first
    assert (store_of(source) / "manifest.json").stat().st_mtime_ns == made
    assert source.read_bytes() == content
    gputrace_datagen.generate(source, events=3000, seed=9)
    assert kernels(source) != first
    assert beside(source) == ["run.sqlite", "run.sqlite.gputrace"]


def test_it_is_plain_parquet_and_outlives_its_source(source, tmp_path):
    first = kernels(source)
    moved = shutil.move(store_of(source), tmp_path / "elsewhere")
    source.unlink()
    assert kernels(moved) == first
    assert all(pq.ParquetFile(path).read().num_columns for path in moved.glob("*.parquet"))


def test_beside_a_read_only_input_it_goes_to_the_cache(source, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    source.parent.chmod(0o555)
    with gputrace.open(source) as trace:
        assert trace.stores[0].parent.name == "gputrace"
    assert beside(source) == ["run.sqlite"]


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    "damage",
    [
        lambda store: flip_a_byte(store / "ops.00000.parquet"),
        lambda store: (store / "calls.00000.parquet").unlink(),
        lambda store: (store / "manifest.json").write_text("{"),
        lambda store: (store / "manifest.json").unlink(),
    ],
)
def test_a_damaged_one_is_rebuilt_if_its_source_exists_and_else_reported(source, damage):
    first = kernels(source)
    for given in (source, store_of(source)):
        damage(store_of(source))
        assert kernels(given) == first
    damage(store_of(source))
    source.unlink()
    with pytest.raises(gputrace.InputError, match="damaged"):
        kernels(store_of(source))


def test_a_newer_format_is_refused_and_left_alone(source):
    kernels(source)
    manifest = store_of(source) / "manifest.json"
    manifest.write_text(
        newer := json.dumps(json.loads(manifest.read_text()) | {"format_version": 99})
    )
    with pytest.raises(gputrace.InputError, match="version 99"):
        kernels(source)
    assert manifest.read_text() == newer


def test_files_that_are_not_ours_are_never_removed(source, tmp_path):
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "manifest.json").write_text("{}")
    with pytest.raises(gputrace.InputError, match="not a gputrace store"):
        gputrace.convert(source, theirs)
    kernels(source)
    (store_of(source) / "thesis.tex").write_text("years of work")
    source.touch()
    with pytest.raises(gputrace.InputError, match=r"thesis\.tex"):
        kernels(source)
    assert (theirs / "manifest.json").exists()
    assert (store_of(source) / "thesis.tex").exists()


def test_a_salvaged_one_never_passes_for_whole(tmp_path):
    gputrace_datagen.generate(path := tmp_path / "cut.json", events=1000)
    os.truncate(path, path.stat().st_size // 2)
    with gputrace.open(path, salvage=True) as trace:
        (store,) = trace.stores
    with pytest.raises(gputrace.InputError, match="--salvage"):
        gputrace.open(path)
    with gputrace.open(store) as trace:
        assert "truncated" in [note.code for note in trace.notes]


SIGNALLED_MIDWAY = """
import os, sys
from gputrace.cli import main
from gputrace.store import manifest
number = int(sys.argv.pop())
manifest.Manifest.write = lambda *_: os.kill(os.getpid(), number)
main()
"""


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_killed_run_leaves_no_store_and_the_next_no_litter(source, number):
    command = [sys.executable, "-c", SIGNALLED_MIDWAY, "aggregate", source, str(number.value)]
    killed = subprocess.run(command, capture_output=True, text=True)
    assert killed.returncode in (-number, 128 + number)
    assert "Traceback" not in killed.stderr
    assert not store_of(source).exists()
    assert (beside(source) == ["run.sqlite"]) == (number != signal.SIGKILL)
    kernels(source)
    assert beside(source) == ["run.sqlite", "run.sqlite.gputrace"]


def test_a_full_disk_is_one_message_and_no_store(source):
    def allow_only_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    failed = run("aggregate", source, status=3, preexec_fn=allow_only_small_files)
    assert "cannot be written" in failed.stderr
    assert beside(source) == ["run.sqlite"]


def test_runs_at_once_agree_and_leave_one_store(source):
    command = [*COMMAND, "aggregate", source, "-r", "kernels", "-f", "json"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert len({each.communicate()[0] for each in runs}) == 1
    assert [each.returncode for each in runs] == [0, 0, 0]
    assert beside(source) == ["run.sqlite", "run.sqlite.gputrace"]
