"""The definitions of the reports, nanosecond by nanosecond, as sets."""

import statistics
from collections import Counter, defaultdict

CAUSES = ("idle_host_ns", "idle_launch_ns", "idle_queued_ns", "idle_unknown_ns")
ALL_TIME = frozenset(range(-10, 500))


def instants(*events):
    return {t for event in events for t in range(event["start_ns"], event["end_ns"])}


def length(event):
    return event["end_ns"] - event["start_ns"]


def statistics_of(values):
    ordered = sorted(values)
    return {
        "count": len(values),
        "total_ns": sum(values),
        "avg_ns": statistics.mean(values),
        "median_ns": statistics.median(values),
        "min_ns": ordered[0],
        "max_ns": ordered[-1],
        "stddev_ns": statistics.stdev(values) if len(values) > 1 else 0,
        "p99_ns": next(v for i, v in enumerate(ordered, 1) if 100 * i >= 99 * len(values)),
    }


class Process:
    def __init__(self, events, process, attribute):
        own = {name: [e for e in rows if e["process"] == process] for name, rows in events.items()}
        self.calls, self.regions, self.attribute = own["calls"], own["regions"], attribute
        self.operators = own["operators"]
        self.ops = [op | {"launch": self.launch_of(op)} for op in own["ops"]]
        self.devices = {
            d: [o for o in self.ops if o["device"] == d] for d in {o["device"] for o in self.ops}
        }
        self.window = ALL_TIME

    def launch_of(self, op):
        calls = [c for c in self.calls if c["correlation"] == op["correlation"] != 0]
        return min(calls, key=lambda call: call["start_ns"], default=None)

    def counted(self, events):
        return [event for event in events if event["start_ns"] in self.window]

    def owned(self, region):
        def owns(call):
            autograd = any(
                o["thread"] == call["thread"] and call["start_ns"] in instants(o)
                for o in self.operators
            )
            same = call["thread"] == region["thread"] or region["any_thread"]
            reaches = same or self.attribute == "process" or (self.attribute == "auto" and autograd)
            return reaches and call["start_ns"] in instants(region)

        return [op for op in self.ops if op["launch"] and owns(op["launch"])]

    def extent(self, region):
        parts = [region, *(op for op in self.owned(region) if length(op))]
        return set(range(min(p["start_ns"] for p in parts), max(p["end_ns"] for p in parts)))

    def idle(self, ops, times):
        """The idle instants among `times`, counted by cause."""
        busy, counts = instants(*ops), Counter()
        for t in times - busy:
            later = [op for op in ops if length(op) and op["start_ns"] > t]
            next_start = min((op["start_ns"] for op in later), default=None)
            launches = [
                op["launch"] for op in later if op["start_ns"] == next_start and op["launch"]
            ]
            call = min(launches, key=lambda call: call["start_ns"], default=None)
            if not later:
                counts["idle_host_ns"] += 1
            elif not call:
                counts["idle_unknown_ns"] += 1
            elif t >= call["start_ns"]:
                counts["idle_launch_ns" if t < call["end_ns"] else "idle_queued_ns"] += 1
            else:
                counts["idle_host_ns"] += 1
                inside = {
                    c["name"]
                    for c in self.calls
                    if c["thread"] == call["thread"] and t in instants(c)
                }
                if "cudaDeviceSynchronize" in inside:
                    counts["idle_sync_ns"] += 1
                elif "cudaMalloc" in inside:
                    counts["idle_alloc_ns"] += 1
        return counts

    def device(self, device):
        ops = self.devices[device]
        kernels = [op for op in ops if op["kind"] == "kernel"]
        busy = instants(*ops)
        span = set(range(min(busy), max(busy) + 1)) & self.window if busy else set()
        compute = instants(*(op for op in kernels if "nccl" not in op["name"])) & span
        comm = instants(*(op for op in kernels if "nccl" in op["name"])) & span
        memory = instants(*(op for op in ops if op["kind"] != "kernel")) & span
        idle = self.idle(ops, span)
        return {
            "ops": len(self.counted(ops)),
            "sum_ns": sum(map(length, self.counted(ops))),
            "span_ns": len(span),
            "busy_ns": len(busy & span),
            "idle_ns": len(span - busy),
            "compute_ns": len(compute),
            "comm_ns": len(comm),
            "memory_ns": len(memory),
            "exposed_comm_ns": len(comm - compute),
            "exposed_memory_ns": len(memory - comm - compute),
            **{cause: idle[cause] for cause in (*CAUSES, "idle_sync_ns", "idle_alloc_ns")},
        }

    def kernel_shares(self):
        shares = defaultdict(float)
        for ops in self.devices.values():
            for t in self.window:
                running = [op for op in ops if op["start_ns"] <= t < op["end_ns"]]
                for op in running:
                    shares[op["name"]] += (op["kind"] == "kernel") / len(running)
        return shares

    def region(self, name):
        regions = [region for region in self.regions if region["name"] == name]
        owned = list({id(op): op for region in regions for op in self.owned(region)}.values())
        extents = set().union(*map(self.extent, regions)) & self.window
        kernel = instants(*(op for op in owned if op["kind"] == "kernel")) & self.window
        work = instants(*owned) & self.window
        idle = self.idle(self.ops, extents)
        return {
            "count": len(self.counted(regions)),
            "host_ns": sum(map(length, self.counted(regions))),
            "ops": len(self.counted(owned)),
            "region_ns": len(extents),
            "kernel_ns": len(kernel),
            "data_ns": len(work - kernel),
            "gap_ns": len(extents - work),
            "other_work_ns": len((extents - work) & instants(*self.ops)),
            "idle_ns": sum(idle[cause] for cause in CAUSES),
            **{cause: idle[cause] for cause in CAUSES},
        }
