"""Compiled kernels are cached where that is possible, and run wherever it is not."""

import os
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

from gputrace_kernels import intervals, machine_code
from gputrace_kernels.arrays import Bytes, Longs
from gputrace_kernels.jit import kernel

UNION = """
import sys, numpy as np
from gputrace_kernels.intervals import union
out = np.empty((2, int(sys.argv[1])), np.int64)
print(union(np.array([1, 5]), np.array([3, 6]), *out), "numba" in sys.modules)
"""


def start(cache, room=2, first="", **environment):
    command = [sys.executable, "-c", first + UNION, str(room)]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)} | environment
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def test_of_processes_that_start_at_once_one_compiles(tmp_path):
    outputs = [run.communicate()[0] for run in [start(tmp_path) for _ in range(3)]]
    assert sorted(outputs) == ["2 False\n", "2 False\n", "2 True\n"]
    (cached,) = tmp_path.glob("*/*union")
    cached.write_bytes(cached.read_bytes()[:-9])
    assert [start(tmp_path).communicate()[0] for _ in range(2)] == ["2 True\n", "2 False\n"]


def test_loading_ahead_takes_what_is_cached_and_compiles_nothing(tmp_path):
    ahead = """
from gputrace_kernels import intervals, jit
jit.load_cached_kernels()
print(intervals.union._run is not None, intervals.intersect._run is not None)
"""
    assert start(tmp_path, first=ahead).communicate()[0] == "False False\n2 True\n"
    assert start(tmp_path, first=ahead).communicate()[0] == "True False\n2 False\n"


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "a file").touch()
    assert start(tmp_path / "a file").communicate()[0] == "2 True\n"


def test_bounds_checks_can_be_turned_on(tmp_path):
    assert "IndexError" in start(tmp_path, room=1, NUMBA_BOUNDSCHECK="1").communicate()[0]


WRONG_ARRAYS = {
    "of floats": np.zeros(2),
    "unsigned": np.zeros(2, np.uint64),
    "narrow": np.zeros(4, np.int32),
    "in the other byte order": np.zeros(2, np.dtype(np.int64).newbyteorder()),
    "with gaps": np.zeros(4, np.int64)[::2],
    "in two dimensions": np.zeros((2, 1), np.int64),
    "read-only": np.frombuffer(bytes(16), np.int64),
    "a list": [0, 0],
}


@pytest.mark.parametrize("kind", WRONG_ARRAYS)
def test_an_array_of_the_wrong_kind_never_reaches_a_kernel(kind):
    with pytest.raises(TypeError, match="argument 3 is no contiguous writable array of int64"):
        intervals.union(np.arange(2), np.arange(2), np.arange(2), WRONG_ARRAYS[kind])


@pytest.mark.parametrize("count", [0, 3, 5])
def test_a_wrong_number_of_arguments_never_reaches_a_kernel(count):
    with pytest.raises(TypeError, match="expected 4 arguments"):
        intervals.union(*[np.arange(2)] * count)


@kernel
def add_to_first(values: Longs, more: int) -> int:
    return values[0] + more


def test_an_integer_reaches_a_kernel_whole_or_not_at_all():
    zero = np.zeros(1, np.int64)
    for number in (-1, 2**63 - 1, -(2**63), np.int32(7), True):
        assert add_to_first(zero, number) == number
    for wrong in (2**63, None):
        with pytest.raises(TypeError, match="argument 1 is no integer of 64 bits"):
            add_to_first(zero, wrong)


def test_a_call_keeps_no_reference_whether_or_not_it_fails():
    values, number = np.zeros(1, np.int64), 2**40
    add_to_first(values, number)
    before = sys.getrefcount(values), sys.getrefcount(number)
    add_to_first(values, number)
    with suppress(TypeError):
        add_to_first(values, None)
    assert (sys.getrefcount(values), sys.getrefcount(number)) == before


