import itertools
import json
import random

import pytest

import gputrace
from gputrace.readers import registry
from gputrace.readers.chrome import document, xla
from support.chrome import note, open_json, select, span, track


def trace_of(tmp_path, processes, threads, spans):
    events = [
        {"ph": "X", "pid": pid, "tid": tid, "name": name, "ts": ts, "dur": dur, "args": args}
        for pid, tid, name, ts, dur, args in spans
    ]
    for pid, name in processes.items():
        events.append({"ph": "M", "pid": pid, "name": "process_name", "args": {"name": name}})
    for (pid, tid), name in threads.items():
        track = {"pid": pid, "tid": tid}
        events.append({"ph": "M", **track, "name": "thread_name", "args": {"name": name}})
    path = tmp_path / "trace.json"
    path.write_text(json.dumps({"traceEvents": events}))
    return gputrace.open(path)


def rows(table, columns):
    return [tuple(row.values()) for row in table.select(columns.split()).to_pylist()]


def test_xla_counts_stream_threads_only(tmp_path):
    kernel = {"correlation_id": "4", "kernel_details": "regs:16 grid:8,2,1 block:64,1,1"}
    copy = {"correlation_id": "5", "memcpy_details": "kind_src:pageable kind_dst:device size:96"}
    with trace_of(
        tmp_path,
        {2: "/device:GPU:1", 701: "/host:CPU"},
        {(2, 1): "Stream #13(Compute)", (2, 9): "XLA Ops"},
        [
            (701, 3, "train", 1, 10, {}),
            (701, 3, "$api.py:1 call", 1, 10, {}),
            (701, 3, "fusion", 2, 1, {"correlation_id": "4"}),
            (701, 3, " ?? ", 15, 1, copy),
            (2, 1, "fusion", 5, 3, kernel),
            (2, 9, "fusion.1", 5, 3, {}),
            (2, 1, "MemcpyH2D", 20, 2, copy),
        ],
    ) as trace:
        ops = trace.sql("select * from ops order by start_ns")
        assert rows(ops, "name device stream grid_y bytes pageable") == [
            ("fusion", 1, 13, 2, None, None),
            ("Memcpy HtoD", 1, 13, None, 96, True),
        ]
        assert rows(trace.report("regions"), "name ops kernel_ns") == [("train", 1, 3000)]
        assert rows(trace.report("api"), "name") == [
            ("[kernel launch]",),
            ("[memory operation launch]",),
        ]


def test_tensorflow_1_has_a_process_for_each_stream(tmp_path):
    names = ("/device:GPU:0/stream:7", "/device:GPU:0/stream:all", "/job:a/task:0/device:GPU:0")
    processes = {pid: f"{name} Compute" for pid, name in enumerate(names)}
    spans = [(pid, 0, "MatMul", 1, 2, {}) for pid in processes]
    with trace_of(tmp_path, processes, {}, spans) as trace:
        assert rows(trace.sql("select * from ops"), "name stream") == [("MatMul", 7)]
        assert rows(trace.report("regions"), "count") == [(1,)]


