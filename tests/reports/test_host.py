"""`host`, and what `longest_gaps` and the findings take from it."""

import random
from collections import Counter

import pyarrow as pa
import pytest

import gputrace
import gputrace_datagen
from gputrace.execution.opening import open_arrow_session
from gputrace.model.options import ReadOptions
from gputrace.reports.findings import host_causes
from gputrace.runtime.progress import silent
from gputrace.timeline import host_activity
from reports.test_slices import random_options
from support.seeds import seeds
from support.traces import cut_finely, open_events, random_events

LAYERS = {
    "calls": "call",
    "mpi_calls": "mpi",
    "os_calls": "os",
    "operators": "operator",
    "frames": "frame",
}
NONE = ("(not recorded)", "none")


def opened(events):
    tables = {name: pa.Table.from_pylist(rows) for name, rows in events.items() if rows}
    return gputrace.Trace(open_arrow_session(tables, ReadOptions.parse(threads=1), silent))


def host(trace, **options):
    totals = Counter()
    for row in trace.report("host", **options).to_pylist():
        totals[row["name"], row["evidence"]] += row["idle_ns"]
    return totals


def event(name, start, end, thread=1, **more):
    return {"name": name, "start_ns": start, "end_ns": end, "thread": thread, **more}


def sample(name, time, weight, thread=1):
    return event(name, time, time, thread, weight_ns=weight)


def launched(*ops):
    """Each is (launch, start, end, thread, device). A launch takes 1 ns."""
    events = {"ops": [], "calls": []}
    for id, (launch, start, end, thread, device) in enumerate(ops, 1):
        events["ops"].append(event(f"k{id}", start, end, correlation=id, device=device))
        events["calls"].append(
            event("cudaLaunchKernel", launch, launch + 1, thread, correlation=id)
        )
    return events


ONE_GAP = launched((1, 2, 100, 1, 0), (1100, 1101, 1110, 1, 0))


def random_trace(rng):
    def spans(names, count, longest, **more):
        starts = (rng.randrange(1, 300) for _ in range(rng.randrange(count)))
        return [
            event(
                rng.choice(names), start, start + rng.randrange(longest), rng.randrange(3), **more
            )
            for start in starts
        ]

    starts = rng.sample(range(30, 300), 14)
    events = launched(
        *(
            (start - rng.randrange(1, 20), start, start + 9, rng.randrange(3), rng.randrange(2))
            for start in starts
        )
    )
    events["calls"] += spans(["cudaFree", "cuMemFree"], 12, 15, correlation=0)
    return events | {
        "mpi_calls": spans(["MPI_Send", "MPI_Recv"], 8, 25),
        "os_calls": spans(["poll", "read"], 8, 25),
        "operators": spans(["aten::a", "aten::b"], 8, 25),
        "frames": spans(["a.py(1): f", "a.py(2): g", "torch/x.py(3): h"], 8, 60),
        "regions": spans("pq", 8, 150, any_thread=False) + spans("rs", 3, 90, any_thread=True),
        "samples": [sample(rng.choice("xy"), t, 4, t % 3) for t in rng.sample(range(300), 60)],
    }


def slow_instants(events, start, end):
    """(device, time, thread) for each nanosecond in which a device waits for the host."""
    launches = {call["correlation"]: call for call in events["calls"]}
    for device in (0, 1):
        ops = [op for op in events["ops"] if op["device"] == device]
        for time in range(start, end):
            begun = [op for op in ops if op["start_ns"] <= time]
            later = [op for op in ops if op["start_ns"] > time]
            if begun and later and all(op["end_ns"] <= time for op in begun):
                launch = launches[min(later, key=lambda op: op["start_ns"])["correlation"]]
                if time < launch["start_ns"]:
                    yield device, time, launch["thread"]


def slow_activity(events, time, thread):
    def own(rows):
        return [row for row in rows if row["thread"] == thread and not row.get("any_thread")]

    layers = [(evidence, own(events[table])) for table, evidence in LAYERS.items()]
    layers.append(("region", own(events["regions"])))
    layers.append(("region", [row for row in events["regions"] if row["any_thread"]]))
    for evidence, rows in layers:
        rows = [row for row in rows if not row["name"].startswith("torch/")]
        if rows := [row for row in rows if row["start_ns"] <= time < row["end_ns"]]:
            rows.sort(key=lambda row: (row["start_ns"], -row["end_ns"]))
            return rows[-1]["name"], evidence
    return NONE


