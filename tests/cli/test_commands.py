"""The command line."""

import csv
import io
import json
import os
import pty
import shlex
import shutil
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

import gputrace_datagen
from gputrace.render.text import styled
from support.cli import COMMAND, reports, run, run_process

HOSTILE = [
    "=cmd|' /C calc'!A0",
    "[red]x[/]\x1b[2J",
    "a|b<img src=x>",
    "'); DROP TABLE ops; --",
    "tab\there",
]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    path = tmp_path_factory.mktemp("hostile") / "names.json"
    events = [
        {"ph": "X", "cat": "kernel", "name": n, "ts": 10 * i + 1, "dur": 9 - i}
        for i, n in enumerate(HOSTILE)
    ]
    path.write_text(json.dumps(events))
    return path


def test_the_default_report_fits_and_is_plain_in_a_pipe(generated):
    done = run_process("aggregate", generated.name, cwd=generated.parent)
    lines = done.stdout.splitlines()
    titles = [
        "Findings",
        "Devices",
        "Categories",
        "Kernels",
        "Memory",
        "API calls",
        "Regions",
        "Gaps",
    ]
    assert [line for line in lines if line in titles] == titles
    assert max(map(len, lines)) <= 100
    assert "\x1b" not in done.stdout + done.stderr
    assert "more rows not shown" in done.stdout
    assert "note: unlinked_ops" in done.stderr


def test_a_terminal_gets_colour(generated):
    reader, writer = pty.openpty()
    command = [*COMMAND, "aggregate", generated, "-r", "devices"]
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm"}
    subprocess.run(command, stdout=writer, check=True, env=environment)
    assert b"\x1b[32m" in os.read(reader, 1 << 16)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "\x1b[31m\x1b[1mfailed\x1b[0m twice\n"),
        ({"NO_COLOR": "1"}, "\x1b[1mfailed\x1b[0m twice\n"),
        ({"TERM": "dumb"}, "failed twice\n"),
    ],
    ids=["usual", "no colour", "dumb"],
)
def test_styles_follow_the_terminal_s_variables(monkeypatch, variables, expected):
    for name, value in ({"TERM": "xterm", "NO_COLOR": ""} | variables).items():
        monkeypatch.setenv(name, value)
    assert styled([[("failed", "bold red"), (" twice", "")]], colour=True) == expected


def test_the_command_of_each_finding_runs(tmp_path):
    gputrace_datagen.generate(path := tmp_path / "a b.sqlite", events=2000, scenario="host-bound")
    findings = reports("aggregate", path, "--start", "1ms")["findings"]
    assert findings
    for finding in findings:
        assert all(reports(*shlex.split(finding["command"])[1:]).values())


def test_every_format_holds_the_same_rows(generated, tmp_path):
    document = json.loads(run("aggregate", generated, "-f", "json").stdout)
    assert document["schema"] == 1
    assert document["sources"] == [{"path": str(generated), "format": "nsys-sqlite"}]
    expected = document["reports"]["kernels"]
    run("aggregate", generated, "-f", "parquet", "-o", tmp_path / "all")
    assert pq.read_table(tmp_path / "all/kernels.parquet").to_pylist() == expected
    for format, delimiter in (("csv", ","), ("tsv", "\t")):
        text = run("aggregate", generated, "-r", "gpukernsum", "-f", format).stdout
        read = [
            (r["name"], int(r["total_ns"]))
            for r in csv.DictReader(io.StringIO(text), delimiter=delimiter)
        ]
        assert read == [(row["name"], row["total_ns"]) for row in expected]
    run("aggregate", generated, "-r", "kernels", "--top", "3", "-o", tmp_path / "top.md")
    assert (tmp_path / "top.md").read_text().count("\n| ") == 2 + 3


def test_names_stay_text(hostile):
    assert [row["name"] for row in reports("aggregate", hostile)["kernels"]] == HOSTILE
    table = run("aggregate", hostile).stdout
    assert r"[red]x[/]\x1b[2J" in table
    assert "\x1b" not in table
    assert r"a\|b&lt;img src=x&gt;" in run("aggregate", hostile, "-f", "markdown").stdout
    text = run("aggregate", hostile, "-r", "kernels", "-f", "csv").stdout
    assert [row["name"] for row in csv.DictReader(io.StringIO(text))] == [
        f"'{HOSTILE[0]}",
        *HOSTILE[1:],
    ]


@pytest.mark.parametrize("shape", ["{}", "[{}]", "array_value({})", "row({})", "map([1], [{}])"])
@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("make_timestamp_ns(1700000000123456789)", "2023-11-14 22:13:20.123456789"),
        ("'12:00:00.123456789'::TIME_NS", "12:00:00.123456789"),
    ],
)
def test_sql_prints_times_to_the_nanosecond(generated, shape, value, text):
    query = f"SELECT {shape.format(value)} AS time"
    for format in ("table", "csv", "json", "markdown"):
        assert text in run("sql", generated, query, "-f", format).stdout


def test_sql_prints_no_nanoseconds_where_there_are_none(generated):
    query = "SELECT make_timestamp_ns(1700000000000000000) AS time"
    assert reports("sql", generated, query) == {"sql": [{"time": "2023-11-14 22:13:20"}]}


