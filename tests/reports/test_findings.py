"""Findings say what the events show, and no more."""

import json
import shlex

import pytest

import gputrace
from support import cli
from support.programs import Program
from support.traces import cut_finely, draw, open_events, rows


def findings(trace, **options):
    return {row["rule"]: row for row in trace.report("findings", **options).to_pylist()}


def test_a_region_is_blamed_only_for_the_idle_time_that_it_holds_in_the_span():
    trace = draw("""
        region all    ##########################
        region setup  #######...................
        region send   ..........####.......#####
        region far@2  .........##########.......
        calls 1       .......a..........b.......
        stream 1      ........a..........b......
    """)
    text = findings(trace)["host_starves_gpu"]["text"]
    assert "idle for 9 ns" in text and "4 ns of that passed in `send`" in text


def test_a_region_that_is_the_whole_trace_explains_nothing():
    trace = draw("""
        region all  ############
        calls 1     a...b...c...
        stream 1    .a...b...c..
    """)
    assert "`all`" not in findings(trace)["host_starves_gpu"]["text"].split(". ")[0]


@pytest.mark.parametrize(
    ("calls", "stake"),
    [
        ("aSSSSSSSSSbb...........", 6),
        ("aSSSSSSSSS..........bb.", 6),  # The host's own work follows.
        ("aSSSSS.............b...", None),
    ],
)
def test_a_wait_is_blamed_only_for_what_removing_it_gives_back(calls, stake):
    found = findings(draw(f"calls 1 {calls} \n stream 1 .aaaaa................b"))
    assert found.get("draining_wait", {}).get("at_stake_ns") == stake


def test_one_long_gap_is_named_with_what_the_host_was_in_for_each_cause():
    trace = draw("""
        calls 1   a.MMMMMMMMMMbbbbbb..
        stream 1  .a................bb
    """)
    found = findings(trace)
    assert (
        "at 2ns, between `a` and `b`, with the host in `cudaMalloc`"
        in found["host_starves_gpu"]["text"]
    )
    assert (
        "at 12ns, between `a` and `b`, with the host in `cudaLaunchKernel`"
        in found["slow_launches"]["text"]
    )


def test_a_finding_carries_the_gap_with_the_most_of_its_cause():
    trace = draw("""
        calls 1   a......b.cccccc....d.
        stream 1  .a......b......c....d
    """)
    found = findings(trace)
    moments = {rule: (row["start_ns"], row["end_ns"]) for rule, row in found.items()}
    assert moments["host_starves_gpu"] == (2, 8)
    assert moments["slow_launches"] == (9, 15)
    assert found["slow_launches"]["export_command"].endswith("--end 100.015us -o moment.json.gz")
    assert findings(trace, start=9)["host_starves_gpu"]["start_ns"] == 16


def test_idle_time_over_lost_launches_is_unknown():
    trace = draw("""
        calls 1   a..x..y..z..b.
        stream 1  .a...........b
    """)
    assert rows(trace, "devices", "idle_host_ns", "idle_unknown_ns") == [(1, 10)]
    (finding,) = findings(trace).values()
    assert "launched work is missing" in finding["text"]


def test_clocks_that_are_far_apart_show_no_cause():
    day = 86_400 * 10**9
    calls = [
        {"start_ns": t, "end_ns": t + 1, "name": "launch", "correlation": t} for t in (1, 9, 17)
    ]
    ops = [c | {"start_ns": c["start_ns"] + day, "end_ns": c["end_ns"] + day} for c in calls]
    trace = open_events({"ops": ops, "calls": calls})
    assert rows(trace, "devices", "idle_queued_ns", "idle_unknown_ns") == [(0, 14)]
    assert list(findings(trace)) == ["unexplained_idle"]
    assert "clocks disagree" in findings(trace)["unexplained_idle"]["text"]


