"""The whole command from no store: its CPU time, and its peak memory."""

import subprocess
import sys
import tempfile

import pytest

from measuring import peak_memory

# Both are fixed, since the defaults follow the machine.
LIMITS = ["--threads", "2", "--memory-limit", "4GB"]
WORK = {
    "sqlite": ("sqlite", []),
    "json": ("json", []),
    "many-ranks": ("many-ranks", []),
    "large-ranks": ("large-ranks", []),
    "critical_path": ("sqlite", ["-r", "critical_path"]),
    "what_if": ("job", ["-r", "what_if", "--scale", "category:gemm=0.5"]),
    "metrics": ("ncu-details", []),
}
HEADING_OF_INPUT = {
    "sqlite": b"Kernels",
    "json": b"Kernels",
    "many-ranks": b"Kernels",
    "large-ranks": b"Kernels",
    "many-exports": b"Kernel metrics",
}


def aggregate(path, store, flags):
    return ["-m", "gputrace", "aggregate", path, "--store", store, *LIMITS, *flags]


@pytest.mark.parametrize("name", HEADING_OF_INPUT)
def test_whole_command(guard, traces, tmp_path, name):
    path = traces[name]

    def run():
        with tempfile.TemporaryDirectory(dir=tmp_path) as store:
            command = [sys.executable, *aggregate(path, store, [])]
            return subprocess.run(command, capture_output=True, check=True).stdout

    assert HEADING_OF_INPUT[name] in guard(run, rounds=2)


@pytest.mark.parametrize("work", WORK)
def test_peak_memory(memory_guard, traces, tmp_path, work):
    name, flags = WORK[work]

    def measure():
        with tempfile.TemporaryDirectory(dir=tmp_path) as store:
            return peak_memory(*aggregate(traces[name], store, flags))

    assert memory_guard(measure) > 1
