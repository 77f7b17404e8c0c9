"""What limits a kernel."""

import json
import random

import pytest

import gputrace
from gputrace.execution.merge import Merging
from gputrace.model.formats import Format
from gputrace.render import render
from metrics import exports
from metrics.exports import DURATION, LATENCY, Launch, stall, thread_ops
from support.cli import run

ELAPSED = "avg.pct_of_peak_sustained_elapsed"
NAMES = {
    "sm": f"sm__throughput.{ELAPSED}",
    "memory": f"gpu__compute_memory_throughput.{ELAPSED}",
    "dram": f"gpu__dram_throughput.{ELAPSED}",
    "l1": f"l1tex__throughput.{ELAPSED}",
    "tensor": f"sm__pipe_tensor_cycles_active.{ELAPSED}",
    "occupancy": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "waves": "launch__waves_per_multiprocessor",
    "grid": "launch__grid_size",
    "sms": "launch__sm_count",
    **{n: f"launch__occupancy_limit_{n}" for n in ("warps", "registers", "shared_mem", "blocks")},
}
STALLED = {LATENCY: 10, stall("long_scoreboard"): 8}


def launch(name="k(int)", us=100, more=None, **figures):
    metrics = {NAMES[key]: value for key, value in figures.items()}
    return Launch(name, {DURATION: ("us", us)} | metrics | (more or {}))


CASES = {
    "dram": ({"sm": 28, "memory": 86, "dram": 86}, "memory bound", "DRAM"),
    "cache": ({"sm": 57, "memory": 75, "dram": 7, "l1": 75}, "memory bound", "L1 cache"),
    "tie": ({"sm": 97, "memory": 97, "dram": 3}, "memory bound", None),
    "tensor": ({"sm": 90, "memory": 50, "tensor": 90}, "compute bound", "tensor pipeline"),
    "waiting": ({"sm": 20, "memory": 30, "waves": 6}, "latency bound", None),
    "one_full_wave": ({"sm": 20, "memory": 30, "waves": 0.97}, "latency bound", None),
    "few_waves": ({"sm": 20, "memory": 30, "waves": 0.3}, "too small", None),
    "small_but_busy": ({"sm": 9, "memory": 90, "waves": 0.3}, "memory bound", None),
    "brief": ({"us": 4, "sm": 20, "memory": 30, "waves": 2}, "too small", None),
    "one_block": ({"grid": 1, "sms": 108}, "too small", None),
    "saturated_alone": ({"dram": 90}, "memory bound", "DRAM"),
    "other_side_unknown": ({"sm": 65}, None, None),
    "caches_unknown": ({"sm": 6, "dram": 20}, None, None),
    "may_saturate": ({"waves": 0.3}, None, None),
}


def test_a_verdict_is_given_only_on_evidence(report):
    launches = [launch(name, **figures) for name, (figures, *_) in CASES.items()]
    rows = report("kernel_metrics", exports.details(launches)).rows
    found = {row["name"]: (row["verdict"], row["busiest_unit"]) for row in rows}
    assert found == {name: (verdict, unit) for name, (_, verdict, unit) in CASES.items()}
    assert all(bool(row["verdict"]) == bool(row["what_to_try"]) for row in rows)


def test_launches_in_any_layout_combine_as_they_do_by_hand(report):
    rng = random.Random(1)
    drawn = [(rng.randint(20, 900), rng.randint(0, 50), rng.randint(70, 99)) for _ in range(9)]
    launches = [launch(us=us, sm=sm, memory=memory) for us, sm, memory in drawn]
    files = [layout(launches[at::3]) for at, layout in enumerate(exports.LAYOUTS[::2])]
    (row,) = report("kernel_metrics", *files).rows
    times = sorted(1000 * us for us, _, _ in drawn)
    assert (row["launches"], row["duration_ns"], row["verdict"]) == (9, sum(times), "memory bound")
    assert row["sm_pct"] == pytest.approx(sum(1000 * us * sm for us, sm, _ in drawn) / sum(times))
    (row,) = report("kernels", exports.raw(launches)).rows
    wanted = ("count", "total_ns", "min_ns", "median_ns", "pct_of_kernel_time", "pct_of_gpu_time")
    assert [row[key] for key in wanted] == [9, sum(times), times[0], times[4], 100, None]


def test_two_busy_launches_do_not_average_to_an_idle_one(report):
    export = exports.raw([launch(sm=90, memory=10), launch(sm=10, memory=90)])
    assert [row["rule"] for row in report("findings", export).rows] == ["mixed_launches"]
    rows = report("kernel_metrics", export, by=["launch"]).rows
    assert [row["verdict"] for row in rows] == ["compute bound", "memory bound"]


def test_saturation_outranks_stalls_and_latency_names_its_causes(report):
    limits = {"occupancy": 24, "warps": 8, "registers": 2, "shared_mem": 2, "blocks": 32}
    launches = [
        launch("full", 200, STALLED, sm=20, memory=90, dram=90, **limits),
        launch("waits", 100, STALLED, sm=20, memory=30, dram=30, **limits),
    ]
    full, waits = report("findings", exports.raw(launches)).rows
    assert (full["rule"], waits["rule"]) == ("memory_bound", "latency_bound")
    assert "DRAM runs at 90%" in full["text"]
    assert "long_scoreboard" not in full["text"]
    assert "80% of warp cycles go to long_scoreboard" in waits["text"]
    assert "limited by registers and shared memory" in waits["text"]