def test_the_lost_tail_of_a_cut_file_is_unknown_and_findings_carry_the_doubt(tmp_path):
    def event(category, name, start, length, **args):
        return {"ph": "X", "cat": category, "name": name, "ts": start, "dur": length, "args": args}

    events = [event("user_annotation", "run", 1, 100)]
    events += [event("cuda_runtime", "launch", 10 * n, 1, correlation=n) for n in (1, 2, 3, 4)]
    events += [event("kernel", "k", 10 * n + 1, 1, correlation=n) for n in (1, 2, 3, 4)]
    path = tmp_path / "cut.json"
    path.write_text(json.dumps({"schemaVersion": 1, "traceEvents": events})[:-30])
    with gputrace.open(path, salvage=True) as trace:
        assert rows(trace, "regions", "idle_unknown_ns") == [(69_000,)]
        assert "in doubt, as the file is cut short" in findings(trace)["host_starves_gpu"]["text"]


def test_much_idle_time_with_no_main_cause_is_still_found():
    trace = draw("""
        calls 1   a.........bbbb................................
        stream 1  .aaaaa............bbbbbbbbbbbbbbbbbbbbbbbbbbbb
    """)
    assert list(findings(trace)) == ["mixed_idle"]


def test_a_span_that_is_little_of_the_capture_is_said_to_be():
    trace = draw("""
        calls 1   MMMMMMMMMMMMMMMa....
        stream 1  ................aaaa
    """)
    assert "only 4 ns (20.0%) of the 20 ns" in findings(trace)["short_span"]["text"]
    assert findings(trace, start=15) == {}


def test_nothing_stands_out_only_where_all_could_be_judged():
    assert "Nothing stands out" in str(draw("calls 1 a... \n stream 1 .aaa").aggregate("findings"))
    for picture in ("calls 1 M...", "calls 1 xa.. \n stream 1 ..aa"):
        results = draw(picture).aggregate("findings")
        assert "Nothing stands out" not in str(results)
        assert "not_judged" in [note.code for note in results.notes]


def test_the_command_for_many_inputs_runs_as_printed(tmp_path):
    ops = [{"ph": "X", "cat": "kernel", "name": "k", "ts": t, "dur": 1} for t in (1, 9)]
    paths = [tmp_path / f"rank{n}.json" for n in range(7)]
    for path in paths:
        path.write_text(json.dumps({"schemaVersion": 1, "traceEvents": ops}))
    for given in (paths, paths[1:]):
        (finding,) = cli.reports("aggregate", *given, "-r", "findings")["findings"]
        assert ("*" in finding["command"]) == (given is paths)
        assert len(cli.reports(*shlex.split(finding["command"])[1:])["gaps"]) == len(given)


