"""What a tool that embeds gputrace relies on."""

import gc
import gzip
import re
import shutil
import subprocess
import sys
import textwrap
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pyarrow as pa
import pytest

import gputrace
from gputrace.readers.plumbing.files import InputFile
from gputrace.reports.catalogue import REPORTS, RUNNABLE
from gputrace.runtime.limits import allowed_memory, allowed_threads
from gputrace.store import parts
from gputrace.timeline import cuts
from gputrace.timeline.stored import StoredRun

OPS = {"start_ns": [0, 5, 20], "end_ns": [10, 10, 30], "name": ["a", "b", "a"]}


def python(code, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


def test_three_columns_suffice_for_every_report():
    with gputrace.from_arrow(ops=pa.table(OPS | {"colour": [1, 2, 3]}).to_reader()) as trace:
        results = trace.aggregate(REPORTS)
        assert trace.sql("select sum(end_ns - start_ns)::int as t from ops")["t"].to_pylist() == [
            25
        ]
    assert results.reports["kernels"]["share_ns"].to_pylist() == [17.5, 2.5]
    assert results.reports["devices"]["idle_unknown_ns"].to_pylist() == [10]
    assert "| a |" in results._repr_markdown_()


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        (OPS, "no Arrow stream interface"),
        (pa.table(OPS).drop_columns("end_ns"), "lacks the column end_ns"),
        (pa.table(OPS | {"start_ns": [0.5, 1, 2]}), "whole nanoseconds, not double"),
        (pa.table(OPS | {"name": ["a", None, "b"]}), "has nulls"),
        (pa.table(OPS | {"name": [1, 2, 3]}), "must be text"),
        (pa.table(OPS | {"kind": ["kernel", "copy", "nap"]}), "'nap', not one of"),
    ],
)
def test_wrong_tables_get_clear_errors(ops, message):
    with pytest.raises(gputrace.TraceError, match=message):
        gputrace.from_arrow(ops=ops)


@pytest.mark.parametrize(("starts", "ends"), [([1], [0]), ([1.5], [2]), ([1, 2], [3])])
def test_wrong_intervals_are_refused(starts, ends):
    with pytest.raises(gputrace.TraceError):
        gputrace.intervals.union(starts, ends)


def test_every_column_is_explained():
    for report in REPORTS.values():
        for column in report.columns:
            assert gputrace.explain(column.name)["kind"] != "unknown"
            assert gputrace.explain(f"{report.name}.{column.name}")["description"] == column.meaning


def test_threads_may_share_a_trace_or_open_their_own(generated, tmp_path):
    def own(name):
        with gputrace.open(generated, store=tmp_path) as trace:
            return trace.report(name)

    names = ["kernels", "regions", "gaps", "devices"] * 2
    with gputrace.open(generated) as shared, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(shared.report, names)) == list(pool.map(own, names))


def test_progress_is_told_and_closing_frees_files(generated, tmp_path):
    stages = []
    with gputrace.open(
        generated, store=tmp_path, progress=lambda *state: stages.append(state)
    ) as trace:
        table = trace.report("regions")
    assert any(stage.startswith("reading") and 0 < done <= total for stage, done, total in stages)
    process = psutil.Process()
    in_use = [file.path for file in (*process.open_files(), *process.memory_maps())]
    assert not [path for path in in_use if str(tmp_path) in path or path == str(generated)]
    assert table.num_rows
    with pytest.raises(gputrace.TraceError, match="closed"):
        trace.report("kernels")


def test_it_is_silent_and_leaves_the_host_s_settings_alone(generated, tmp_path):
    code = """
        import sys, gputrace
        assert not {"numpy", "pyarrow", "duckdb", "numba"} & sys.modules.keys()
        import duckdb, logging, numba, os, pyarrow
        def state():
            tables = [duckdb.sql(q).fetchall() for q in ("from duckdb_settings()", "show tables")]
            threads = numba.config.NUMBA_NUM_THREADS, numba.config.CACHE_DIR, pyarrow.cpu_count()
            return tables, threads, dict(os.environ), logging.root.level, logging.root.handlers[:]
        before = state()
        with gputrace.open(sys.argv[1], store=sys.argv[2], threads=1, memory_limit="1GB") as trace:
            trace.aggregate()
        assert state() == before
    """
    done = python(code, generated, tmp_path)
    assert done.stdout + done.stderr == ""


def test_duckdb_starts_threads_by_the_number_given_and_pins_none(generated):
    code = """
        import sys, duckdb, gputrace, psutil
        trace = gputrace.open(sys.argv[1], threads=1)
        before = psutil.Process().num_threads()
        pinning = trace.sql("select current_setting('pin_threads') as pinning")["pinning"]
        print(psutil.Process().num_threads() - before, pinning[0])
    """
    assert python(code, generated).stdout == "1 off\n"  # The one waits for files.


def test_a_run_imports_only_what_it_needs(generated, tmp_path):
    code = """
        import sys, gputrace
        trace = gputrace.open(sys.argv[1], store=sys.argv[2])
        print(sorted({"duckdb", "llvmlite", "numba"} & sys.modules.keys()))
        trace.aggregate()
        print(sorted({"duckdb", "llvmlite", "numba"} & sys.modules.keys()))
    """
    gputrace.open(generated).aggregate()  # Compiles the kernels.
    assert python(code, generated, tmp_path).stdout == "['llvmlite']\n['duckdb', 'llvmlite']\n"
    assert python(code, generated, tmp_path).stdout == "[]\n[]\n"


