import random

import pytest

import gputrace
from gputrace.reports.hardware import figures
from metrics import exports
from metrics.exports import (
    DURATION,
    LATENCY,
    STORE_REQUESTS,
    STORE_SECTORS,
    Launch,
    stall,
    thread_ops,
)

HIT_RATE = "lts__t_sector_hit_rate.pct"
SECTORS_PER_REQUEST = "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_st.ratio"
SHARED_LOADS = "smsp__inst_executed_op_shared_ld.sum"
SHARED_WAVEFRONTS = "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum"
SHARED_CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum"
BYTES_USED = "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.ratio"


def launched(*metrics):
    return exports.details([Launch("k(int)", each) for each in metrics])


def random_launches(seed):
    rng = random.Random(seed)
    launches = []
    for at in range(12):
        ns, requests, per_request = (
            rng.randint(1, 9) * 1000,
            rng.randint(1, 5000),
            rng.randint(1, 32),
        )
        metrics = {
            DURATION: ("ns", ns),
            STORE_REQUESTS: requests,
            STORE_SECTORS: ("sector", requests * per_request),
            SECTORS_PER_REQUEST: ("sector/request", float(per_request)),
            HIT_RATE: ("%", rng.randint(0, 400) / 4 if at % 5 else "n/a"),
            "launch__registers_per_thread": ("register/thread", rng.randint(16, 255)),
            LATENCY: ("cycle", 20.0),
            stall("wait"): ("inst", rng.randint(0, 40) / 4),
            **{thread_ops(op): ("inst", rng.randint(0, 10**12)) for op in ("fadd", "fmul", "ffma")},
        }
        launches.append(Launch(["a(int)", "void b<1, 2>(T1)"][at % 2], metrics))
    return launches


@pytest.mark.parametrize("seed", range(3))
def test_launches_over_two_files_combine_as_they_do_by_hand(report, seed):
    launches = random_launches(seed)
    files = exports.details(launches[:5]), exports.raw(launches[5:])
    rows = report("metrics", *files).rows
    assert len(rows) == 2 * len(launches[0].metrics)
    for row in rows:

        def column(metric, name=row["name"]):
            given = (each.metrics[metric] for each in launches if each.name == name)
            return [value[1] if isinstance(value, tuple) else value for value in given]

        pairs = zip(column(row["metric"]), column(DURATION), strict=True)
        values, times = zip(*(pair for pair in pairs if pair[0] != "n/a"), strict=True)
        if row["metric"].endswith(".sum"):
            expected = "sum", sum(values)
        elif row["metric"] == SECTORS_PER_REQUEST:
            expected = "recomputed", sum(column(STORE_SECTORS)) / sum(column(STORE_REQUESTS))
        elif row["metric"].startswith("launch__"):
            expected = "mean", sum(values) / len(values)
        else:
            weighted = sum(value * time for value, time in zip(values, times, strict=True))
            expected = "weighted by duration", weighted / sum(times)
        assert (row["combined_by"], row["value"]) == (
            expected[0],
            pytest.approx(expected[1], 1e-12),
        )
        assert (row["launches"], row["min"], row["max"]) == (len(values), min(values), max(values))


@pytest.mark.parametrize("name", ["metrics", "stalls", "instructions", "memory_access"])
def test_the_same_data_in_any_layout_gives_the_same_rows(report, name):
    launches = random_launches(7)
    first, *others = (report(name, layout(launches)).rows for layout in exports.LAYOUTS)
    assert first
    for rows in others:
        assert rows == first


@pytest.mark.parametrize("shared", ["b", "c"])
def test_files_with_other_kernels_and_metrics_keep_each_value_with_its_names(report, shared):
    first = [
        Launch("b", {STORE_SECTORS: 1, DURATION: ("ns", 10)}),
        Launch("a", {"launch__grid_size": 2, DURATION: ("ns", 10)}),
    ]
    second = [Launch(shared, {STORE_REQUESTS: 3, DURATION: ("ns", 40), STORE_SECTORS: 4})]
    rows = report("metrics", exports.details(first), exports.details(second)).rows
    of_a = [("a", DURATION, "ns", 10), ("a", "launch__grid_size", None, 2)]
    if shared == "b":
        longest = [("b", DURATION, "ns", 50), ("b", STORE_REQUESTS, None, 3)]
        expected = [*longest, ("b", STORE_SECTORS, None, 5), *of_a]
    else:
        longest = [("c", DURATION, "ns", 40), ("c", STORE_REQUESTS, None, 3)]
        of_b = [("b", DURATION, "ns", 10), ("b", STORE_SECTORS, None, 1)]
        expected = [*longest, ("c", STORE_SECTORS, None, 4), *of_a, *of_b]
    assert [(row["name"], row["metric"], row["unit"], row["value"]) for row in rows] == expected