@kernel
def is_listed(text: Bytes, number: int) -> bool:
    return text[0] in (7, 200) and number not in (-1, 200, 2**40)


@pytest.mark.parametrize("byte", [7, 8, 200])
@pytest.mark.parametrize("number", [-1, 0, 7, 200, 255, 2**40])
def test_a_search_of_a_tuple_gives_what_python_gives(byte, number):
    assert is_listed(np.array([byte], np.uint8), number) == is_listed.__wrapped__([byte], number)


@kernel
def least_and_greatest(text: Bytes, number: int) -> tuple[int, int]:
    return min(text[0], number), max(number, text[0])


@pytest.mark.parametrize("byte", [0, 7, 200])
@pytest.mark.parametrize("number", [-(2**63), -1, 7, 127, 255, 2**63 - 1])
def test_min_and_max_give_what_python_gives(byte, number):
    expected = least_and_greatest.__wrapped__([byte], number)
    assert least_and_greatest(np.array([byte], np.uint8), number) == expected


NEW_CONVENTION = """
from gputrace_kernels import compiler
compiler._has_known_convention = lambda *_: False
"""
PASS_REMOVED = """
import sys
sys.modules["gputrace_kernels.pipeline"] = None
"""
PASS_CHANGED = """
from gputrace_kernels import pipeline
pipeline._Lower.pre_lower = lambda self, new_argument: None
"""
COUNTERS = """
import numba, pyarrow as pa
from gputrace.readers.plumbing.texts import split_counters
patterns, counters = split_counters(pa.array(["a long name, op_id = 1234"]))
print(patterns[0].as_py(), counters[0, 0], numba.config.DISABLE_JIT)
"""


@pytest.mark.parametrize("how", [{"first": NEW_CONVENTION}, {"NUMBA_DISABLE_JIT": "1"}])
def test_plain_numba_takes_over_where_there_can_be_no_machine_code(tmp_path, how):
    assert start(tmp_path, **how).communicate()[0] == "2 True\n"
    assert not list(tmp_path.glob("*/*union"))


def test_helpers_and_bit_tricks_hold_with_the_jit_turned_off(tmp_path):
    output = start(tmp_path, first=COUNTERS, NUMBA_DISABLE_JIT="1").communicate()[0]
    assert output.startswith("b'a long name, op_id = {1}' 1234 1\n")


@pytest.mark.parametrize("change", [PASS_REMOVED, PASS_CHANGED], ids=["removed", "changed"])
def test_plain_numba_takes_over_where_its_internals_are_new(tmp_path, change):
    output = start(tmp_path, first=change + COUNTERS).communicate()[0]
    assert output == "b'a long name, op_id = {1}' 1234 0\n2 True\n"
    assert not list(tmp_path.glob("*/*union"))


def test_no_kernel_needs_plain_numba():
    code = """
from gputrace_kernels import compiler
from gputrace_kernels.__main__ import KERNELS
for name, kernel in KERNELS.items():
    kernel.load()
    assert not compiler._is_plain, name
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_another_version_of_numba_gets_another_cache(monkeypatch):
    before = machine_code._digest.__wrapped__()
    monkeypatch.setattr(machine_code, "_numba_version", lambda: b"9.9")
    assert machine_code._digest.__wrapped__() != before


def test_kernels_load_on_both_sides_of_a_huge_mapping(tmp_path):
    code = """
import mmap, numpy as np
from gputrace_kernels.intervals import intersect
intersect(*np.zeros((6, 1), np.int64))
huge = mmap.mmap(-1, 5 << 30, prot=mmap.PROT_READ)
"""
    assert start(tmp_path, first=code).communicate()[0] == "2 True\n"


def test_a_kernel_that_would_return_a_float_is_refused():
    @kernel
    def half(number: int) -> float:
        return number / 2

    with pytest.raises(TypeError, match="not <class 'float'>"):
        half(1)
