"""What PyTorch's categories, names and arguments mean, and what is said of the rest."""

import pytest

import gputrace
from gputrace.readers.chrome import document
from gputrace.store import parts
from support.chrome import note, open_json, select, span
from support.traces import rows

KERNEL = span("kernel", "k", 0, 30, 40, correlation=4)


@pytest.mark.parametrize(
    ("call", "op"),
    [
        ("privateuse1_runtime", "kernel"),
        ("privateuse1_driver", "kernel"),
        ("mtia_runtime", "mtia_ccp_events"),
        ("xpu_runtime", "gpu_memcpy"),
        ("xpu_driver", "gpu_memset"),
        ("glow_runtime", "gpu, Kernel"),
        ("hpu_op", "kernel,gpu"),
    ],
)
def test_every_backend_links_its_ops(tmp_path, call, op):
    events = [span("user_annotation", "step", 1, 10, 99), span(call, "go", 1, 20, correlation=4)]
    with open_json(tmp_path, [*events, KERNEL | {"cat": op}]) as trace:
        assert rows(trace, "regions", "name", "ops") == [("step", 1)]
        assert note(trace, "ignored_events") is None


@pytest.mark.parametrize("piece", [200, 1 << 20])
def test_what_is_left_out_is_counted_by_its_kind(tmp_path, monkeypatch, piece):
    monkeypatch.setattr(document, "PIECE_BYTES", piece)
    events = [span("collective_comm", "x", 1, 5)] * 3 + [span(None, "x", 1, 5), KERNEL]
    events += [KERNEL | {"ph": "P"}, {key: KERNEL[key] for key in KERNEL if key != "ph"}]
    events += [span("new", "x", 1, ts) | {"ph": ph} for ts, ph in enumerate("BEbeB", 1)]
    with open_json(tmp_path, events) as trace:
        assert note(trace, "ignored_events") == (
            9,
            "category collective_comm (3), category new (3), no category (1), no phase (1), "
            "phase P (1).",
        )
        assert select(trace, "select count(*) from ops") == [(1,)]


def test_what_is_ignored_on_purpose_gets_no_note(tmp_path):
    words = ("python_function", "gpu_user_annotation", "cuda_sync", "overhead", "Trace")
    events = [span(word, "x", 1, 5) for word in words] + [KERNEL | {"ph": ph} for ph in "XiCsf"]
    with open_json(tmp_path, events) as trace:
        assert [found.code for found in trace.notes] == ["unlinked_ops"]


