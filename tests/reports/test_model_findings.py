"""Findings about a model's own work."""

import json

import pytest

import gputrace
from support.traces import cut_finely

LOADER = "enumerate(DataLoader)#_{}DataLoaderIter.__next__"
LOCK = "<built-in method acquire of _thread.lock object at 0x7f00>"


class Program:
    """Operators that each launch one kernel. Times are in microseconds."""

    def __init__(self):
        self.events = []
        self.now = self.gpu_free = 1

    def add(self, category, name, start, end, **args):
        place = {"pid": 0, "tid": 7} if category == "kernel" else {"pid": 9, "tid": 1}
        event = {"ph": "X", "cat": category, "name": name, "ts": start, "dur": end - start}
        self.events.append(event | place | {"args": args})

    def run(self, operator, kernel, kernel_us, host_us=4):
        id = len(self.events) + 1
        called = self.now + host_us - 2
        self.add("cpu_op", operator, self.now, self.now + host_us)
        self.add("cuda_runtime", "cudaLaunchKernel", called, called + 1, correlation=id)
        start = max(called + 1, self.gpu_free)
        self.add("kernel", kernel, start, start + kernel_us, correlation=id)
        self.now += host_us
        self.gpu_free = start + kernel_us

    def item(self, frame, operator="aten::item"):
        end = max(self.now, self.gpu_free) + 5
        self.add("python_function", frame, self.now, end + 2)
        self.add("cpu_op", operator, self.now, end + 1)
        self.add("cpu_op", "aten::_local_scalar_dense", self.now, end)
        self.add("cuda_runtime", "cudaStreamSynchronize", self.now, end)
        self.now = end + 2

    def findings(self, folder):
        path = folder / "trace.json"
        path.write_text(json.dumps({"schemaVersion": 1, "traceEvents": self.events}))
        with gputrace.open(path) as trace:
            return {row["rule"]: row for row in trace.report("findings").to_pylist()}


@pytest.mark.parametrize(("product", "speaks"), [("aten::bmm", True), ("aten::mm", False)])
def test_softmax_between_batched_products_is_unfused_attention(tmp_path, product, speaks):
    program = Program()
    for _ in range(4):
        program.run(product, "gemm", 100)
        program.run("aten::div", "elementwise_kernel", 10)
        program.run("aten::_softmax", "softmax_warp_forward", 50)
        program.run("aten::bmm", "gemm", 100)
    found = program.findings(tmp_path).get("unfused_attention")
    assert bool(found) == speaks
    assert not speaks or found["at_stake_ns"] == 4 * 250_000


def test_ops_that_are_shorter_than_their_dispatch_call_for_graphs(tmp_path):
    program = Program()
    for _ in range(60):
        program.run("aten::add", "add", 5, host_us=40)
    found = program.findings(tmp_path)["launch_bound"]
    assert "the host takes 34.0 us" in found["text"] and "graph" in found["text"]


def test_a_synchronising_operator_is_named_with_its_line(tmp_path):
    program = Program()
    for _ in range(5):
        program.run("aten::mm", "gemm", 500, host_us=100)
        program.item("train.py(12): log_loss")
    found = program.findings(tmp_path)["synchronising_operator"]
    assert found["text"].startswith("`aten::item` in `train.py(12): log_loss` waits for the GPU")
    assert found["at_stake_ns"] == 4 * 6000  # The host's own 100 us are told, but not blamed on it.


@pytest.mark.parametrize(
    ("operator", "remedy"),
    [
        ("aten::item", "Keep the value on the GPU"),
        ("aten::nonzero", "Keep shapes fixed"),
        ("aten::repeat_interleave", "output_size"),
        ("aten::linalg_inv", "_ex variant"),
    ],
)
def test_the_remedy_fits_the_operator_that_waits(tmp_path, operator, remedy):
    program = Program()
    for _ in range(5):
        program.run("aten::mm", "gemm", 500, host_us=100)
        program.item("train.py(12): route", operator)
    assert remedy in program.findings(tmp_path)["synchronising_operator"]["text"]


def test_an_operator_that_waits_for_an_upload_gets_the_remedy_for_uploads(tmp_path):
    program = Program()
    for _ in range(5):
        program.run("aten::mm", "gemm", 500, host_us=100)
        program.run("aten::to", "Memcpy HtoD (Pageable -> Device)", 1)
        program.events[-1]["cat"] = "gpu_memcpy"
        program.item("train.py(12): make_mask")
    assert "non_blocking=True" in program.findings(tmp_path)["synchronising_operator"]["text"]


