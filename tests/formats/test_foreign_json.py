import json

import gputrace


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
