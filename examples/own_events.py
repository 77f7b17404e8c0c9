"""A tool that recorded events of its own, and wants to know where the time went."""

import pyarrow as pa

import gputrace

ops = pa.table(
    {
        "name": ["upload", "solve", "solve"],
        "kind": ["copy", "kernel", "kernel"],
        "start_ns": [1_000, 5_000, 40_000],
        "end_ns": [4_000, 12_000, 47_000],
        "correlation": [1, 2, 3],
    }
)
# Calls are optional. With them, idle time has a cause and regions own work.
calls = pa.table(
    {
        "name": ["copy", "launch", "launch"],
        "start_ns": [0, 2_000, 36_000],
        "end_ns": [900, 3_000, 38_000],
        "correlation": [1, 2, 3],
    }
)
regions = pa.table({"name": ["time step"], "start_ns": [0], "end_ns": [39_000]})

with gputrace.from_arrow(ops=ops, calls=calls, regions=regions) as trace:
    print(trace.aggregate(["devices", "regions"]))

print("holes:", *gputrace.intervals.gaps(ops["start_ns"], ops["end_ns"]))
