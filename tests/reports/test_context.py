"""The context of ops: operators, shapes, modules, frames and phases."""

import json
import random
from collections import Counter

import pytest

import gputrace
from gputrace.model import frameworks
from gputrace.render.shorten import shorten
from support.model_traces import ModelTrace
from support.traces import cut_finely, drawn_events, open_events, rows

KEYS = ("operator", "shape", "module", "frame", "phase")


@pytest.fixture(params=range(12))
def model(request, tmp_path, monkeypatch):
    if request.param % 3:
        cut_finely(monkeypatch, part_rows=(7, 29)[request.param % 2], slice_events=40)
    made = ModelTrace(request.param)
    with gputrace.open(made.write(tmp_path / "model.json"), threads=1) as trace:
        yield made, trace


def test_each_kernel_has_the_context_that_it_was_launched_in(model):
    made, trace = model
    expected = Counter()
    for kernel in made.kernels:
        expected[*(kernel.get(key) or f"(no {key})" for key in KEYS)] += kernel["ns"]
    actual = Counter()
    for *context, time in rows(trace, "kernels", *KEYS, "total_ns", by=KEYS):
        actual[*context] += time
    assert actual == expected


def test_every_grouping_adds_up_to_the_ungrouped_total(model):
    made, trace = model
    rng = random.Random(len(made.events))
    start, end = sorted(rng.sample(range(0, 10**6, 1000), 2))
    options = rng.choice(({}, {"start": start, "end": end}, {"owned_by": "Optimizer"}))
    by = rng.sample([*KEYS, "category", "region"], rng.randrange(1, 4))
    whole, grouped = (trace.report("kernels", by=each, **options) for each in ((), by))
    for column in ("count", "total_ns", "share_ns"):
        totals = [sum(filter(None, table[column].to_pylist())) for table in (whole, grouped)]
        assert totals[0] == pytest.approx(totals[1])
    own = trace.report("modules", **options)["self_kernel_ns"].to_pylist()
    assert sum(own) == sum(filter(None, whole["total_ns"].to_pylist()))


def test_modules_are_a_tree_of_calls_and_kernel_time(model):
    made, trace = model
    table = trace.report("modules").to_pylist()
    assert {row["path"]: row["count"] for row in table if row["count"]} == Counter(
        made.module_calls
    )
    seen = {""}
    for row in table:
        assert row["path"].rpartition("/")[0] in seen
        seen.add(row["path"])
        inside = [
            kernel
            for kernel in made.kernels
            if f"{kernel.get('module') or '(no module)'}/".startswith(f"{row['path']}/")
        ]
        assert row["kernel_ns"] == sum(kernel["ns"] for kernel in inside)
        assert row["backward_ns"] == sum(k["ns"] for k in inside if k.get("phase") == "backward")


def test_time_by_module_gives_the_expected_answers(corpus):
    name = "kineto/h100-bert.json.gz"
    expected = json.loads((corpus / "expected-causes.json").read_text())[name]
    with gputrace.open(corpus / name) as trace:
        totals = Counter()
        for module, time in rows(trace, "modules", "name", "self_kernel_ns"):
            totals[module] += time
    assert +totals == expected["kernel_ns by innermost module"]


def timed(start, end, name, **more):
    return {"start_ns": start, "end_ns": end, "name": name, **more}


def launched(name, regions=()):
    ops = [timed(20, 25, name, correlation=1)]
    calls = [timed(10, 12, "launch", correlation=1, thread=1)]
    regions = [timed(1 + n, 19 - n, region, thread=1) for n, region in enumerate(regions)]
    return open_events({"ops": ops, "calls": calls, "regions": regions})


def test_nvtx_ranges_give_operators_and_shapes():
    ranges = ["aten::linear, op_id = 1", "aten::mm, op_id = 2, sizes = [[2, 3], [3, 4]]", "cublas"]
    keys = ("operator", "shape", "phase")
    assert rows(launched("k", ranges), "kernels", *keys, by=keys) == [
        ("aten::mm", "[2, 3], [3, 4]", "forward")
    ]