def test_the_roofline_is_the_lower_of_two_roofs(report):
    def counters(fmas):
        return {thread_ops("fadd"): 0, thread_ops("fmul"): 0, thread_ops("ffma"): fmas} | {
            thread_ops("ffma", "sm") + ".peak_sustained": 100,
            "sm__cycles_elapsed.avg": 1000,
        }

    launches = [
        launch("a", more=counters(50_000), dram=10),
        launch("b", more=counters(1000), dram=70),
        launch("c", more=counters(0), dram=70),
        launch("d", more=counters(1000), dram=10, tensor=80),
    ]
    rows = report("kernel_metrics", exports.details(launches)).rows
    assert [row["roofline_pct"] for row in rows] == [50, 70, None, None]


def test_nvprof_levels_are_judged_and_called_coarse(report):
    values = {"dram_utilization": "High (9)", "single_precision_fu_utilization": "Low (2)"}
    rows = [["Device", "Kernel", "Invocations", "Metric Name", "Min", "Max", "Avg"]]
    rows += [["Tesla (0)", "k(int)", 4, name, *[value] * 3] for name, value in values.items()]
    found = report("kernel_metrics", exports.as_csv(rows))
    wanted = ("launches", "duration_ns", "dram_pct", "verdict")
    assert [found.rows[0][key] for key in wanted] == [4, None, 90, "memory bound"]
    assert "coarse_throughputs" in found.notes


def test_beside_a_timeline_its_times_count_and_no_grouping_splits_them(report):
    event = {"ph": "X", "cat": "kernel", "name": "k(int)", "pid": 0, "tid": 7, "ts": 1, "dur": 5}
    files = json.dumps({"traceEvents": [event]}), exports.raw([launch(sm=90, memory=10)] * 2)
    assert [(r["count"], r["total_ns"]) for r in report("kernels", *files).rows] == [(1, 5000)]
    (row,) = report("kernel_metrics", *files, by=["launch"]).rows
    assert (row["total_ns"], row["launches"], row["verdict"]) == (5000, 2, "compute bound")


def test_a_terminal_gets_the_gist_and_one_note_while_every_report_is_kept(tmp_path):
    path = tmp_path / "k.csv"
    path.write_text(exports.raw([launch(more=STALLED, sm=20, memory=90, dram=90)]))
    with gputrace.open(path) as trace:
        results = trace.aggregate()
        matched = trace.aggregate(match="dram")
    assert {"kernel_metrics", "metrics", "stalls"} <= results.reports.keys()
    assert [note.code for note in results.notes] == ["missing_metrics"]
    assert "100 us" in str(results)
    assert "More with -r: kernels, metrics, stalls." in str(results)
    assert NAMES["dram"][:20] not in str(results)
    assert NAMES["dram"][:20] in str(matched)


@pytest.mark.parametrize(("figures", "is_named"), [({"sm": 20, "dram": 90}, True), ({}, False)])
def test_a_report_that_is_only_named_is_not_split_by_launch(
    figures, is_named, tmp_path, monkeypatch
):
    path = tmp_path / "k.csv"
    path.write_text(exports.raw([launch(more=STALLED, **figures)] * 3))
    merged = []
    merge = Merging._merge
    monkeypatch.setattr(Merging, "_merge", lambda *a: merged.append(a[1]) or merge(*a))
    shown = run("aggregate", path, "--by", "launch").stdout
    assert (("metrics", ("launch",)) not in merged) == is_named
    with gputrace.open(path) as trace:
        in_full = str(trace.aggregate(by=["launch"]))
    assert shown == in_full


@pytest.mark.parametrize(("figures", "is_named"), [({"sm": 20, "dram": 90}, True), ({}, False)])
def test_metrics_are_not_combined_only_to_be_named(figures, is_named, tmp_path, monkeypatch):
    path = tmp_path / "k.csv"
    path.write_text(exports.raw([launch(more=STALLED, **figures)] * 3))
    merged = []
    merge = Merging._merge
    monkeypatch.setattr(Merging, "_merge", lambda *a: merged.append(a[1].report) or merge(*a))
    shown = run("aggregate", path).stdout
    assert ("metrics" not in merged) == is_named
    assert len(merged) == len(set(merged))
    with gputrace.open(path) as trace:
        assert shown == str(trace.aggregate())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("details-rules-numba.csv", ("memory bound", "DRAM", "warps", "long_scoreboard")),
        ("gui-export-transposed.csv", ("memory bound", "DRAM", "registers", "long_scoreboard")),
        ("text-kernel-header-gemm.txt", ("memory bound", "L1 cache", "registers", "mio_throttle")),
        ("raw-wide-pascal-vectoradd.csv", ("too small", None, "grid", "imc_miss")),
        ("requests-sectors-transpose-tiled.csv", (None, None, None, None)),
    ],
)
def test_real_exports(corpus, name, expected):
    with gputrace.open(corpus / "ncu" / name) as trace:
        (row,) = trace.report("kernel_metrics").to_pylist()
    assert (row["verdict"], row["busiest_unit"], row["limiter"], row["top_stall"]) == expected


def test_columns_that_do_not_fit_go_below_their_row(tmp_path):
    path = tmp_path / "k.csv"
    path.write_text(exports.raw([launch(more=STALLED, sm=20, memory=90, dram=90, waves=3)]))
    with gputrace.open(path) as trace:
        text = render(trace.aggregate("kernel_metrics"), Format.TABLE, width=60)
    assert "top stall: long_scoreboard" in text
    assert max(map(len, text.splitlines())) <= 60
