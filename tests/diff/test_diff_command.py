import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import gputrace
import gputrace_datagen
from diff.captures import kernels
from gputrace.cli.app import make_app
from gputrace.render import render


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("pair") / name for name in ("a.sqlite", "b.json")]
    for path, scenario in zip(paths, ("healthy", "exposed-communication"), strict=True):
        gputrace_datagen.generate(path, events=4000, scenario=scenario)
    return list(map(str, paths))


def run(*arguments):
    return CliRunner().invoke(make_app(), ["diff", *map(str, arguments)], catch_exceptions=False)


def test_json_has_the_envelope_and_the_outcome(pair):
    result = run(*pair, "-f", "json", "--fail-on", "exposed_comm_ns=5%")
    document = json.loads(result.stdout)
    assert result.exit_code == 1 and document["failed"] is True
    assert list(document) == [
        *("schema", "sources", "reports", "notes"),
        *("per_step", "failed", "per_repeat"),
    ]
    assert list(document["reports"]) == [
        "span",
        "categories",
        "kernels",
        "operators",
        "regions",
        "gates",
    ]
    assert [source["side"] for source in document["sources"]] == ["before", "after"]


@pytest.mark.parametrize(
    ("format", "start"),
    [
        ("table", "before: "),
        ("csv", "# span\nname,before_ns"),
        ("tsv", "# span\nname\tbefore_ns"),
        ("markdown", "**Passed 1 check. The span is unchanged"),
        ("html", "<!DOCTYPE html>"),
    ],
)
def test_formats(pair, format, start):
    result = run(pair[0], pair[0], "-f", format, "--fail-on", "0%")
    assert result.exit_code == 0 and result.stdout.startswith(start)


def test_parquet_is_a_file_for_each_report(pair, tmp_path):
    assert run(*pair, "-f", "parquet", "-o", tmp_path).exit_code == 0
    assert pq.read_table(tmp_path / "span.parquet") == gputrace.diff(*pair).reports["span"]


def test_a_gate_that_names_nothing_exits_with_2(pair):
    command = [sys.executable, "-m", "gputrace", "diff", *pair, "--fail-on", "kernel:nope=5%"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "") and "nope" in result.stderr


def test_names_stay_text():
    name = "<img>|*x*\x1b[2J"
    comparison = gputrace.diff(kernels({name: [5]}), kernels({name: [9]}))
    assert r"<img>|*x*\x1b[2J" in str(comparison)
    assert r"| &lt;img&gt;\|\*x\*" in render(comparison, "markdown")
    assert comparison.reports["kernels"]["name"].to_pylist() == [name]


def test_explain_knows_the_columns_and_notes():
    assert "speed_effect_ns" in gputrace.explain("diff.kernels")["columns"]
    assert [gputrace.explain(n)["kind"] for n in ("change_ns", "per_step")] == ["column", "note"]