def slow_host(events, start, end):
    """As floats, since the engine rounds."""
    totals = Counter()
    times, sampled, weights = ({0: Counter(), 1: Counter()} for _ in range(3))
    for device, time, thread in slow_instants(events, start, end):
        key = slow_activity(events, time, thread)
        if key[1] in LAYERS.values():
            totals[key] += 1
            continue
        times[device][key] += 1
        for row in events["samples"]:
            if (row["start_ns"], row["thread"]) == (time, thread):
                sampled[device][key] += row["weight_ns"]
                weights[device][row["name"], "sample"] += row["weight_ns"]
    for device in (0, 1):
        taken = min(times[device].total(), weights[device].total())
        lacking = times[device] - sampled[device]
        for whole, parts in ((taken, weights[device]), (times[device].total() - taken, lacking)):
            totals.update({key: whole * part / parts.total() for key, part in parts.items()})
    return totals


@pytest.mark.parametrize("seed", seeds(6))
def test_host_is_what_a_look_at_each_nanosecond_gives(seed, monkeypatch):
    rng = random.Random(seed)
    events = random_trace(rng)
    if seed % 4 == 0:
        events["samples"] = []
    start, end = (rng.randrange(100), rng.randrange(200, 320)) if seed % 2 else (0, 320)
    zero = min(
        row["start_ns"] for name in ("calls", "regions", "operators") for row in events[name]
    )
    start = max(start, zero)
    options = {"start": start - zero, "end": end - zero}
    trace = opened(events)
    found, expected = host(trace, **options), slow_host(events, start, end)
    for key in found.keys() | expected.keys():
        is_exact = key[1] in LAYERS.values() or not events["samples"]
        assert abs(found[key] - expected[key]) < (1e-9 if is_exact else 2), key
    options["by"] = ["device"]
    reports = trace.aggregate(["host", "devices", "longest_gaps"], **options).reports
    for device in reports["devices"].to_pylist():
        own = [row for row in reports["host"].to_pylist() if row["device"] == device["device"]]
        assert sum(row["idle_ns"] for row in own) == device["idle_host_ns"]
    assert host(trace, **options) == found
    monkeypatch.setattr(host_activity, "MOST_OVERLAP", 0.3)
    assert host(opened(events), **options) == found
    cut_finely(monkeypatch, part_rows=4, slice_events=20)
    sliced = opened(events).aggregate(["host", "longest_gaps"], **options).reports
    assert sliced == {name: reports[name] for name in sliced}


@pytest.mark.parametrize("seed", range(8))
def test_host_adds_up_under_any_options(seed):
    events = random_events(seed)
    options = random_options(random.Random(seed), events) | {"top": None, "match": None}
    options["by"] = [key for key in options["by"] if key in ("stream", "process")]
    reports = open_events(events).aggregate(["host", "devices"], **options).reports
    idle = sum(reports["devices"]["idle_host_ns"].to_pylist())
    assert sum(reports["host"]["idle_ns"].to_pylist()) == idle


def test_gpus_that_wait_for_one_thread_are_not_all_searched_at_once(monkeypatch):
    events = launched(*((10 * n, 10 * n + 1, 10 * n + 2, 1, n % 32) for n in range(1, 1000)))
    sizes = []
    cut = host_activity._cut_at_events

    def measured_cut(*arguments):
        parts = cut(*arguments)
        sizes.append(len(parts))
        return parts

    monkeypatch.setattr(host_activity, "_cut_at_events", measured_cut)
    assert host(opened(events))["cudaLaunchKernel", "call"] == 31 * (999 - 32)
    assert max(sizes) < 5 * 1000


def test_only_samples_in_the_unexplained_time_count():
    samples = [sample("spin", 50, 900), sample("in_call", 150, 900), sample("other", 500, 900, 2)]
    samples += [sample("f", 300, 900), sample("g", 600, 300)]
    trace = opened(ONE_GAP | {"samples": samples, "os_calls": [event("read", 100, 300)]})
    assert host(trace) == {("read", "os"): 200, ("f", "sample"): 600, ("g", "sample"): 200}
    (gap,) = trace.report("longest_gaps").to_pylist()
    assert (gap["host"], gap["evidence"], gap["host_part_ns"]) == ("f", "sample", 600)
    assert "~60%" in str(trace.aggregate("longest_gaps"))


def test_a_sample_cannot_take_the_time_that_its_thread_slept():
    regions = [event("working", 100, 200), event("sleeping", 200, 1100)]
    trace = opened(ONE_GAP | {"samples": [sample("f", 150, 100)], "regions": regions})
    assert host(trace) == {("f", "sample"): 100, ("sleeping", "region"): 900}


