"""Reports on the corpus, against sums made with the standard library."""

import csv
import gzip
import json
import re
import shutil
from collections import Counter
from decimal import Decimal

import pytest

import gputrace


def report(paths, name):
    with gputrace.open(paths) as trace:
        return trace.report(name).to_pylist()


def totals(paths, *names, column="total_ns"):
    return {row["name"]: row[column] for name in names for row in report(paths, name)}


def table(path):
    lines = path.read_text().splitlines()
    return list(csv.DictReader(line for line in lines if not line.startswith("==")))


def summed(pairs):
    sums = Counter()
    for name, duration in pairs:
        sums[name] += duration
    return dict(sums)


def test_the_csvs_of_a_run_agree_with_its_database(corpus):
    files = sorted(corpus.glob("nsys-csv/2021.5-saxpy-rank0_*"))
    expected = json.loads((corpus / "expected/nsys-sqlite/2021.5-mpi-saxpy-rank0.json").read_text())
    for name, columns in {
        "devices": "ops span_ns busy_ns idle_host_ns idle_launch_ns idle_queued_ns",
        "kernels": "name count total_ns",
        "regions": "name count ops region_ns kernel_ns data_ns",
    }.items():
        ours, theirs = (
            sorted([row[column] for column in columns.split()] for row in rows)
            for rows in (report(files, name), expected.get("reports", expected)[name])
        )
        assert ours == theirs
    assert sum(totals(files, "memory", column="bytes").values()) == 15 * 262_144_000


@pytest.mark.parametrize(
    ("file", "name", "column", "label", "duration"),
    [
        ("2021.5-saxpy-rank0_cudaapitrace", "api", "total_ns", "Name", "Duration"),
        ("2021.5-saxpy-rank0_kernexectrace", "kernels", "total_ns", "Kernel Name", "Kernel Dur"),
        ("2021.5-saxpy-rank0_kernexectrace", "api", "total_ns", "API Function", "API Dur"),
        ("2021.5-saxpy-rank0_nvtxpptrace", "regions", "host_ns", "Name", "Duration"),
        ("nbody_nvtx_pushpop_trace", "regions", "host_ns", "Name", "Duration"),
    ],
)
def test_an_nsys_csv_alone(corpus, file, name, column, label, duration):
    path = corpus / f"nsys-csv/{file}.csv"
    expected = summed((row[label], int(row[f"{duration} (ns)"])) for row in table(path))
    assert totals(path, name, column=column) == expected


@pytest.mark.parametrize("file", ["gpu-trace-concurrent", "gpu-trace-scan"])
def test_nvprof(corpus, file):
    path = corpus / f"nvprof/{file}.csv"
    units, *rows = table(path)
    assert units["Duration"] == "ms"
    names = (re.sub(r"\[CUDA memcpy (.*)\]", r"\1", row["Name"]).split(" [")[0] for row in rows)
    durations = (int(Decimal(row["Duration"]) * 10**6) for row in rows)
    assert totals(path, "kernels", "memory") == summed(zip(names, durations, strict=True))


@pytest.mark.parametrize("suffix", ["csv", "db"])
def test_rocprof_v1_agrees_with_its_own_summary(corpus, suffix):
    expected = {
        re.sub(r" \[clone .kd\]|\.kd", "", row["Name"]): int(row["TotalDurationNs"])
        for row in table(corpus / "rocprof/v1-laplacian-results.stats.csv")
    }
    assert totals(corpus / f"rocprof/v1-laplacian-results.{suffix}", "kernels") == expected


@pytest.mark.parametrize(
    ("file", "name", "column"),
    [
        ("omniperf-timestamps", "kernels", "total_ns"),
        ("v3-decode_hip_api_trace", "api", "total_ns"),
        ("v3-decode_kernel_trace", "kernels", "total_ns"),
        ("v3-docs-early_kernel_trace", "kernels", "total_ns"),
        ("v3-docs_kernel_trace", "kernels", "total_ns"),
        ("v3-docs_marker_api_trace", "regions", "host_ns"),
        ("v3-docs_memory_copy_trace", "memory", "total_ns"),
        ("v3-prefill_kernel_trace", "kernels", "total_ns"),
    ],
)
def test_amd_csv(corpus, file, name, column):
    path = corpus / f"rocprof/{file}.csv"
    expected = sum(int(row["End_Timestamp"]) - int(row["Start_Timestamp"]) for row in table(path))
    assert sum(totals(path, name, column=column).values()) == expected


def test_rocprofv3_kernels_link_to_the_calls_of_their_run(corpus):
    calls, kernels = files = sorted(corpus.glob("rocprof/v3-decode_*"))
    launched = {row["Correlation_Id"] for row in table(calls)}
    unlinked = sum(row["Correlation_Id"] not in launched for row in table(kernels))
    with gputrace.open(files) as trace:
        (device,) = trace.report("devices").to_pylist()
        assert sum(note.count for note in trace.notes if note.code == "unlinked_ops") == unlinked
    assert device["idle_host_ns"] > 0


def test_tensorflow(corpus):
    path = corpus / "xla/tf2-keras-gpu.trace.json.gz"
    events = json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal)["traceEvents"]
    ops = [e for e in events if e.get("ph") == "X" and e["pid"] == 1 and e["tid"] < 100]
    (device,) = report(path, "devices")
    assert (device["ops"], device["sum_ns"]) == (len(ops), sum(round(e["dur"] * 1000) for e in ops))
    assert device["idle_unknown_ns"] == 0


def test_the_pgi_question(corpus):
    rows = report(corpus / "acc-time/pgi-11.5-euler3d.txt", "regions")
    by_line = {row["line"]: row for row in rows}
    first = rows[0]
    assert (first["line"], first["gap_ns"]) == (440, 48_989_904_000)
    assert round(100 * first["gap_ns"] / first["region_ns"], 1) == 86.0
    assert round(first["gap_ns"] / first["count"] / 1000) == 8165
    assert by_line[385]["gap_ns"] == 428_000
    assert (by_line[377]["kernel_ns"], by_line[377]["gap_ns"]) == (None, None)


@pytest.mark.parametrize("file", ["comd-v04", "comd-v06", "hello-cmake"])
def test_later_logs_add_up_to_their_function_totals(corpus, file):
    path = corpus / f"acc-time/{file}.txt"
    stated = re.findall(r"time\(us\): ([\d,]+)", path.read_text())
    rows = report(path, "regions")
    assert sum(row["kernel_ns"] + row["data_ns"] for row in rows) == sum(
        1000 * int(total.replace(",", "")) for total in stated
    )
    assert sum(totals(path, "kernels").values()) == sum(row["kernel_ns"] for row in rows)


@pytest.mark.parametrize(
    ("pattern", "advice"),
    [
        ("published/*.csv", "export_chrome_trace"),
        ("rocprof/*.stats.csv", "results.csv"),
        ("nsys-rep/*", "nsys export --type sqlite"),
    ],
)
def test_the_rest_say_what_to_do(corpus, monkeypatch, pattern, advice):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    paths = list(corpus.glob(pattern))
    assert paths
    for path in paths:
        with pytest.raises(gputrace.TraceError, match=advice):
            report(path, "kernels")
