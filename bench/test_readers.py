"""Each format, from its files to a store. One thread, so that cores do not matter."""

import re
import tempfile
from pathlib import Path

import pytest

import gputrace
from gputrace.readers import registry

FORMAT_OF_INPUT = {
    "sqlite": "nsys-sqlite",
    "sqlite.gz": "nsys-sqlite",
    "samples": "nsys-sqlite",
    "system-events": "nsys-sqlite",
    "unnamed-domain": "nsys-sqlite",
    "parquet": "nsys-parquet",
    "nsys-csv": "nsys-csv",
    "nsys-summary": "nsys-summary",
    "nsys-summary-csv": "nsys-summary",
    "json": "kineto",
    "json.gz": "kineto",
    "context": "kineto",
    "archive": "kineto",
    "our-export": "gputrace-export",
    "xla": "xla",
    "marks": "chrome-json",
    "nvprof-csv": "nvprof-csv",
    "nvprof-text": "nvprof-text",
    "nvprof-summary": "nvprof-summary",
    "nvprof-database": "nvprof-sqlite",
    "nvprof-metrics": "nvprof-metrics",
    "rocprof-csv": "rocprof-v1",
    "rocprof-database": "rocprof-v1",
    "rocprof-json": "rocprof-json",
    "rocprofv3-csv": "rocprofv3-csv",
    "rocpd": "rocpd",
    "acc-time": "acc-time",
    "ncu-details": "ncu-details",
    "ncu-raw": "ncu-raw",
    "ncu-summary": "ncu-summary",
    "ncu-transposed": "ncu-transposed",
    "ncu-text": "ncu-text",
    "ncu-source": "ncu-source",
}
READ_UNDER_ANOTHER_NAME = {"sqlite", "summary"}
"""These give the format of what they find: the inputs `sqlite.gz` and `*-summary`."""
READ_NOTHING = {"nsys-rep", "ncu-rep", "refused"}
"""The vendor's tool exports the first two, to formats that are timed here."""


def test_every_format_has_a_benchmark():
    formats = {reader.format for reader in registry._readers()}
    for source in Path(registry.__file__).parent.rglob("*.py"):
        formats.update(re.findall(r'describe\(format="(.+?)"', source.read_text()))
    assert formats - READ_NOTHING - READ_UNDER_ANOTHER_NAME <= set(FORMAT_OF_INPUT.values())


@pytest.mark.parametrize("name", FORMAT_OF_INPUT)
def test_conversion(guard, traces, tmp_path, name):
    path = traces[name]

    def convert():
        with (
            tempfile.TemporaryDirectory(dir=tmp_path) as store,
            gputrace.open(path, store=store, threads=1) as trace,
        ):
            return trace.sources, trace.notes

    sources, notes = guard(convert)
    assert {source["format"] for source in sources} == {FORMAT_OF_INPUT[name]}
    assert not {note.code for note in notes} & {"ignored_events", "ignored_files", "skipped_events"}