HOST, SHORT, UNKNOWN = "host_starves_gpu", "short_span", "unexplained_idle"
SMALL = "small_grid"
COMMUNICATION, PAGEABLE = "exposed_communication", "pageable_copies"
START_UP, REPEATED = "startup_dominates", "repeated_copies"
RULES = {
    "kineto/alexnet.json.gz": [START_UP, HOST, "allocation_stalls", "slow_launches"],
    "kineto/b200-eager.json.gz": [HOST, "launch_bound"],
    "kineto/cpu-only.json.gz": [],
    "kineto/h100-bert.json.gz": [HOST, "launch_bound"],
    "kineto/h100-qwen.json.gz": ["dominant_category"],
    "kineto/mi210-gpu-only.json.gz": [],
    "kineto/mi300-resnet-autograd.json.gz": [COMMUNICATION],
    "kineto/nccl-training.json.gz": [HOST, "launch_bound"],
    "kineto/old-categories.json.gz": [HOST],
    "kineto/triton.json.gz": [SHORT],
    "kineto/two-ranks": ["queued_work", COMMUNICATION, HOST],
    "kineto/vllm-graph-decode.json.gz": ["dominant_category"],
    "dlrm-ranks": [COMMUNICATION, HOST, "launch_bound", "straggler"],
    "jax/mi300-conv.trace.json.gz": [HOST],
    "xla/tf2-keras-gpu.trace.json.gz": [HOST],
    "nsys-sqlite/2021.5-mpi-saxpy-rank0.sqlite": [HOST, REPEATED, PAGEABLE, SMALL, START_UP],
    "nsys-sqlite/2021.5-mpi-saxpy-rank1.sqlite": [HOST, REPEATED, PAGEABLE, SMALL, START_UP],
    "nsys-sqlite/2022.2-mpi-saxpy-perlmutter.sqlite": [HOST, REPEATED, PAGEABLE],
    "nsys-sqlite/2022.4-nvtx-only-no-kernels.sqlite": [],
    "nsys-sqlite/2024.5-cloverleaf.sqlite": [START_UP],
    "nsys-sqlite/2025.3-power-iteration-nvtx.sqlite": ["dominant_category", HOST, "lost_events"],
    "nsys-sqlite/2025.5-no-kernels.sqlite": [START_UP],
    "nsys-sqlite/h100-2gpu.sqlite": ["exposed_copies"],
    "nsys-sqlite/nccl-2gpu-after.sqlite": [HOST],
    "nsys-sqlite/nccl-2gpu-before.sqlite": ["dominant_kernels"],
    "nsys-more/2023.2-unified-memory.sqlite": [HOST, START_UP],
    "nsys-more/2025.5-whole-graphs.sqlite": [HOST, "slow_launches", "allocation_stalls", SHORT],
    "nsys-csv/2021.5-saxpy-rank0_gputrace.csv": [UNKNOWN, REPEATED, PAGEABLE, SMALL],
    "nvprof/gpu-trace-concurrent.csv": [],
    "nvprof/gpu-trace-scan.csv": ["exposed_copies", UNKNOWN],
    "nvprof/metrics-all.csv": ["too_small"],
    "rocprof/v1-laplacian-results.db": [],
    "rocprof/v3-decode_kernel_trace.csv": [UNKNOWN],
    "rocprof/v3-prefill_kernel_trace.csv": ["dominant_category"],
    "acc-time/comd-v04.txt": [],
    "acc-time/pgi-11.5-euler3d.txt": ["region_gap"],
    "ncu/gui-export-transposed.csv": ["memory_bound"],
    "ncu/details-rules-numba.csv": ["memory_bound", "uncoalesced_access"],
    "ncu/roofline-sm-shared-flashattn.csv": ["too_small", "latency_bound"],
    "ncu/raw-wide-pascal-vectoradd.csv": ["too_small"],
    "ncu/requests-sectors-transpose-naive.csv": ["uncoalesced_access"],
    "ncu/requests-sectors-transpose-tiled.csv": [],
}
"""Model-labelled, from each trace's events."""


@pytest.mark.parametrize("name", RULES)
def test_a_real_trace_gives_its_rules_and_each_command_shows_rows(corpus, name):
    with gputrace.open(corpus / name) as trace:
        found = trace.report("findings").to_pylist()
    assert [row["rule"] for row in found] == RULES[name]
    for command in {row["command"] for row in found}:
        assert all(cli.reports(*shlex.split(command)[1:]).values()), command


def test_mpi_send_is_blamed_for_its_part_of_the_span(corpus):
    with gputrace.open(corpus / "nsys-sqlite/2021.5-mpi-saxpy-rank0.sqlite") as trace:
        assert "86.9 ms in `MPI_Send`" in findings(trace)[HOST]["text"]


def two_gpus(second_ns, host_ns):
    """One thread gives each a kernel, and waits for both."""
    program = Program()
    for _ in range(21):
        program.launch(1_000_000, gpu=0)
        program.launch(second_ns, gpu=1)
        program.synchronise()
        program.now += host_ns
    return program.events


@pytest.mark.parametrize("rule", ["host_starves_gpu", "draining_wait"])
def test_a_gpu_with_less_work_is_not_put_down_to_the_host_alone(rule):
    text = findings(open_events(two_gpus(200_000, 10_000)))[rule]["text"]
    assert "GPU 0 is busy for 21.0 ms, and GPU 1 for 4.20 ms. That can explain 16.0 ms" in text
    assert "even out their work" in text
    assert "take turns" not in text


def test_a_gpu_that_is_hardly_used_can_be_left_out():
    text = findings(open_events(two_gpus(2000, 10_000)))["host_starves_gpu"]["text"]
    assert "look at GPU 0 alone with --device" in text
    assert "Do less on the host" not in text


def gpus_in_turn(host_ns):
    program = Program()
    for gpu in [0, 1] * 10:
        program.launch(1_000_000, gpu=gpu)
        program.synchronise(gpu=gpu)
        program.now += host_ns
    return program.events