def test_a_thread_that_waits_for_the_autograd_engine_or_it_for_them_is_not_blamed():
    events = launched((1, 2, 10, 1, 0), (100, 101, 110, 2, 0), (200, 201, 210, 1, 0))
    backward = "autograd::engine::evaluate_function: X"
    events["operators"] = [event("aten::loss", 10, 90), event(backward, 90, 190, 2)]
    events["os_calls"] = [event("futex", 1, 90, 2), event("futex", 90, 195)]
    trace = opened(events)
    assert host(trace) == {
        ("aten::loss", "operator"): 80,
        (backward, "operator"): 90,
        ("futex", "os"): 5,
        NONE: 5,
    }
    assert host(trace, attribute="thread")["futex", "os"] == 165


def finding(trace):
    rows = trace.report("findings").to_pylist()
    return next(row["text"] for row in rows if row["rule"] == "host_starves_gpu")


def test_a_finding_says_when_it_left_out_short_gaps(monkeypatch):
    monkeypatch.setattr(host_causes, "SHORT_GAP_PARTS", 10)
    events = launched((1, 2, 10, 1, 0), (60, 61, 100, 1, 0), (900, 901, 910, 1, 0))
    text = finding(opened(events | {"mpi_calls": [event("MPI_Wait", 10, 800)]}))
    assert "In the longer gaps (800 ns) the host spent 700 ns in `MPI_Wait`." in text
    assert "between `k2` and `k3`" in text


@pytest.mark.parametrize(
    ("name", "advice"), [("a.sqlite", "--sample=process-tree"), ("a.json", "with_stack=True")]
)
def test_without_evidence_the_option_that_gives_it_is_named(tmp_path, name, advice):
    gputrace_datagen.generate(tmp_path / name, events=1000, scenario="host-bound")
    with gputrace.open(tmp_path / name) as trace:
        assert advice in finding(trace)
        (note,) = trace.aggregate("host").notes
    assert note.code == "unnamed_host_time"
    assert advice in note.message


def test_samples_come_close_to_the_planted_times(tmp_path):
    path = tmp_path / "solver.sqlite"
    planted = gputrace_datagen.generate(path, events=8000, scenario="synchronous-region")
    with gputrace.open(path) as trace:
        found = host(trace)
        assert "in `write_row > printf` (sampled)" in finding(trace)
        assert "between `relax_kernel` and `relax_kernel`" in finding(trace)
    assert len(planted.answers["host"]) == 3
    for row in planted.answers["host"]:
        error = 0.05 if row["evidence"] == "sample" else 0
        assert found[row["name"], row["evidence"]] == pytest.approx(row["idle_ns"], rel=error)


def test_real_traces_name_their_functions(corpus):
    with gputrace.open(corpus / "nsys-sqlite/2021.5-mpi-saxpy-rank0.sqlite") as trace:
        assert list(host(trace))[:2] == [("main", "sample"), ("MPI_Send", "mpi")]
    with gputrace.open(corpus / "nsys-more/2023.2-unified-memory.sqlite") as trace:
        assert next(iter(host(trace))) == ("CLUEAlgo::verboseResults > snprintf", "sample")


@pytest.mark.parametrize(
    "pattern",
    [
        "nsys-*/*.sqlite",
        "nsys-csv",
        "kineto/**/*.json.gz",
        "dlrm-ranks",
        "*/*.trace.json.gz",
        "nvprof/gpu-trace-*",
        "rocprof",
    ],
)
def test_host_adds_up_on_every_real_trace(corpus, pattern):
    with gputrace.open(sorted(corpus.glob(pattern))) as trace:
        reports = trace.aggregate(["host", "devices"], by=["device"]).reports
    missing = Counter()
    for row in reports["devices"].to_pylist():
        missing[row["source"], row["process"], row["device"]] += row["idle_host_ns"]
    for row in reports["host"].to_pylist():
        missing[row["source"], row["process"], row["device"]] -= row["idle_ns"]
    assert set(missing.values()) == {0}


@pytest.mark.parametrize("report", ["critical_path", "what_if"])
@pytest.mark.parametrize(
    ("mpi_calls", "warns"),
    [
        ([event("MPI_Recv", 20, 800)], True),
        ([event("MPI_Recv", 20, 80)], False),
        ([event("MPI_Finalize", 20, 800)], False),
        ([event("MPI_Recv", 910, 5000)], False),
        ([event("MPI_Send", 20, 30), event("MPI_Recv", 20, 800, thread=2)], False),
    ],
)
def test_a_run_that_mpi_holds_up_may_gain_more_than_is_shown(mpi_calls, warns, report):
    events = launched((1, 2, 10, 1, 0), (900, 901, 910, 1, 0))
    notes = opened(events | {"mpi_calls": mpi_calls}).aggregate([report]).notes
    assert any(note.code == "unrecorded_waits" and "MPI" in note.message for note in notes) == warns
