"""The reports' definitions, applied to plain events in the most obvious way."""

import re
from collections import Counter, defaultdict


def answers(events):
    launches = {(call.pid, call.correlation): call for call in reversed(events.calls)}
    launch_of = {op: launches.get((op.pid, op.correlation)) for op in events.ops}
    devices = grouped(events.ops, lambda op: (op.pid, op.device))
    transfers = [op for op in events.ops if op.bytes is not None]
    regions = grouped(events.ranges, lambda each: without_counters(each.name))
    return {
        "devices": [device_row(ops, launch_of) for ops in devices.values()],
        "kernels": statistics(kernels(events.ops)),
        "api": statistics(events.calls),
        "memory": [memory_row(ops) for ops in grouped(transfers, lambda op: op.name).values()],
        "regions": [region_row(name, each, launch_of) for name, each in regions.items()],
    }


def without_counters(name):
    return re.sub(r"#\d+$|, (seq|op_id) = \d+", "", name)


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(sorted(groups.items()))


def durations(events):
    return [event.end - event.start for event in events]


def kernels(ops):
    return [op for op in ops if op.bytes is None]


def covered(events):
    """The length of the union: add up the stretches between edges during which any is open."""
    edges = sorted([(each.start, 1) for each in events] + [(each.end, -1) for each in events])
    total = depth = previous = 0
    for time, change in edges:
        if depth > 0:
            total += time - previous
        depth, previous = depth + change, time
    return total


def statistics(events):
    by_name = grouped(events, lambda event: event.name)
    return [
        {"name": name, "count": len(ns), "total_ns": sum(ns), "min_ns": min(ns), "max_ns": max(ns)}
        for name, ns in ((name, durations(group)) for name, group in by_name.items())
    ]


def memory_row(ops):
    return {
        "name": ops[0].name,
        "count": len(ops),
        "total_ns": sum(durations(ops)),
        "bytes": sum(op.bytes for op in ops),
        "pageable_bytes": sum(op.bytes for op in ops if op.pageable),
    }


def device_row(ops, launch_of):
    compute = [op for op in kernels(ops) if "nccl" not in op.name]
    span = max(op.end for op in ops) - min(op.start for op in ops)
    return {
        "device": ops[0].device,
        "ops": len(ops),
        "span_ns": span,
        "busy_ns": covered(ops),
        "idle_ns": span - covered(ops),
        "sum_ns": sum(durations(ops)),
        "compute_ns": covered(compute),
        "comm_ns": covered([op for op in ops if "nccl" in op.name]),
        "memory_ns": covered([op for op in ops if op.bytes is not None]),
        "exposed_comm_ns": covered(kernels(ops)) - covered(compute),
        "exposed_memory_ns": covered(ops) - covered(kernels(ops)),
        **idle_causes(ops, launch_of),
    }


def idle_causes(ops, launch_of):
    causes = dict.fromkeys(("host", "launch", "queued", "unknown"), 0)
    a = min(op.start for op in ops)
    for b, starting in grouped(ops, lambda op: op.start).items():
        calls = sorted(launch_of[op] for op in starting if launch_of[op])
        if b > a and not calls:
            causes["unknown"] += b - a
        elif b > a:
            called, returned = (min(max(time, a), b) for time in (calls[0].start, calls[0].end))
            causes["host"] += called - a
            causes["launch"] += returned - called
            causes["queued"] += b - returned
        a = max(a, *(op.end for op in starting))
    return {f"idle_{cause}_ns": ns for cause, ns in causes.items()}


def region_row(name, all_instances, launch_of):
    row = Counter()
    for pid, instances in grouped(all_instances, lambda each: each.pid).items():
        launched = [(op, call) for op, call in launch_of.items() if call and op.pid == pid]
        owned, extents = set(), []
        for each in instances:
            ops = [
                op
                for op, call in launched
                if each.start <= call.start < each.end and call.tid == each.tid
            ]
            owned.update(ops)
            start = min(event.start for event in (each, *ops))
            extents.append(each._replace(start=start, end=max(e.end for e in (each, *ops))))
        row.update(
            count=len(instances),
            host_ns=sum(durations(instances)),
            ops=len(owned),
            region_ns=covered(extents),
            kernel_ns=covered(kernels(owned)),
            data_ns=covered(owned) - covered(kernels(owned)),
            gap_ns=covered(extents) - covered(owned),
        )
    return {"name": name, **row}
