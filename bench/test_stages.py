"""Each reader and report, and the whole command. One thread, so that cores do not matter."""

import shutil
import subprocess
import sys
import tempfile

import pytest

import gputrace
from gputrace.reports.catalogue import REPORTS

TIMELINE_REPORTS = [
    name
    for name, report in REPORTS.items()
    if "timeline" in report.reads and name != "kernel_metrics"
]


@pytest.mark.parametrize("format", ["sqlite", "json", "json.gz"])
def test_conversion(guard, traces, tmp_path, format):
    def convert():
        with (
            tempfile.TemporaryDirectory(dir=tmp_path) as store,
            gputrace.open(traces[format], store=store, threads=1) as trace,
        ):
            return trace.sources

    assert guard(convert)


@pytest.mark.parametrize("report", TIMELINE_REPORTS)
def test_report(guard, traces, report):
    with gputrace.open(traces["json"]) as trace:
        (store,) = trace.stores

    def from_the_store():
        with gputrace.open(traces["json"], threads=1) as trace:
            return trace.report(report)

    def forget_the_report():
        """The health notes and the outline stay, as they do once anything has been asked."""
        shutil.rmtree(store / "_derived", ignore_errors=True)
        gputrace.open(store).close()
        return ()

    assert guard(from_the_store, forget_the_report).num_rows


@pytest.mark.parametrize("format", ["sqlite", "json"])
def test_whole_command(guard, traces, tmp_path, format):
    def aggregate():
        with tempfile.TemporaryDirectory(dir=tmp_path) as store:
            command = [
                "-m",
                "gputrace",
                "aggregate",
                traces[format],
                "--store",
                store,
                "--threads",
                "1",
            ]
            return subprocess.run(
                [sys.executable, *command], capture_output=True, check=True
            ).stdout

    assert b"Kernels" in guard(aggregate)
