"""Every op of a store, from `gputrace sql` to a file."""

import subprocess
import sys

import pytest

import gputrace
from gputrace.model.formats import Format
from measuring import peak_memory


@pytest.fixture(scope="module")
def arguments(traces):
    with gputrace.open(traces["sqlite"]) as trace:
        (store,) = trace.stores
    return ["-m", "gputrace", "sql", store, "SELECT * FROM ops", "--threads", "1"]


@pytest.mark.parametrize("format", [Format.JSON, Format.CSV, Format.PARQUET], ids=str)
def test_output(guard, arguments, tmp_path, format):
    path = tmp_path / f"ops.{format}"

    def write():
        subprocess.run([sys.executable, *arguments, "-o", path], capture_output=True, check=True)
        return path.stat().st_size

    assert guard(write, rounds=2) > 1000


def test_memory_of_output(memory_guard, arguments):
    assert memory_guard(lambda: peak_memory(*arguments, "-f", "json")) > 0