def test_memory_does_not_grow_with_the_launches_times_the_metrics(tmp_path):
    wide = Launch("wide", {f"sm__event_{number}.sum": number for number in range(3000)})
    launches = [wide, *(Launch("short", {DURATION: ("ns", 10)}) for _ in range(8000))]
    (tmp_path / "export.csv").write_text(exports.details(launches))
    with gputrace.open(tmp_path / "export.csv", memory_limit="500MB") as trace:
        rows = trace.report("metrics").to_pylist()
    assert len(rows) == 3001
    assert (rows[0]["name"], rows[0]["launches"], rows[0]["value"]) == ("short", 8000, 80_000)


def test_by_launch_keeps_launches_apart(report):
    content = launched(
        {STORE_SECTORS: 4, STORE_REQUESTS: 1}, {STORE_SECTORS: 96, STORE_REQUESTS: 3}
    )
    rows = report("memory_access", content, by=["launch"]).rows
    assert [(row["launch"], row["sectors_per_request"]) for row in rows] == [(0, 4), (1, 32)]
    assert report("memory_access", content).rows[0]["sectors_per_request"] == 25


@pytest.mark.parametrize("name", ["kernel_metrics", "stalls", "instructions", "memory_access"])
def test_rows_and_notes_do_not_depend_on_how_many_are_made_at_once(report, monkeypatch, name):
    def answer():
        found = report(name, exports.raw(random_launches(3)), by=["launch"])
        return [row | {"source": None} for row in found.rows], found.notes

    rows, notes = answer()
    monkeypatch.setattr(figures, "ROWS_AT_ONCE", 4)
    assert answer() == (rows, notes)
    assert len(rows) >= 12


def test_rows_left_out_have_no_share_where_no_time_is_known(tmp_path):
    launches = [Launch(f"k{number}", {STORE_SECTORS: number}) for number in range(1, 6)]
    (tmp_path / "export.csv").write_text(exports.details(launches))
    with gputrace.open(tmp_path / "export.csv") as trace:
        text = str(trace.aggregate("kernel_metrics", top=2))
    assert "3 more rows not shown; see --top." in text


def test_a_quotient_takes_only_launches_with_both_parts(report):
    content = launched(
        {STORE_SECTORS: 8, STORE_REQUESTS: 2}, {STORE_SECTORS: 96, STORE_REQUESTS: "n/a"}
    )
    found = report("memory_access", content)
    assert found.rows[0]["sectors_per_request"] == 4
    assert "uneven_metrics" in found.notes


def test_a_summary_row_stands_for_its_invocations(report):
    header = [
        "Kernel Name",
        "Invocations",
        "Metric Name",
        "Metric Unit",
        "Minimum",
        "Maximum",
        "Average",
    ]
    (row,) = report("metrics", exports.as_csv([header, ["k", 4, "Duration", "us", 1, 5, 2.5]])).rows
    assert (row["launches"], row["value"], row["min"], row["max"]) == (4, 10000, 1000, 5000)


def test_both_stall_families_give_the_same_rows(report):
    per_issue = {LATENCY: 8.0, stall("selected"): 1.0, stall("wait"): 2.0, stall("barrier"): 4.0}
    per_warp = {LATENCY: 8.0} | {
        f"smsp__warp_issue_stalled_{reason}_per_warp_active.pct": ("%", share)
        for reason, share in (("selected", 12.5), ("wait", 25.0), ("barrier", 50.0))
    }
    for metrics in (per_issue, per_warp):
        rows = report("stalls", launched(metrics)).rows
        found = [(r["reason"], r["cycles_per_instruction"], r["pct_of_warp_cycles"]) for r in rows]
        assert found == [("barrier", 4, 50), ("wait", 2, 25)]


def test_a_few_stall_reasons_do_not_pass_for_the_whole(report):
    found = report("stalls", launched({stall("wait"): 2.0, stall("barrier"): 4.0}))
    assert [(r["reason"], r["pct_of_warp_cycles"]) for r in found.rows] == [
        ("barrier", None),
        ("wait", None),
    ]
    assert "-r missing_counters" in found.notes["missing_metrics"]
    rows = report("missing_counters", launched({stall("wait"): 2.0})).rows
    assert {row["report"]: row["command"] for row in rows}["stalls"] == f"ncu --metrics {LATENCY}"


