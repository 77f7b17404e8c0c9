"""Compiled kernels are cached where that is possible, and run wherever it is not."""

import os
import subprocess
import sys

import numpy as np
import pytest

from gputrace_kernels import intervals

UNION = """
import sys, numpy as np
from gputrace_kernels.intervals import union
out = np.empty((2, int(sys.argv[1])), np.int64)
print(union(np.array([1, 5]), np.array([3, 6]), *out), "numba" in sys.modules)
"""


def start(cache, room=2, **environment):
    command = [sys.executable, "-c", UNION, str(room)]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)} | environment
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def test_of_processes_that_start_at_once_one_compiles(tmp_path):
    outputs = [run.communicate()[0] for run in [start(tmp_path) for _ in range(3)]]
    assert sorted(outputs) == ["2 False\n", "2 False\n", "2 True\n"]
    (cached,) = tmp_path.glob("*/*")
    cached.write_bytes(cached.read_bytes()[:-9])
    assert [start(tmp_path).communicate()[0] for _ in range(2)] == ["2 True\n", "2 False\n"]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "a file").touch()
    assert start(tmp_path / "a file").communicate()[0] == "2 True\n"


def test_bounds_checks_can_be_turned_on(tmp_path):
    assert "IndexError" in start(tmp_path, room=1, NUMBA_BOUNDSCHECK="1").communicate()[0]


@pytest.mark.parametrize(
    "wrong", [np.zeros(2), np.zeros(4, int)[::2], np.frombuffer(bytes(16), int)]
)
def test_an_array_of_the_wrong_kind_never_reaches_a_kernel(wrong):
    with pytest.raises(TypeError):
        intervals.union(np.arange(2), np.arange(2), np.arange(2), wrong)