@pytest.mark.parametrize(
    ("category", "name", "remedy"),
    [
        ("user_annotation", LOADER.format("SingleProcess"), "give it num_workers"),
        ("user_annotation", LOADER.format("MultiProcessing"), "add workers"),
        ("user_annotation", "gloo:all_reduce", "use NCCL"),
        ("cpu_op", "MPI_Recv", "waiting for another rank"),
        ("cpu_op", "pthread_cond_timedwait", "waiting or asleep"),
        ("python_function", "Python GC", "gc.freeze()"),
        ("cpu_op", "async_compile.precompile (dynamo_timed)", "TORCH_LOGS=recompiles"),
    ],
)
@pytest.mark.parametrize("known_us", [900, 300])
def test_work_that_a_framework_names_has_its_own_remedy_if_it_is_most_of_the_wait(
    tmp_path, category, name, remedy, known_us
):
    program = Program()
    for _ in range(5):
        program.add(category, name, program.now, program.now + known_us)
        program.now += 1000
        program.run("aten::mm", "gemm", 10)
    text = program.findings(tmp_path)["host_starves_gpu"]["text"]
    assert (remedy in text) == (known_us == 900)
    assert ("Do less on the host" in text) == (known_us == 300)


@pytest.mark.parametrize(("slow_step", "is_start_up"), [(0, True), (3, False)])
def test_a_stall_after_some_steps_is_no_start_up(tmp_path, slow_step, is_start_up):
    program = Program()
    for step in range(20):
        start = program.now
        program.run("aten::mm", "gemm", 100, host_us=100)
        if step == slow_step:
            program.now += 100_000
        program.run("aten::add", "recompiled" if step >= slow_step else "compiled", 10)
        program.add("user_annotation", f"ProfilerStep#{step}", start, program.now)
    assert ("startup_dominates" in program.findings(tmp_path)) == is_start_up


def test_a_kernel_of_cutlass_is_not_named_by_its_wrapper_alone(tmp_path):
    program = Program()
    for _ in range(5):
        program.run("aten::mm", "void cutlass::Kernel2<sgemm_nn>(sgemm_nn::Params)", 5, host_us=900)
    assert "between `Kernel2<sgemm_nn>`" in program.findings(tmp_path)["host_starves_gpu"]["text"]


@pytest.mark.parametrize(
    ("operator", "synchronises", "is_stopped"),
    [("aten::mm", False, True), ("aten::mm", True, False), ("aten::stack", False, False)],
)
@pytest.mark.parametrize("is_cut_finely", [False, True])
def test_products_after_the_last_call_show_that_the_gpu_s_record_ended(
    tmp_path, monkeypatch, operator, synchronises, is_stopped, is_cut_finely
):
    if is_cut_finely:
        cut_finely(monkeypatch, part_rows=4, slice_events=8)
    program = Program()
    for _ in range(5):
        program.run("aten::mm", "gemm", 100, host_us=100)
    for _ in range(20):
        program.add("cpu_op", operator, program.now + 1, program.now + 100)
        program.now += 100
    if synchronises:
        program.add("cuda_runtime", "cudaDeviceSynchronize", program.now, program.now + 5)
    found = program.findings(tmp_path)
    assert list(found) == ["lost_events" if is_stopped else "short_span"]
    assert not is_stopped or "ends early: 20 matrix products" in found["lost_events"]["text"]


