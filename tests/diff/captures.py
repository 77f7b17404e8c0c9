"""Small traces with known contents."""

import pyarrow as pa

import gputrace

PARTS = ["compute_ns", "exposed_comm_ns", "exposed_memory_ns"]
PARTS += [f"idle_{cause}_ns" for cause in ("host", "launch", "queued", "unknown")]


def trace_of(**tables):
    given = {name: pa.Table.from_pylist(rows) for name, rows in tables.items() if rows}
    return gputrace.from_arrow(**given, threads=1)


def event(name, start, end, **more):
    return {"name": name, "start_ns": start, "end_ns": end, **more}


def kernels(durations):
    """The kernels of each name, one after the other with no gap."""
    ops, now = [], 1000
    for name, times in durations.items():
        for time in times:
            ops.append(event(name, now, now + time))
            now += time
    return trace_of(ops=ops)


def training(steps_by_process, kernel_ns=80, start_up_ns=0, step="step", warm_up_ns=0):
    """Each step launches one kernel, which starts 20 ns into it and ends with it."""
    ops, calls, regions = [], [], []
    for process, steps in enumerate(steps_by_process, 1):
        where = {"process": process, "thread": 1}
        ops.append(event("init", 1, 2 + start_up_ns, process=process, correlation=0))
        for index in range(steps):
            start = 100 + start_up_ns + index * (20 + kernel_ns)
            end = start + 20 + kernel_ns + warm_up_ns * process
            start += warm_up_ns * process * (index > 0)
            regions.append(event(step, start, end, **where))
            calls.append(event("launch", start + 5, start + 10, correlation=index + 1, **where))
            ops.append(event("gemm", start + 20, end, process=process, correlation=index + 1))
    return trace_of(ops=ops, calls=calls, regions=regions)


def random_events(random, length=300):
    ops, calls = [], []
    for number in range(1, random.randint(4, 25)):
        start = random.randint(20, length)
        name, kind = random.choice([("gemm", "kernel"), ("ncclSum", "kernel"), ("copy", "copy")])
        end = start + random.randint(0, length // 12)
        where = {"device": random.randint(0, 1), "stream": number, "correlation": number}
        ops.append(event(name, start, end, kind=kind, **where))
        if random.random() < 0.8:
            called = max(1, start - random.randint(0, length // 10))
            end = called + random.randint(0, length // 30)
            calls.append(event("launch", called, end, correlation=number, thread=1))
    return ops, calls


def by_name(comparison, report):
    return {row["name"]: row for row in comparison.reports[report].to_pylist()}