@pytest.mark.parametrize("is_cut", [False, True])
def test_gpus_that_take_turns_are_not_put_down_to_a_slow_host(monkeypatch, is_cut):
    if is_cut:
        cut_finely(monkeypatch, 4, 8)
    found = findings(open_events(gpus_in_turn(50_000)))
    text = found["host_starves_gpu"]["text"]
    assert "waiting for another GPU for 18.0 ms. The GPUs take turns." in text
    assert "Do less on the host" not in text
    assert "Returning from it" not in found["draining_wait"]["text"]


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_wait_for_a_gpu_that_is_not_selected_is_no_slow_host(monkeypatch, is_cut):
    if is_cut:
        cut_finely(monkeypatch, 4, 8)
    found = findings(open_events(gpus_in_turn(50_000)), device=0)
    text = found["host_starves_gpu"]["text"]
    assert "waiting for another GPU for 9.00 ms. Leave out --device" in text
    assert "Returning from it" not in found["draining_wait"]["text"]


def test_gpus_that_start_together_do_not_take_turns():
    program = Program()
    for slower in [0, 1] * 10:
        program.launch(1_000_000, gpu=slower)
        program.launch(500_000, gpu=1 - slower)
        program.synchronise()
    text = findings(open_events(program.events))["host_starves_gpu"]["text"]
    assert "finish at different times" in text
    assert "take turns" not in text


def test_a_slow_host_is_blamed_though_its_gpus_take_turns():
    text = findings(open_events(gpus_in_turn(2_000_000)))["host_starves_gpu"]["text"]
    assert "Do less on the host" in text
    assert "another GPU" not in text


def test_a_wait_that_returns_while_another_gpu_works_is_not_for_that_one():
    program = Program()
    program.launch(1_000_000, gpu=1)
    for _ in range(100):
        program.launch(4000)
        program.synchronise(gpu=0)
    found = findings(open_events(program.events))
    assert "Returning from it" in found["draining_wait"]["text"]
    assert "another GPU" not in found["host_starves_gpu"]["text"]


@pytest.mark.parametrize("second_ns", [1_000_000, 200_000])
def test_uneven_gpus_are_not_named_where_the_host_holds_up_both(second_ns):
    found = findings(open_events(two_gpus(second_ns, 2_000_000)))
    assert "uneven" not in found["host_starves_gpu"]["text"]


def test_gpus_of_different_processes_are_not_called_uneven():
    events = two_gpus(200_000, 10_000)
    calls = {call["correlation"]: call for call in events["calls"]}
    for op in events["ops"]:
        op["process"] = calls[op["correlation"]]["process"] = op["device"]
    assert "uneven" not in findings(open_events(events))["host_starves_gpu"]["text"]


@pytest.mark.parametrize(("second_gpu", "may_share"), [(0, True), (1, False)])
def test_processes_that_are_held_on_gpus_of_one_number_may_take_turns(second_gpu, may_share):
    events = {"ops": [], "calls": []}
    for turn in range(20):
        process = turn % 2
        ids = {"process": process, "correlation": turn + 1}
        launch = {"name": "cudaLaunchKernel", "start_ns": 1 + turn, "end_ns": 2 + turn}
        times = {"start_ns": (1 + turn) * 10**6, "end_ns": (2 + turn) * 10**6}
        events["calls"].append(launch | ids)
        events["ops"].append({"name": "k", "device": process * second_gpu} | times | ids)
    with open_events(events) as trace:
        text = dict(rows(trace, "findings", "rule", "text"))["queued_work"]
    assert ("2 processes each use a GPU 0" in text) == may_share


@pytest.mark.parametrize("call", ["cudaLaunchHostFunc", "cuStreamWaitValue32_v2", "cudaGetDevice"])
def test_calls_that_hold_a_stream_are_named_for_queued_work(call):
    program = Program()
    done = 0
    for _ in range(20):
        program.call(call)
        done = program.launch(100_000, after=done + 200_000)
    with open_events(program.events) as trace:
        text = dict(rows(trace, "findings", "rule", "text"))["queued_work"]
    assert (f"{call} is called 20 times" in text) == (call != "cudaGetDevice")