@pytest.mark.parametrize("slice_events", [None, 1, 8])
@pytest.mark.parametrize(
    ("products", "missing_ids", "is_paused"),
    [(20, 300, True), (20, 5, False), (3, 300, False), (130, 110, False)],
)
def test_products_between_calls_whose_ids_jump_show_a_pause_in_the_gpu_s_record(
    tmp_path, monkeypatch, products, missing_ids, is_paused, slice_events
):
    if slice_events:
        cut_finely(monkeypatch, part_rows=slice_events // 2 + 1, slice_events=slice_events)
    program = Program()
    for _ in range(5):
        program.run("aten::mm", "gemm", 100, host_us=100)
    for _ in range(products):
        program.add("cpu_op", "aten::mm", program.now + 1, program.now + 1000)
        program.now += 1000
    resumed = len(program.events)
    missing_ids -= products  # An id is its event's number.
    for _ in range(5):
        program.run("aten::add", "add", 100, host_us=100)
    for event in program.events[resumed:]:
        if "correlation" in event["args"]:
            event["args"]["correlation"] += missing_ids
    found = program.findings(tmp_path)
    assert list(found) == ["unexplained_idle" if is_paused else "host_starves_gpu"]
    assert not is_paused or "paused its record" in found["unexplained_idle"]["text"]


@pytest.mark.parametrize(
    ("category", "longest_us", "warns"),
    [("python_function", 30, True), ("python_function", 9000, False), ("cpu_op", 30, False)],
)
def test_short_gaps_may_be_the_cost_of_recording_stacks(tmp_path, category, longest_us, warns):
    program = Program()
    for host_us in (30, 30, longest_us, 30, 30):
        program.add(category, "model.py(3): forward", program.now, program.now + host_us)
        program.now += host_us
        program.run("aten::add", "add", 5)
    text = program.findings(tmp_path)["host_starves_gpu"]["text"]
    assert ("without with_stack" in text) == warns


def test_one_wait_before_long_host_work_is_not_blamed(tmp_path):
    program = Program()
    program.run("aten::mm", "gemm", 500)
    program.item("train.py(12): log_loss")
    program.run("aten::mm", "gemm", 500, host_us=5000)
    assert list(program.findings(tmp_path)) == ["host_starves_gpu"]


def test_a_category_that_takes_most_of_the_span_is_named(tmp_path):
    program = Program()
    program.run("aten::mm", "gemm", 800)
    program.run("aten::add", "vectorized_elementwise_kernel", 100)
    program.run("aten::sum", "reduce_kernel", 100)
    found = program.findings(tmp_path)["dominant_category"]
    assert found["at_stake_ns"] == 800_000 and "`gemm`" in found["text"]


@pytest.mark.parametrize(
    ("kernel", "names_tf32"),
    [
        ("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n", True),
        ("ampere_sgemm_128x64_nn", True),
        ("sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n", False),
        ("volta_sgemm_128x64_nn", False),
    ],
)
def test_tf32_is_advised_where_it_would_help(tmp_path, kernel, names_tf32):
    program = Program()
    program.run("aten::mm", kernel, 800)
    program.run("aten::add", "vectorized_elementwise_kernel", 100)
    program.run("aten::sum", "reduce_kernel", 100)
    assert ("TF32" in program.findings(tmp_path)["dominant_category"]["text"]) == names_tf32


@pytest.mark.parametrize(
    ("each_us", "expected"),
    [(50, []), (120, ["unfused_elementwise"]), (400, ["dominant_category"])],
)
def test_eager_elementwise_kernels_are_named_before_they_dominate(tmp_path, each_us, expected):
    program = Program()
    program.run("aten::mm", "gemm", 350)
    program.run("aten::sum", "reduce_kernel", 300)
    for name in ("add", "mul", "silu"):
        program.run(f"aten::{name}", f"void at::native::elementwise_kernel<{name}>()", each_us)
    assert list(program.findings(tmp_path)) == expected


@pytest.mark.parametrize(("slow_launch", "is_early"), [(2, True), (15, False)])
def test_only_an_early_gap_is_suspected_of_being_start_up(tmp_path, slow_launch, is_early):
    program = Program()
    for number in range(20):
        program.run("aten::mm", "gemm", 100, host_us=1000 if number == slow_launch else 100)
    text = program.findings(tmp_path)["host_starves_gpu"]["text"]
    assert "is one gap" in text
    assert ("start-up" in text) == is_early


@pytest.mark.parametrize(("longest", "speaks"), [(2000, True), (100, False)])
def test_a_few_kernels_of_many_that_take_most_of_the_span_are_named(tmp_path, longest, speaks):
    program = Program()
    for number in range(12):
        program.run("solver::step", f"stencil_{number}", longest if number == 3 else 100)
    found = program.findings(tmp_path).get("dominant_kernels")
    assert bool(found) == speaks
    assert not speaks or "`stencil_3`" in found["text"]


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize(
    ("frame", "thread", "is_blocked"),
    [
        (LOCK, 1, True),
        ("<built-in function sleep>", 1, True),
        ("<built-in method poll of select.epoll object at 0x7f00>", 1, True),
        ("<built-in method recv_into of socket object at 0x7f00>", 1, True),
        (LOCK, 2, False),
        ("<built-in method select of Tensor object at 0x7f00>", 1, False),
        ("<built-in function sorted>", 1, False),
    ],
)
def test_blocked_python_is_not_told_to_do_less(
    monkeypatch, tmp_path, is_cut, frame, thread, is_blocked
):
    if is_cut:
        cut_finely(monkeypatch, 2, 4)
    program = Program()
    for _ in range(5):
        program.run("aten::mm", "gemm", 100)
        start = program.gpu_free
        program.now = start + 1000
        program.add("python_function", "server.py(9): loop", start, program.now)
        program.add("python_function", frame, start, program.now)
        program.events[-1]["tid"] = thread
    text = program.findings(tmp_path)["host_starves_gpu"]["text"]
    assert ("socket for 4.00 ms. The thread was waiting or asleep" in text) == is_blocked
    assert ("Do less on the host" in text) != is_blocked