def test_rocprof_uses_the_nanoseconds_in_args(tmp_path):
    def span(pid, tid, name, start, end, **more):
        args = {"BeginNs": str(10**15 + start), "EndNs": str(10**15 + end), **more}
        return pid, tid, name, str(start // 1000), str((end - start) // 1000), args

    on_gpu = {"dev-id": "2"}
    with trace_of(
        tmp_path,
        {0: "Markers and Ranges", 1: "COPY", 2: "CPU HIP API", 3: "CPU HSA API", 8: "GPU2"},
        {},
        [
            span(0, 7, "step", 1000, 3000),
            span(0, 7, "mark", 1001, 1002),
            span(3, 7, "hsa_init", 500, 600, Index="1"),
            span(2, 7, "hipLaunchKernel", 1500, 2500, Index="1"),
            span(8, 1, "f(int) [clone .kd]", 4001, 6500, Index="1", **on_gpu),
            span(8, 1, "<barrier packet>", 6500, 7000, Index="2", **on_gpu),
            span(1, 0, "CopyDeviceToHost", 8000, 8123, Index="3", **on_gpu),
        ],
    ) as trace:
        assert rows(trace.report("devices"), "device ops busy_ns") == [(2, 2, 2499 + 123)]
        assert rows(trace.report("kernels"), "name") == [("f(int)",)]
        assert rows(trace.report("memory"), "name") == [("DtoH",)]
        assert rows(trace.report("regions"), "name ops kernel_ns") == [("step", 1, 2499)]


def test_any_other_trace_gives_regions(tmp_path):
    with trace_of(tmp_path, {1: "clang"}, {}, [(1, 1, "Parse", 1, 2, {})]) as trace:
        assert rows(trace.report("regions"), "name host_ns") == [("Parse", 2000)]


XLA = {1: "/device:GPU:0", 701: "/host:CPU"}


def test_xla_on_rocm_names_its_work_as_amd_does(tmp_path):
    sized = {"memcpy_details": "kind:Unknown size:4096"}
    spans = [
        (1, 7, "fusion.kd", 1, 1, {"kernel_details": "grid:8,1,1 block:64,1,1", "name": "jit(f)"}),
        (1, 7, "CopyDeviceToDevice", 2, 1, {**sized, "name": "jit(f)/copy"}),
        (1, 7, "FillBuffer", 3, 1, {"memset_details": "kind:device num_bytes:16"}),
        (1, 7, "MemcpyOther", 4, 1, sized),
        (1, 7, "Blit", 5, 1, sized),
        (1, 7, "MemcpyH2D", 6, 1, {"memcpy_details": "kind_src:pagable kind_dst:device size:1"}),
    ]
    with trace_of(tmp_path, XLA, {(1, 7): "Stream #7", (701, 2): "tf_pjrt/9"}, spans) as trace:
        assert select(trace, "select name, grid_x, bytes, pageable from ops order by start_ns") == [
            ("fusion", 8, None, None),
            ("Memcpy DtoD", None, 4096, None),
            ("Memset", None, 16, None),
            ("Memcpy unknown", None, 4096, None),
            ("Memcpy unknown", None, 4096, None),
            ("Memcpy HtoD", None, 1, None),
        ]
        assert note(trace, "unknown_labels") == (2, "copy 'Blit' (1), kind_src 'pagable' (1).")
        assert select(trace, "select process, thread, name from threads") == [(701, 2, "tf_pjrt/9")]


def test_real_jax_copies_are_no_kernels(corpus):
    with gputrace.open(corpus / "jax/mi300-conv.trace.json.gz") as trace:
        assert rows(trace.report("memory"), "name count") == [("DtoD", 53)]
        assert note(trace, "ignored_events") is None


def test_xla_counts_the_gpu_threads_that_it_does_not_know(tmp_path):
    threads = {(1, 1): "XLA Ops - from #1", (1, 2): "Queue 4"}
    with trace_of(tmp_path, XLA, threads, [(1, tid, "f", 1, 1, {}) for tid in (1, 2, 3)]) as trace:
        kinds = "GPU thread Queue 4 (1), GPU thread with no name (1)."
        assert note(trace, "ignored_events") == (2, kinds)


@pytest.mark.parametrize(("count", "is_cut"), [(700, False), (1000, True), (1300, False)])
def test_an_xla_export_at_its_event_limit_is_noted(tmp_path, monkeypatch, count, is_cut):
    monkeypatch.setattr(xla, "EVENT_LIMITS", (1000,))
    events = [track(701, "/host:CPU"), *[span(None, "$frame", 701, 1)] * (count // 2)]
    events += [{"ph": "i", "pid": 701, "ts": 1}] * (count // 2)
    with open_json(tmp_path, events) as trace:
        assert bool(note(trace, "event_limit")) == is_cut


@pytest.mark.parametrize("piece", [300, 1 << 20])
@pytest.mark.parametrize("arrows_name_stream", [True, False])
def test_rocprof_links_by_flows(tmp_path, monkeypatch, piece, arrows_name_stream):
    monkeypatch.setattr(document, "PIECE_BYTES", piece)

    def timed(name, pid, tid, start, end, **args):
        exact = {"BeginNs": str(start), "EndNs": str(end)}
        return span(
            None, name, str(pid), start // 1000, (end - start) // 1000, tid, **exact, **args
        )

    def arrow(id, tid, start, pid, end):
        flow = {"cat": "DataFlow", "id": id, "name": "dep"}
        return [
            flow | {"ph": "s", "pid": 2, "tid": tid, "ts": start},
            flow | {"ph": "t", "pid": pid, "tid": int(arrows_name_stream), "ts": end},
        ]

    events = [track(1, "COPY"), track(2, "CPU HIP API"), track(8, "GPU2")]
    events += [
        timed("hipMemcpy", 2, 50, 1000, 9000, args="( dst(0x2) sizeBytes(8192) kind(1))"),
        timed("CopyHostToDevice", 1, 1, 3500, 8000),
        # The next call starts in the microsecond in which this one's arrow does.
        timed("hipLaunchKernel", 2, 50, 10_900, 12_100),
        timed("hipModuleLaunchKernel", 2, 50, 12_500, 15_000),
        timed("hipExtLaunchKernel", 2, 51, 11_000, 16_000),
        timed("a", 8, 1, 20_100, 20_300),
        timed("b", 8, 1, 20_600, 22_000),
        timed("c", 8, 1, 30_000, 31_000),
        timed("unlinked", 8, 1, 40_000, 41_000),
    ]
    events += arrow(0, 50, 3, 1, 3) + arrow(1, 50, 12, 8, 20) + arrow(2, 50, 15, 8, 20)
    events += arrow(3, 51, 16, 8, 30) + arrow(4, 50, 35, 8, 40)
    query = "select o.name, c.name, bytes from ops o left join calls c using (correlation)"
    with open_json(tmp_path, events) as trace:
        assert select(trace, f"{query} order by o.start_ns") == [
            ("Memcpy HtoD", "hipMemcpy", 8192),
            ("a", "hipLaunchKernel", None),
            ("b", "hipModuleLaunchKernel", None),
            ("c", "hipExtLaunchKernel", None),
            ("unlinked", None, None),
        ]


@pytest.mark.parametrize("seed", range(4))
def test_asynchronous_marks_pair_by_category_name_and_id(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(document, "PIECE_BYTES", 900)
    rng = random.Random(seed)
    events, expected = [], []
    for cat, name, id in itertools.product("ab", "xy", (1, 2, "0x1f", "0x1e")):
        start, end = sorted(rng.sample(range(1, 50), 2))
        mark = {"cat": cat, "name": name, "id": id, "pid": 1}
        events.append(mark | {"ph": "b", "ts": start, "tid": rng.randrange(3)})
        events.append(mark | {"ph": "e", "ts": end, "tid": rng.randrange(3)})
        expected.append((name, 1000 * start, 1000 * end))
    rng.shuffle(events)
    with open_json(tmp_path, events) as trace:
        assert sorted(select(trace, "select name, start_ns, end_ns from regions")) == sorted(
            expected
        )


def test_large_json_that_is_no_trace_is_ignored_in_a_folder(tmp_path):
    nodes = [{"id": n, "name": "aten::mm"} for n in range(50_000)]
    (tmp_path / "execution_trace.json").write_text(json.dumps({"nodes": nodes}))
    (tmp_path / "table.json").write_text(json.dumps(nodes))
    late = {"nodes": nodes, "traceEvents": [span("kernel", "k", 0, 1)]}
    (tmp_path / "late.json").write_text(json.dumps(late))
    with gputrace.open(tmp_path) as trace:
        assert rows(trace.report("kernels"), "name") == [("k",)]
        assert note(trace, "ignored_files")[0] == 2
    (tmp_path / "damaged.json").write_text(
        json.dumps({"tra": [span("kernel", "k", 0, 1)] * 20_000})
    )
    with pytest.raises(gputrace.InputError, match=r"damaged\.json.*traceEvents"):
        gputrace.open(tmp_path)


def test_large_json_gets_its_advice_or_its_plug_in(tmp_path, monkeypatch):
    path = tmp_path / "results.json"
    path.write_text(json.dumps({"rocprofiler-sdk-tool": ["x" * 2_000_000]}))
    with pytest.raises(gputrace.InputError, match="rocprofv3's JSON"):
        gputrace.open(path)

    def read(files, sink):
        sink.add("ops", {"start_ns": [1], "end_ns": [2], "name": ["theirs"]})

    plug_in = gputrace.Reader("theirs", lambda file: b"sdk-tool" in file.head, read)
    monkeypatch.setattr(registry, "_registered", lambda: [plug_in])
    with gputrace.open(path) as trace:
        assert rows(trace.report("kernels"), "name") == [("theirs",)]


def jax_steps(tmp_path):
    """Two steps of 1 ms on the host, a graph of 2 ms, and a read of its result."""
    threads = {(1, 7): "Stream #7", (701, 1): "python", (701, 2): "pjrt_async_work_runner/5"}
    spans = []
    for number, at in enumerate((0, 3200)):
        graph, copy = ({"correlation_id": str(2 * number + id)} for id in (1, 2))
        spans += [
            (701, 1, "train", at + 1, 3199, {}),
            (701, 1, "load", at + 1, 900, {}),
            (701, 1, "PjitFunction(train)", at + 950, 50, {}),
            (701, 1, "cuGraphLaunch (CudaGraph:24)", at + 980, 10, graph),
            (1, 7, "fusion", at + 1000, 2000, graph),
            (701, 1, "np.asarray(jax.Array)", at + 1010, 2180, {}),
            (701, 2, "MemcpyD2H", at + 3100, 10, copy),
            (1, 7, "MemcpyD2H", at + 3120, 2, copy),
        ]
    return trace_of(tmp_path, XLA, threads, spans)


def test_jax_s_graph_launches_are_known_by_their_function(tmp_path):
    with jax_steps(tmp_path) as trace:
        assert ("cuGraphLaunch", 2) in rows(trace.report("api"), "name count")
        assert rows(trace.report("replays"), "launches") == [(2,)]


def test_jax_s_workers_copy_for_the_program_s_regions(tmp_path):
    with jax_steps(tmp_path) as trace:
        assert rows(trace.report("steps"), "name ops") == [("train", 2)] * 2


def test_the_operators_of_jax_s_graphs_need_an_option_of_xla(tmp_path):
    with jax_steps(tmp_path) as trace:
        (lacking,) = trace.aggregate(["kernels"], by="operator").notes
    assert "XLA_FLAGS" in lacking.message


def test_reading_a_jax_array_waits_for_the_gpu(tmp_path):
    with jax_steps(tmp_path) as trace:
        results = trace.aggregate(["what_if"], scale=["kernel:fusion=0.5"])
    assert rows(results.reports["what_if"], "saved_ns") == [(2_000_000,)]
    assert "unrecorded_waits" in [note.code for note in results.notes]


def test_jax_s_copy_of_a_trace_for_perfetto_counts_only_alone(tmp_path):
    jax_steps(tmp_path).close()
    folder = tmp_path / "profile"
    folder.mkdir()
    for name in ("perfetto_trace.json", "host.trace.json"):
        (folder / name).write_bytes((tmp_path / "trace.json").read_bytes())
        with gputrace.open(folder) as trace:
            assert rows(trace.report("kernels"), "count") == [(2,)]
            assert bool(note(trace, "ignored_files")) == (name == "host.trace.json")