def test_convert_then_sql_and_standard_input(generated, tmp_path):
    assert run("convert", generated, "-o", tmp_path / "store").stdout == f"{tmp_path / 'store'}\n"
    query = "select count(*) as n from ops where end_ns > start_ns and name != ''"
    from_store = reports("sql", tmp_path / "store", query)["sql"]
    with generated.open("rb") as stream:
        assert reports("sql", "-", query, stdin=stream, run=run_process)["sql"] == from_store
    assert from_store[0]["n"] > 500


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (lambda data: b"", "is empty"),
        (lambda data: b"Dear diary", "no known format"),
        (lambda data: bytes(100) + data[100:], "interrupted export"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:8192] + b"\xff" * (len(data) - 8192), "corrupt"),
    ],
)
def test_unreadable_input_is_one_message_and_status_3(generated, tmp_path, content, cause):
    path = tmp_path / "bad.sqlite"
    if content:
        path.write_bytes(content(generated.read_bytes()))
    failed = run("aggregate", path, "--store", tmp_path, status=3)
    assert (failed.stdout, failed.stderr.count("error:")) == ("", 1)
    assert str(path) in failed.stderr
    assert cause in failed.stderr
    assert list(tmp_path.iterdir()) == [path] * bool(content)


@pytest.mark.parametrize(
    "flags",
    [
        "-r kernals",
        "--by colour",
        "--start 5",
        "--match (",
        "--top 0",
        "-f parquet",
        "-r api --by stream",
        "-o {}",
    ],
)
def test_wrong_usage_is_status_2(generated, flags):
    assert (
        "error:" in run("aggregate", generated, *flags.format(generated).split(), status=2).stderr
    )


def test_explain():
    assert "summed durations of all kernels" in run("explain", "pct_of_kernel_time").stdout
    assert "not evaluable" in run("explain", "sm__inst_executed").stdout
    assert "idle_host_ns" in run("explain", "idle_hst_ns", status=2).stdout


def test_the_shell_completes_report_names():
    words = {
        "_GPUTRACE_COMPLETE": "complete_bash",
        "COMP_WORDS": "gputrace aggregate -r lo",
        "COMP_CWORD": "3",
    }
    assert run_process(env=words).stdout.split() == ["longest_gaps"]


def test_demo():
    assert "Findings" in run("demo", "--events", "2000").stdout


@pytest.mark.parametrize("arguments", [["--help"], ["aggregate", "{}"], ["diff", "{}", "{}"]])
def test_a_closed_pipe_is_quiet_and_no_tripped_gate(generated, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, *(argument.format(generated) for argument in arguments)]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=environment)
    os.close(writer)
    assert (done.returncode, b"Error" in done.stderr) == (141, False)


@pytest.mark.parametrize(
    ("sabotage", "status", "words"),
    [
        ("threading.Thread.start = fail", 3, "try --threads 1"),
        ("gputrace.store.manifest.Manifest.write = fail", 70, "fault in gputrace"),
    ],
)
def test_no_error_looks_like_a_tripped_gate(generated, tmp_path, sabotage, status, words):
    code = (
        "import threading, gputrace.cli, gputrace.store.manifest\n"
        "def fail(*_): raise RuntimeError('no')\n"
        f"{sabotage}\n"
        "gputrace.cli.main()"
    )
    arguments = ["aggregate", generated, "--store", tmp_path, "--threads", "2"]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert (done.returncode, words in done.stderr) == (status, True)


def test_file_names_need_not_be_utf_8(generated, tmp_path):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    path = shutil.copy(generated, folder / os.fsdecode(b"r\xfcn.sqlite"))
    (folder / os.fsdecode(b"\xff.log")).write_text("no trace")
    beside = {"GPUTRACE_STORE": ""}
    for given in (path, folder):
        finding = reports("aggregate", given, env=beside)["findings"][0]
        assert reports("sql", given, "from ops, notes limit 1", env=beside)["sql"]
        assert all(reports(*shlex.split(finding["command"])[1:], env=beside).values())
    assert "Findings" in run_process("aggregate", folder, env=beside).stdout
    run_process("diff", path, path, "-o", folder / "page.html", env=beside)


def test_a_finding_s_command_repeats_how_the_input_was_read(generated):
    flags = ["--salvage", "--skip-bad", "--decimal=,", "--device=0", "--raw-names"]
    finding = reports("aggregate", generated, "--threads=1", *flags)["findings"][0]
    assert shlex.split(finding["command"])[3:8] == flags


def test_data_on_standard_output_is_utf8_in_any_locale(tmp_path):
    path = tmp_path / "trace.json"
    path.write_text(json.dumps([{"ph": "X", "cat": "kernel", "name": "größe", "ts": 1, "dur": 1}]))
    arguments = ["aggregate", path, "-r", "kernels", "-f", "csv"]
    done = run_process(*arguments, env={"PYTHONIOENCODING": "ascii"}, encoding="utf-8")
    assert "größe" in done.stdout


@pytest.mark.parametrize("report", ["findings", "tree"])
def test_a_kept_report_is_shown_without_what_computed_it(generated, tmp_path, report):
    def slow_imports():
        arguments = "aggregate", generated, "--store", tmp_path, "-r", report, "--top", 5
        listing = run_process(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        return {"pyarrow.compute", "gputrace.reports.findings.evidence"} & set(listing.split())

    assert slow_imports()
    assert not slow_imports()
