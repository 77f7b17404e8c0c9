import pytest

import gputrace
from diff.captures import event, kernels, trace_of, training


@pytest.fixture(scope="module")
def pair():
    """Over 4 steps, gemm goes from 320 to 360 ns and each step from 100 to 110 ns."""
    return training([4]), training([4], kernel_ns=90)


def test_gates_trip_only_beyond_their_limit(pair):
    expected = {
        **{"5%": True, "9%": False, "39ns": True, "40ns": False},
        **{"compute_ns=10%": True, "idle=0%": False},
        **{"kernel:gemm=12.4%": True, "kernel:^ge=12.5%": False, "kernel:init=0%": False},
        **{"region:step=9.9%": True, "region:step=10%": False},
    }
    comparison = gputrace.diff(*pair, fail_on=expected, match="nothing", top=1)
    rows = comparison.reports["gates"].to_pylist()
    assert {row["gate"]: row["failed"] for row in rows} == expected
    assert comparison.failed and not len(comparison.reports["kernels"])
    assert not gputrace.diff(*reversed(pair), fail_on="0%").failed


def test_a_whole_name_needs_no_escaping_and_a_new_kernel_is_worse():
    after = kernels({"a": [10], "f<x=1>(float *)": [1]})
    assert gputrace.diff(kernels({"a": [10]}), after, fail_on="kernel:f<x=1>(float *)=900%").failed


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ("5", "percentage or a time"),
        ("-5%", "below 0"),
        ("idel_ns=5%", "the columns are"),
        ("kernal:gemm=5%", "name a kernel"),
        ("kernel:=5%", "name a kernel"),
        ("kernel:conv=5%", "no kernel of either"),
        ("kernel:(=5%", "no pattern"),
        ("region:gemm=5%", "no region of either"),
        ("metric:dram__bytes.sum=5%", "no kernel has this metric"),
    ],
)
def test_a_gate_that_names_nothing_is_an_error(pair, gate, message):
    with pytest.raises(gputrace.UsageError, match=message):
        gputrace.diff(*pair, fail_on=gate)


@pytest.mark.parametrize("gate", ["5%", "idle_ns=5%", "kernel:gemm=5%"])
def test_a_capture_with_no_gpu_work_never_passes(pair, gate):
    with pytest.raises(gputrace.UsageError, match="capture"):
        gputrace.diff(pair[0], trace_of(regions=[event("main", 1, 9)]), fail_on=gate)