@pytest.mark.parametrize("word", ["runtime", "trace", "Memcpy", "operator", "overhead", "DataFlow"])
def test_one_common_word_does_not_make_a_trace_pytorchs(tmp_path, monkeypatch, word):
    monkeypatch.setattr(document, "PIECE_BYTES", 200)
    monkeypatch.setattr(parts, "PART_ROWS", 1)
    events = [span(word, "gc", 1 + ts // 5, ts) for ts in range(1, 7)] + [span("app", "a", 1, 9)]
    with open_json(tmp_path, events) as trace:
        assert sorted(rows(trace, "regions", "name", "count")) == [("a", 1), ("gc", 6)]
        assert select(trace, "from ops select name union all from calls select name") == []
        assert [found.code for found in trace.notes] == ["no_gpu_work"]


def test_common_words_are_pytorchs_though_the_proof_comes_last(tmp_path, monkeypatch):
    monkeypatch.setattr(document, "PIECE_BYTES", 200)
    events = [span("Operator", "aten::mm", 1, ts) for ts in range(1, 7)]
    with open_json(tmp_path, [*events, span("app", "x", 1, 1), KERNEL]) as trace:
        assert rows(trace, "operators", "name", "count") == [("aten::mm", 6)]
        assert note(trace, "ignored_events") == (1, "category app (1).")


def test_operators_with_a_forward_thread_are_backward(tmp_path):
    threads = ({"Fwd thread id": 1}, {"Fwd thread id": 0}, {})
    events = [span("Operator", "f", 1, ts, **args) for ts, args in enumerate(threads, 1)]
    with open_json(tmp_path, events) as trace:
        stored = trace._session.stores[0].read("operators")
        assert stored["backward"].to_pylist() == [True, False, None]


@pytest.mark.parametrize(
    ("name", "direction", "pageable", "is_known"),
    [
        ("Memcpy HtoD (Pageable -> Device)", "HtoD", True, True),
        ("Memcpy DtoH (Device -> Pinned)", "DtoH", False, True),
        ("Memcpy HtoD (Host -> Device)", "HtoD", None, True),
        ("Memcpy M2D (MEMORY(Unknown) -> DEVICE)", "HtoD", None, True),
        ("Memcpy D2M (DEVICE -> MEMORY(Unknown))", "DtoH", None, True),
        ("CopyDeviceToHost", "DtoH", None, True),
        ("Memcpy ? (? -> ?)", "unknown", None, True),
        ("Memcpy HtoD (Pagable -> Device)", "HtoD", None, False),
        ("Memcpy XtoD (Pinned -> Device)", "unknown", False, False),
    ],
)
def test_a_copy_is_read_from_its_name(tmp_path, name, direction, pageable, is_known):
    with open_json(tmp_path, [KERNEL, *[span("gpu_memcpy", name, 0, 5)] * 2]) as trace:
        copies = select(trace, "select distinct direction, pageable from ops where kind = 'copy'")
        assert copies == [(direction, pageable)]
        assert note(trace, "unknown_labels") == (None if is_known else (2, f"copy {name!r} (2)."))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("piece", [200, 1 << 20])
def test_grids_in_work_items_become_blocks(tmp_path, monkeypatch, order, piece):
    monkeypatch.setattr(document, "PIECE_BYTES", piece)
    calls = ("hipExtModuleLaunchKernel", "hipModuleLaunchKernel", "hipHccModuleLaunchKernel")
    config = {"grid": [1000, 8, 1], "block": [256, 2, 1]}
    events = [span("cuda_runtime", call, 1, n, correlation=n) for n, call in enumerate(calls, 1)]
    events += [span("kernel", "k", 0, 10 * n, correlation=n, **config) for n in (1, 2, 3)]
    with open_json(tmp_path, events[::order], distributedInfo={"rank": 2}) as trace:
        assert select(
            trace, "select grid_x, grid_y, grid_z, block_x from ops order by start_ns"
        ) == [
            (4, 4, 1, 256),
            (1000, 8, 1, 256),
            (4, 4, 1, 256),
        ]
        assert select(trace, "select distinct process, rank from ops, sources") == [(1, 2)]


def test_gpus_are_named_by_the_device_properties(tmp_path):
    gpus = [{"id": 0, "name": "NVIDIA A100"}, {"id": 1, "name": ""}, 7]
    events = [KERNEL, KERNEL | {"pid": 1}, span("cuda_runtime", "go", 9, 1, correlation=4)]
    with open_json(tmp_path, events, deviceProperties=gpus) as trace:
        assert rows(trace, "devices", "device", "gpu") == [(0, "NVIDIA A100"), (1, None)]


def test_real_grids_count_blocks(corpus):
    with gputrace.open(corpus / "kineto/mi300-resnet-autograd.json.gz") as trace:
        grids = select(trace, "select grid_x from ops where correlation in (5254, 8277) order by 1")
    assert grids == [(227,), (65536 // 256,)]


@pytest.mark.parametrize(
    ("first", "second_ts", "zero"),
    [(5, 30, 0), (2e6, 30, 0), (0, 30, 30_000), (2e6, 2e6, 2 * 10**9)],
    ids=["short", "long", "untimed", "lost start"],
)
def test_time_0_is_the_viewer_s_zero_if_an_event_does_start_there(tmp_path, first, second_ts, zero):
    events = [KERNEL | {"ts": 0, "dur": first}, KERNEL | {"ts": second_ts}]
    with open_json(tmp_path, events) as trace:
        assert select(trace, "select zero_ns from sources") == [(zero,)]
