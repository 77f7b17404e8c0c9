"""The completion clock, and the options that name regions."""

import pytest

import gputrace
from support.traces import draw, open_events, rows

AHEAD = """
    region step       111222333...............
    region optimizer  ..1..2..3...............
    calls 1           a.bc.de.f...............
    stream 1          .aaaaaabcccccccdeeeeeeef
"""


def test_a_step_costs_what_the_gpu_took_for_it():
    trace = draw(AHEAD)
    assert rows(trace, "steps", "region_ns", "elapsed_at_ns", "elapsed_ns", "outlier") == [
        (8, 0, 8, None),
        (13, 8, 8, None),
        (18, 16, 8, None),
    ]
    columns = ("name", "elapsed_ns", "elapsed_gap_ns", "elapsed_idle_ns")
    assert rows(trace, "regions", *columns) == [("step", 24, 1, 1), ("optimizer", 3, 0, 0)]
    assert rows(trace, "regions", "self_elapsed_ns", by="path") == [(21,), (3,)]
    assert "guessed" in str(trace.aggregate("steps"))


def test_a_call_that_only_waits_costs_nothing():
    trace = draw("""
        region wait  ..#######.
        calls 1      a.SSSSSSS.
        stream 1     .aaaaaaaa.
    """)
    assert rows(trace, "regions", "host_ns", "elapsed_ns") == [(7, 0)]


def test_owned_by_keeps_a_region_s_own_work_where_within_takes_a_window():
    trace = draw(AHEAD)
    assert rows(trace, "kernels", "name", owned_by="optimizer") == [("b",), ("d",), ("f",)]
    assert rows(trace, "kernels", "name", owned_by="step/1") == [("c",), ("d",)]
    assert rows(trace, "api", "count", owned_by="optim.*/-1") == [(1,)]
    assert rows(trace, "devices", "span_ns", "busy_ns", owned_by="step/1") == [(8, 8)]
    for options, is_noted in (({"within": "optimizer"}, True), ({"within": "step"}, False)):
        codes = [note.code for note in trace.aggregate("kernels", **options).notes]
        assert ("not_own_work" in codes) == is_noted
    with pytest.raises(gputrace.UsageError, match="--owned-by: no region"):
        trace.report("kernels", owned_by="loss")


def test_idle_time_before_a_region_s_first_op_is_noted_where_devices_leave_it_out():
    trace = draw("""
        region step  1111111111
        calls 1      .....a....
        stream 1     ......aaaa
    """)
    (note,) = trace.aggregate("devices", owned_by="step").notes
    assert (note.code, note.message[-20:]) == ("outside_span", "It is 6 ns of 10 ns.")
    assert draw(AHEAD).aggregate("devices", owned_by="step/1").notes == []


def test_a_step_may_be_a_pattern_or_a_call():
    trace = draw(AHEAD)
    assert rows(trace, "steps", "name", "guessed", step="^opt") == [("optimizer", False)] * 3
    assert len(trace.report("steps", step="cudaLaunchKernel")) == 6
    with pytest.raises(gputrace.UsageError, match="no region or call"):
        trace.report("steps", step="loss(")


def test_a_region_that_owns_little_is_not_guessed_to_be_the_step():
    trace = draw(AHEAD.replace("region step       111222333", "region once       111111111"))
    results = trace.aggregate("steps")
    assert not len(results.reports["steps"])
    assert [note.code for note in results.notes] == ["no_steps"]


def test_work_launched_by_another_thread_is_noted():
    trace = draw("""
        region backward  ######....
        calls 2          .a........
        stream 1         ..aaaaaa..
    """)
    (note,) = trace.aggregate("regions").notes
    assert note.code == "other_threads" and "--attribute process" in note.message
    assert trace.aggregate("regions", attribute="process").notes == []


def timed(start, end, name, **more):
    return {"start_ns": start, "end_ns": end, "name": name, **more}


def test_calls_that_reuse_an_id_each_launch_their_own_op():
    starts = (10, 30, 50)
    events = {
        "ops": [timed(t + 5, t + 9, "k", correlation=1) for t in starts],
        "calls": [timed(t, t + 2, "launch", correlation=1, thread=1) for t in starts],
        "regions": [timed(t, t + 3, f"r{t}", thread=1) for t in starts],
    }
    assert rows(open_events(events), "regions", "ops") == [(1,)] * 3


def test_a_graph_s_ops_share_its_call():
    events = {
        "ops": [timed(20 + n, 21 + n, "k", correlation=1) for n in range(4)],
        "calls": [timed(1, 11, "cudaGraphLaunch", correlation=1)],
    }
    columns = ("call_total_ns", "call_min_ns", "call_max_ns")
    assert rows(open_events(events), "launches", *columns) == [(10, 2, 3)]


def test_the_ids_of_an_operator_s_inputs_are_counters():
    names = [f"mm, op_id = {n}, sizes = [[2, 3]], input_op_ids = [({n},0)]" for n in range(5)]
    trace = open_events({"regions": [timed(1, 2, name) for name in names]})
    assert rows(trace, "regions", "name", "count") == [("mm, sizes = [[2, 3]]", 5)]


@pytest.mark.parametrize(
    ("name", "is_communication"),
    [
        ("deep_ep::intranode::dispatch<8>(int*)", True),
        ("oneccl_allreduce_pcie", True),
        ("void multimem_all_reduce_kernel<bf16, 16>(bf16*)", True),
        ("AllToAllKernel", True),
        ("reduce_scatter_ring", True),
        ("ncclDevKernel_Generic", True),
        ("RcclKernel", True),
        ("hccl_send", True),
        ("mscclpp_put", True),
        ("mscclKernel_Sum_half_Simple_false(ncclDevComm*)", True),
        ("kuserbuffers_pushrecv(int, int)", True),
        ("void moe_comm::moeA2ADispatchKernel<1>(int)", True),
        ("triton_red_fused_add_all_reduce_mean_pow_rsqrt_2", False),
        ("ccl::copy", True),
        ("vllm::cross_device_reduce_1stage", True),
        ("NVSHMEMI_barrier", True),
        ("dpsk::ep::combine", True),
        ("ALL_GATHER", True),
        ("void gemm<nccl::Tile>(ncclComm*)", False),
        ("small_reduce_kernel", False),
    ],
)
def test_communication_is_told_by_name_and_namespace(name, is_communication):
    trace = open_events({"ops": [timed(1, 3, name)]})
    assert rows(trace, "devices", "comm_ns") == [(2 * is_communication,)]