@pytest.mark.parametrize(
    ("kernel", "frame"),
    [
        ("relax_440_gpu", "relax:440"),
        ("relax_441_gpu__red", "relax:441"),
        ("nvkernel_solve_F1L52_3", "solve:52"),
        ("__omp_offloading_fd00_4a2b_main_l17", "main:17"),
        ("sgemm_128x64_nn", "(no frame)"),
    ],
)
def test_an_offloaded_kernel_s_name_gives_its_line(kernel, frame):
    assert rows(launched(kernel), "kernels", "frame", by="frame") == [(frame,)]


def test_an_old_call_stack_gives_the_frame(tmp_path):
    stack = "torch/nn/functional.py(1): linear;net.py(12): forward;train.py(3): main;"
    span = {"ph": "X", "pid": 9, "tid": 1, "dur": 1, "args": {"correlation": 1}}
    events = [
        span
        | {"cat": "cpu_op", "name": "aten::mm", "ts": 1, "dur": 9, "args": {"Call stack": stack}},
        span | {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": 3},
        span | {"cat": "kernel", "name": "k", "ts": 5, "pid": 0},
    ]
    path = tmp_path / "old.json"
    path.write_text(json.dumps({"traceEvents": events}))
    with gputrace.open(path) as trace:
        assert rows(trace, "kernels", "frame", by="frame") == [("net.py(12): forward",)]


@pytest.mark.parametrize(
    ("key", "advice"),
    [("module", "with_stack=True"), ("shape", "record_shapes=True"), ("operator", "emit_nvtx")],
)
def test_missing_context_says_how_to_record_it(key, advice):
    (note,) = launched("k").aggregate(["kernels", "launches"], by=key).notes
    assert note.code == "missing_context" and advice in note.message


@pytest.mark.parametrize("is_cut_finely", [False, True])
def test_the_passes_in_an_optimiser_s_closure_keep_their_phases(monkeypatch, is_cut_finely):
    if is_cut_finely:
        cut_finely(monkeypatch, part_rows=1, slice_events=2)
    events = drawn_events("""
        region Optimizer.step  ssssssssssssssssss..tttt
        calls 1                .a......c......e.....f..
        calls 2                ....b......d............
        stream 1               ..a..b...c..d...e.....f.
    """)
    operators = [("aten::mm", 1, 1), ("aten::mm", 1, 8), ("aten::mm", 1, 21)]
    operators += [("autograd::engine::evaluate_function: MmBackward0", 2, at) for at in (4, 11)]
    events["operators"] = [
        {"name": name, "thread": thread, "start_ns": at, "end_ns": at + 2}
        for name, thread, at in operators
    ]
    phases = dict(rows(open_events(events), "kernels", "name", "phase", by="phase"))
    assert [phases[name] for name in "abcde"] == [*["forward", "backward"] * 2, "optimizer"]
    assert phases["f"] == "forward"  # The capture stops before the closure's backward pass.


def test_what_is_no_list_is_no_shape():
    assert frameworks.shape_text("[[2], oops", '["float"]') == "[]"
    assert frameworks.shape_text("[[[2], [3]], []]", '["TensorList"]') == "TensorList[[2], [3]]"


def test_a_module_that_checkpointing_runs_again_keeps_its_place(corpus):
    with gputrace.open(corpus / "kineto/mi300-resnet-autograd.json.gz") as trace:
        table = rows(trace, "modules", "path", "level", "count")
    roots = {path for path, level, _ in table if level == 0}
    assert roots == {"(no module)", "DistributedDataParallel_0"}
    assert [count for path, _, count in table if path.endswith("/Sequential_0")] == [6]


def test_frames_and_shapes_are_shortened_to_what_tells_most():
    frame = "torchvision/models/resnet.py(89): forward"
    shape = "BFloat16[512], BFloat16[141, 512], long int[1, 8]"
    assert shorten([frame, shape], 30) == {
        frame: "resnet.py(89): forward",
        shape: "bf16[512][141,512]i64[1,8]",
    }
