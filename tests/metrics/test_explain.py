import json
import re

import pytest

from gputrace.metrics import catalogue
from gputrace.metrics.explain import explain_metric


@pytest.mark.parametrize(
    ("base", "metric_type", "valid", "invalid"),
    [
        ("sm__inst_executed", "counter", ["sum", "avg.per_cycle_active"], ["ratio"]),
        ("smsp__average_warp_latency", "ratio", ["ratio", "pct", "max_rate"], ["sum", "avg"]),
        ("sm__throughput", "throughput", ["avg.pct_of_peak_sustained_elapsed"], ["avg", "pct"]),
    ],
)
def test_a_bare_name_gets_the_completions_of_its_type(base, metric_type, valid, invalid):
    found = explain_metric(base)
    assert (found["type"], found["evaluable"]) == (metric_type, False)
    assert {f"{base}.{suffix}" for suffix in valid} <= set(found["completions"])
    assert all(explain_metric(name)["evaluable"] for name in found["completions"])
    assert not any(explain_metric(f"{base}.{suffix}")["evaluable"] for suffix in invalid)


def test_a_wrong_suffix_is_rejected_with_the_reason():
    found = explain_metric("smsp__average_warp_latency.sum")
    assert ".sum is not valid" in found["reason"]
    assert [name.split(".")[1] for name in found["completions"]] == ["ratio", "pct", "max_rate"]


def test_half_a_suffix_is_completed():
    assert explain_metric("sm__throughput.max")["completions"] == [
        "sm__throughput.max.pct_of_peak_sustained_active",
        "sm__throughput.max.pct_of_peak_sustained_elapsed",
    ]


def test_launch_and_device_metrics_take_no_suffix():
    assert explain_metric("device__attribute_max_gpu_frequency_khz")["evaluable"] is True
    assert explain_metric("launch__grid_size.sum")["completions"] == ["launch__grid_size"]


def test_a_section_prefix_is_not_part_of_the_base():
    found = explain_metric("SM_A.Triage.sm__inst_executed.sum")
    assert (found["base"], found["evaluable"]) == ("sm__inst_executed", True)


@pytest.mark.parametrize(
    ("typo", "meant"),
    [
        ("sm__inst_exectued.sum", "sm__inst_executed.sum"),
        ("sm_inst_executed", "sm__inst_executed"),
        ("dram__bytes.sum.per_sec", "dram__bytes.sum.per_second"),
        ("lts__t_sectors_hit_rate.pct", "lts__t_sector_hit_rate.pct"),
        ("launch__grid_siz", "launch__grid_size"),
        ("wavefrnt", "wavefront"),
    ],
)
def test_a_typo_gets_suggestions(typo, meant):
    found = explain_metric(typo)
    assert found["suggestions"][0] == meant
    assert not found["evaluable"]


def test_a_name_outside_the_catalogue_is_decoded_and_marked():
    found = explain_metric("lts__t_sectors_srcunit_tex_op_read_lookup_miss.sum")
    assert (found["in_catalogue"], found["type"], found["evaluable"]) == (False, "counter", True)
    assert "not found in the cache" in found["description"]
    assert explain_metric("zz__qq_ww")["type"] is None


@pytest.mark.parametrize(
    ("name", "kind", "phrase"),
    [
        ("pred_on", "term", "guard"),
        ("Transactions", "term", "8 global transactions"),
        ("stall_long_sb", "stall reason", "global"),
        ("gld_transactions", "nvprof metric", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"),
        ("flop_count_sp", "nvprof metric", "2 * smsp__sass_thread_inst_executed_op_ffma"),
        ("pcie__read_bytes.sum", "metric", "cudaMemcpy"),
        ("Duration", "metric", "gpu__time_duration.sum"),
        ("Memory Throughput", "display name", "dram__bytes.sum.per_second"),
        ("", "unknown", "Not a known"),
    ],
)
def test_other_kinds_of_name(name, kind, phrase):
    found = explain_metric(name)
    assert found["kind"] == kind
    assert phrase in json.dumps(found)


def test_every_metric_that_the_catalogue_points_to_is_evaluable():
    equivalents = " ".join(entry["equivalent"] for entry in catalogue.nvprof_metrics().values())
    names = {*re.findall(r"\w+__[\w.]+", equivalents), *catalogue.display_names().values()}
    assert len(catalogue.base_metrics()) >= 60
    assert [name for name in sorted(names) if not explain_metric(name)["evaluable"]] == []