def test_flops_need_all_three_counters_and_time_may_come_from_cycles(report):
    metrics = {
        thread_ops(op, "sm"): count for op, count in (("fadd", 1), ("fmul", 3), ("ffma", 48))
    }
    metrics |= {thread_ops("dfma"): 5, "sm__cycles_elapsed.avg": ("cycle", 500)}
    metrics |= {"sm__cycles_elapsed.avg.per_second": ("Ghz", 0.5)}
    metrics |= {f"dram__bytes_op_{way}.sum": ("byte", 25) for way in ("read", "write")}
    found = report("instructions", launched(metrics))
    wanted = ("flops_fp32", "flops_fp64", "duration_ns", "flops_per_second", "flops_per_dram_byte")
    assert [found.rows[0][key] for key in wanted] == [100, None, 1000, pytest.approx(1e8), 2]
    assert thread_ops("dadd") in report("missing_counters", launched(metrics)).rows[-1]["command"]


@pytest.mark.parametrize(
    ("metrics", "status"),
    [
        ({STORE_REQUESTS: 10, STORE_SECTORS: 40}, "fine"),
        ({STORE_REQUESTS: 10, STORE_SECTORS: 160}, "depends on width"),
        ({STORE_REQUESTS: 10, STORE_SECTORS: 160, BYTES_USED: 32}, "fine"),
        ({STORE_REQUESTS: 10, STORE_SECTORS: 160, BYTES_USED: 8}, "uncoalesced"),
        ({STORE_REQUESTS: 10, STORE_SECTORS: 320}, "uncoalesced"),
        ({STORE_REQUESTS: 0, STORE_SECTORS: 0}, "unused"),
        ({STORE_SECTORS: 8}, None),
        ({SHARED_LOADS: 10, SHARED_WAVEFRONTS: 10}, "fine"),
        ({SHARED_LOADS: 10, SHARED_WAVEFRONTS: 40}, "depends on width"),
        ({SHARED_LOADS: 10, SHARED_WAVEFRONTS: 40, SHARED_CONFLICTS: 0}, "fine"),
        ({SHARED_LOADS: 10, SHARED_WAVEFRONTS: 20, SHARED_CONFLICTS: 10}, "bank conflicts"),
        ({SHARED_LOADS: 10, SHARED_WAVEFRONTS: 320}, "bank conflicts"),
        ({SHARED_LOADS: 1, "smsp__inst_executed_op_ldsm.sum": 31, SHARED_WAVEFRONTS: 32}, "fine"),
    ],
)
def test_memory_verdicts(report, metrics, status):
    (row,) = report("memory_access", launched(metrics)).rows
    assert row["status"] == status


def test_requests_without_instructions_are_noted(report):
    for instructions, noted in ((0, True), (2, False)):
        metrics = {STORE_REQUESTS: 2, "smsp__inst_executed_op_global_st.sum": instructions}
        assert ("inconsistent_metrics" in report("memory_access", launched(metrics)).notes) == noted


THREADS = "smsp__thread_inst_executed_per_inst_executed.ratio"


@pytest.mark.parametrize(
    ("rule", "ill", "well"),
    [
        (
            "uncoalesced_access",
            {STORE_REQUESTS: 1, STORE_SECTORS: 32},
            {STORE_REQUESTS: 1, STORE_SECTORS: 4},
        ),
        (
            "bank_conflicts",
            {SHARED_LOADS: 1, SHARED_WAVEFRONTS: 32},
            {SHARED_LOADS: 1, SHARED_WAVEFRONTS: 1},
        ),
        (
            "dominant_stall",
            {LATENCY: 10, stall("wait"): 6},
            {LATENCY: 10, stall("not_selected"): 6},
        ),
        ("thin_warps", {THREADS: 9}, {THREADS: 31}),
    ],
)
def test_findings_with_and_without_the_problem(report, rule, ill, well):
    assert [row["rule"] for row in report("findings", launched(ill)).rows] == [rule]
    assert report("findings", launched(well)).rows == []