def test_a_report_is_imported_only_when_it_is_asked_for(generated, tmp_path):
    code = """
        import sys, gputrace
        trace = gputrace.open(sys.argv[1], store=sys.argv[2])
        for report in ("kernels", "what_if"):
            trace.report(report)
            print("gputrace.reports.paths.what_if" in sys.modules)
    """
    assert python(code, generated, tmp_path).stdout == "False\nTrue\n"


def test_every_report_is_listed_under_its_own_name():
    assert [report.name for report in RUNNABLE.values()] == list(RUNNABLE)


def test_nothing_on_the_main_path_needs_posix():
    posix_only = re.compile(r"\b(import (fcntl|resource|pwd|mmap|termios)\b|os\.(pread|posix_\w+))")
    root = Path(__file__).parents[2]
    sources = (*root.glob("engine/**/*.py"), *root.glob("kernels/**/*.py"))
    assert [path.name for path in sources if posix_only.search(path.read_text("utf-8"))] == []


@pytest.mark.parametrize("leaves_by", ["os._exit(0)", "sys.exit()", "trace.close(); sys.exit()"])
def test_a_forked_child_can_use_a_trace_and_leaves_the_parent_s_alone(generated, leaves_by):
    code = f"""
        import os, sys, gputrace
        trace = gputrace.open("-", threads=2)  # Its store is in the parent's temporary folder.
        count = "select count(*) from ops"
        expected = trace.sql(count), trace.report("kernels")["count"]
        for uses_it in (False, True):
            if not (child := os.fork()):
                if uses_it:
                    assert (trace.sql(count), trace.report("kernels", top=99)["count"]) == expected
                {leaves_by}
            assert os.waitpid(child, 0)[1] == 0
        assert trace.sql(count) == expected[0]
        print(len(trace.report("gaps")) > 0)
    """
    with generated.open("rb") as stream:
        assert python(code, stdin=stream, timeout=120).stdout == "True\n"


def test_notes_outlast_the_trace_and_its_store(generated, tmp_path):
    with gputrace.open(generated, store=tmp_path / "stores") as trace:
        pass
    shutil.rmtree(tmp_path / "stores")
    assert [note.code for note in trace.notes] == ["unlinked_ops"]


def test_no_events_wait_for_the_garbage_collector(generated, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 100)
    monkeypatch.setattr(cuts, "SLICE_EVENTS", 500)
    gc.collect()
    gc.disable()
    try:
        with gputrace.open(generated, store=tmp_path) as trace:
            trace.aggregate(REPORTS, by="path", within="forward")
            assert [each for each in gc.get_objects() if type(each) is StoredRun] == []
    finally:
        gc.enable()


def test_another_package_can_register_a_reader(tmp_path):
    (info := tmp_path / "plug-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plug\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[gputrace.readers]\nplug = plug:READER\n")
    (tmp_path / "plug.py").write_text(
        "import gputrace\n"
        f"read = lambda files, sink: sink.add('ops', {OPS})\n"
        "READER = gputrace.Reader('plug', lambda file: file.head == b'PLUG', read)"
    )
    (tmp_path / "trace").write_text("PLUG")
    code = """
        import gputrace
        trace = gputrace.open("trace")
        print(trace.sources[0]["format"], len(trace.report("kernels")))
    """
    assert python(code, cwd=tmp_path).stdout == "plug 2\n"


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/job/step",
            "job/cpu.max": "50000 100000",
            "job/step/cpu.max": "max 100000",
            "job/memory.max": "777",
        },
        {
            "proc/self/cgroup": "2:cpu:/j\n1:memory:/j",
            "cpu/j/cpu.cfs_quota_us": "100",
            "cpu/j/cpu.cfs_period_us": "100",
            "memory/j/memory.limit_in_bytes": "777",
        },
        {
            "proc/self/cgroup": "2:cpuacct,cpu:/j\n1:memory:/j",
            "cpu,cpuacct/j/cpu.cfs_quota_us": "100",
            "cpu,cpuacct/j/cpu.cfs_period_us": "100",
            "memory/j/memory.limit_in_bytes": "777",
        },
    ],
)
def test_cgroups_limit_threads_and_memory(tmp_path, files):
    for name, content in files.items():
        path = tmp_path / ("" if name.startswith("proc") else "sys/fs/cgroup") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    assert (allowed_threads(tmp_path), allowed_memory(tmp_path)) == (1, 777)


@pytest.mark.parametrize(
    ("example", "words"),
    [
        ("per_step", "ProfilerStep#"),
        ("own_events", "idle"),
        ("custom_sql", "stream"),
        ("test_regression", "passed"),
    ],
)
def test_examples_run(tmp_path, example, words):
    path = Path(__file__).parents[2] / "examples" / f"{example}.py"
    command = [
        sys.executable,
        *["-m", "pytest", "-p", "no:cacheprovider"] * example.startswith("test"),
        path,
    ]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    assert words in done.stdout


def test_a_compressed_file_leaves_no_buffers_to_the_garbage_collector(tmp_path):
    path = tmp_path / "trace.json.gz"
    path.write_bytes(gzip.compress(b" " * 3_000_000))
    gc.disable()
    try:
        with InputFile(path, path.name).open() as stream:
            stream.read(10)
        closed = weakref.ref(stream)
        del stream
        assert closed() is None
    finally:
        gc.enable()
