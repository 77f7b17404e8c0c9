"""The definitions, one small picture each."""

import pytest

import gputrace
from support.traces import draw, open_events, rows

CAUSES = ("idle_host_ns", "idle_launch_ns", "idle_queued_ns", "idle_unknown_ns")


def test_a_gap_starts_at_the_furthest_end_so_far():
    trace = draw("""
        stream 1  aaaaaaaa....cc
        stream 2  .bb...........
    """)
    assert rows(trace, "gaps", "before", "after", "total_ns") == [("a", "c", 4)]
    assert rows(trace, "gaps", "stream", "total_ns", by="stream") == [(1, 4)]


def test_a_gap_is_cut_at_the_next_launch():
    trace = draw("""
        calls 1   aSSSMM..bbb.......
        stream 1  .a..........bb..cc
    """)
    assert rows(trace, "devices", *CAUSES, "idle_sync_ns", "idle_alloc_ns") == [(6, 3, 1, 2, 2, 2)]
    assert rows(trace, "waits", "name", "count", "total_ns") == [("cudaStreamSynchronize", 1, 10)]


def test_only_communication_with_no_compute_beside_it_is_exposed():
    trace = draw("""
        stream 1  aaaa....bb
        stream 2  ..nnnn....
        stream 3  .....mmm..
    """)
    columns = ("compute_ns", "exposed_comm_ns", "exposed_memory_ns")
    assert rows(trace, "devices", *columns) == [(6, 2, 2)]
    assert rows(trace, "devices", *columns, communication="^B$") == [(4, 4, 2)]


def test_a_region_is_widened_to_cover_its_work():
    trace = draw("""
        region outer  ######..........
        region inner  ..###...........
        calls 1       a.b..m..........
        stream 1      .aaaaa..bbb.mm..
    """)
    columns = ("name", "region_ns", "kernel_ns", "data_ns", "other_work_ns", "idle_ns")
    assert rows(trace, "regions", *columns) == [("outer", 14, 8, 2, 0, 4), ("inner", 9, 3, 0, 4, 2)]
    assert rows(trace, "regions", "path", "level", "self_ns", "self_kernel_ns", by="path") == [
        ("outer", 0, 5, 5),
        ("outer > inner", 1, 9, 3),
    ]


def test_each_kernel_goes_to_its_innermost_region_or_to_none():
    trace = draw("""
        region outer  ####.......
        region inner  ..##.......
        calls 1       a.b..c.....
        stream 1      .aaaabbb.cc
    """)
    assert rows(trace, "kernels", "region", "name", by="region") == [
        ("outer", "a"),
        ("inner", "b"),
        ("(no region)", "c"),
    ]
    assert rows(trace, "kernels", "path", by="path")[1] == ("outer > inner",)


def test_the_longest_gap_names_what_the_launching_thread_was_in():
    trace = draw("""
        region step     ################
        region load     ..#########.....
        region other@2  ...#########....
        calls 1         a..MMMMMMMM..b..
        stream 1        .a............bb
    """)
    columns = ("at_ns", "duration_ns", "region", "operator", "call")
    assert rows(trace, "longest_gaps", *columns) == [(2, 12, "load", None, "cudaMalloc")]


def test_queue_time_counts_only_where_it_is_positive():
    trace = draw("""
        calls 1   aa...bbbb.
        stream 1  ....a..bb.
    """)
    columns = ("name", "call_total_ns", "queue_count", "queue_total_ns", "kernel_total_ns")
    assert rows(trace, "launches", *columns) == [("b", 4, 0, None, 2), ("a", 2, 1, 2, 1)]


def test_the_product_down_the_tree_is_the_share_of_all_gpu_work():
    trace = draw("""
        calls 1   SSSSSSSSSS
        stream 1  aaabmmmm..
        stream 2  ......cc..
    """)
    assert rows(trace, "tree", "name", "pct_of_parent", "pct_of_device", match="^a$") == [
        ("device 0", 100, 100),
        ("stream 1", 80, 80),
        ("kernels", 50, 40),
        ("a", 75, 30),
    ]
    (share,) = trace.report("shares", match="^a$").to_pylist()
    wholes = ("kernel_time", "gpu_time", "listed_time", "span")
    assert [share[f"pct_of_{whole}"] for whole in wholes] == [50, 30, 15, 37.5]
    assert "stream 1 80.0% x kernels 50.0% x this kernel 75.0%" in share["explanation"]


def test_steps_mark_warm_up_and_slow_ones():
    trace = draw("region iteration  1111112233444444556677")
    assert rows(trace, "steps", "index", "median_ns", "worst", "outlier")[:4] == [
        (0, 2, True, "warm-up"),
        (1, 2, False, None),
        (2, 2, False, None),
        (3, 2, False, "slow"),
    ]


def test_within_takes_one_instance_or_all():
    trace = draw("""
        region step  11...22...
        calls 1      a....b....
        stream 1     .aa...bbb.
    """)
    assert rows(trace, "kernels", "name", within="step/1") == [("b",)]
    assert rows(trace, "devices", "span_ns", "busy_ns", within="step") == [(6, 5)]
    for missing in ("step/2", "nothing"):
        with pytest.raises(gputrace.UsageError, match="no region is named"):
            trace.report("kernels", within=missing)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"ProfilerStep", "add", "Step 1", "Step 2"}),
        ({"merge_numbered": True}, {"ProfilerStep", "add", "Step"}),
        ({"raw_names": True}, {"ProfilerStep#3", "add, seq = 1, op_id = 7", "Step 1", "Step 2"}),
    ],
)
def test_counters_and_numbers_in_names(options, expected):
    names = ("ProfilerStep#3", "add, seq = 1, op_id = 7", "Step 1", "Step 2")
    trace = open_events({"regions": [{"start_ns": 1, "end_ns": 2, "name": name} for name in names]})
    assert {name for (name,) in rows(trace, "regions", "name", **options)} == expected


def test_one_device_leaves_out_processes_that_do_not_use_it():
    ops = [{"start_ns": 1, "end_ns": 5, "name": "k", "process": p, "device": p} for p in (0, 1)]
    calls = [{"start_ns": 1, "end_ns": 2, "name": f"call{p}", "process": p} for p in (0, 1)]
    trace = open_events({"ops": ops, "calls": calls})
    assert rows(trace, "kernels", "count", "pct_of_span", device=1) == [(1, 100)]
    assert rows(trace, "api", "name", device=1) == [("call1",)]


def test_ranks_put_the_straggler_first():
    ops = [
        {"start_ns": 0, "end_ns": 15 if p == 2 else 10, "name": "k", "process": p} for p in range(4)
    ]
    table = rows(
        open_events({"ops": ops}), "ranks", "process", "compute_pct_of_median", "straggler"
    )
    assert table[:2] == [(2, 150, True), (0, 100, False)]


@pytest.mark.parametrize(
    ("calls", "stream", "rule"),
    [
        ("a.MMMMMMb.", ".a.......b", "allocation_stalls"),
        ("abbbbbbbb.", ".a.......b", "slow_launches"),
        ("ab........", ".a.......b", "queued_work"),
        ("a.........", ".a.......b", "unexplained_idle"),
        ("am........", ".ammmmmmmm", "exposed_copies"),
    ],
)
def test_findings_name_each_kind_of_lost_time(calls, stream, rule):
    assert (rule,) in rows(draw(f"calls 1 {calls} \n stream 1 {stream}"), "findings", "rule")
    assert rows(draw("calls 1 ab........ \n stream 1 .aaaabbbbb"), "findings", "rule") == []