SOURCE_PAGE = """\
"File Path","/src/k.cu"
"Function Name","k"
"Line No","Source","Address","Source","# Samples","Instructions Executed",\
"stall_long_sb","stall_wait"
"3","asm("ld %0, [%1];" : "=r"(x));","-","-","10","2,000","0","10"
"","","0x10","  LDG.E R0, [R2.64]","4","1,000","0","4"
"","","...","...","-","-","-","-"
"","","0x20","  MOV R1, R0","6","1,000","0","6"
"4","y = x + 1;","-","-","30","1,000","25","5"
"","","0x30","  FADD R1, R1, 1","30","1,000","25","5"
"""


def test_instructions_are_summed_to_their_lines_once(report):
    wanted = (
        "line",
        "instructions",
        "samples",
        "pct_of_samples",
        "instructions_executed",
        "top_stall",
    )
    rows = report("source", SOURCE_PAGE * 2).rows
    assert [[row[key] for key in wanted] for row in rows] == [
        [4, 1, 60, 75, 2000, "long_scoreboard"],
        [3, 2, 20, 25, 4000, "wait"],
    ]
    assert (rows[1]["file"], rows[1]["code"]) == ("/src/k.cu", 'asm("ld %0, [%1];" : "=r"(x));')
    top = report("stalls", SOURCE_PAGE).rows[0]
    assert (top["reason"], top["pct_of_warp_cycles"], top["basis"]) == (
        "long_scoreboard",
        62.5,
        "samples",
    )


def test_instructions_without_lines_stand_alone(report):
    rows = [
        ["Kernel Name", "k", ""],
        ["Address", "Source", "# Samples"],
        ["0x10", "EXIT", 1],
        ["0x20", "NOP", 3],
    ]
    found = report("source", exports.as_csv(rows))
    assert [(row["code"], row["pct_of_samples"]) for row in found.rows] == [
        ("NOP", 75),
        ("EXIT", 25),
    ]
    assert "-lineinfo" in found.notes["no_source_lines"]


def test_a_timeline_is_joined_by_name_and_keeps_its_own_times(report):
    events = ",".join(
        f'{{"ph":"X","cat":"kernel","name":"{name}","pid":0,"tid":7,"ts":{start},"dur":{length}}}'
        for name, start, length in (("void t<32>(float const*)", 10, 5), ("other()", 20, 3))
    )
    metrics = {
        DURATION: ("ms", 9),
        STORE_REQUESTS: 1,
        STORE_SECTORS: 32,
        LATENCY: 8,
        stall("drain"): 4,
    }
    export = exports.raw(
        [Launch("void t<(int)32>(const float *)", metrics), Launch("lone()", metrics)]
    )
    found = report("kernel_metrics", f'{{"traceEvents":[{events}]}}', export)
    wanted = ("total_ns", "match", "top_stall", "memory_status")
    assert [[row[key] for key in wanted] for row in found.rows] == [
        [5000, "signature", "drain", "uncoalesced"],
        [3000, "none", None, None],
    ]
    assert "other()" in found.notes["unmatched_kernels"]
    assert "lone()" in found.notes["unmatched_metrics"]


def test_paired_instructions_count_double(report):
    counts = {"fadd": 0, "fmul": 0, "ffma": 1000, "fadd2": 10, "fmul2": 100, "ffma2": 1_000_000}
    found = report("instructions", launched({thread_ops(op): n for op, n in counts.items()}))
    assert found.rows[0]["flops_fp32"] == 2000 + 20 + 200 + 4_000_000


NVPROF_TABLES = """\
=={0}== Event result:
"Device","Kernel","Invocations","Event Name","Min","Max","Avg","Total"
"Tesla (0)","k(int)",4,"warps_launched",10,10,10,40

=={0}== Metric result:
"Device","Kernel","Invocations","Metric Name","Metric Description","Min","Max","Avg"
"Tesla (0)","k(int)",4,"flop_count_sp","FP32 operations",64,64,64
"""


@pytest.mark.parametrize("processes", [[7], [7, 8], [7, 7]], ids=str)
def test_nvprof_events_and_metrics_describe_the_same_launches(report, processes):
    content = "".join(map(NVPROF_TABLES.format, processes))
    runs = len(processes)
    values = {row["metric"]: row["launches"] for row in report("metrics", content).rows}
    assert values == {"warps_launched": 4 * runs, "flop_count_sp": 4 * runs}
    (kernel,) = report("instructions", content).rows
    assert (kernel["launches"], kernel["flops_fp32"]) == (4 * runs, 256 * runs)
