"""Write the blocks of one process as a PyTorch profiler trace.

The text of a step is one `%` format, filled with that step's numbers in a single call.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from isal import igzip

from gputrace_datagen.plan import Plan
from gputrace_datagen.program import Counter, Effect, Kernel, Lane, Transfer
from gputrace_datagen.records import (
    FIRST_STREAM,
    THREAD_NAMES,
    Block,
    CallRecord,
    OpRecord,
    RangeRecord,
    Vector,
    by_step,
    process_id,
    thread_id,
)

# At this distance from zero a float64 of microseconds steps by 250 ns.
EPOCH_US = 1_767_225_600 * 10**6

# Text with a "%d" for each of its vectors.
Piece = tuple[str, tuple[Vector, ...]]
Track = tuple[int, int | Vector]  # pid and tid


def write_kineto(
    path: Path, plan: Plan, process: int, blocks: Iterable[Block], *, gzipped: bool
) -> None:
    with ExitStack() as stack:
        file = stack.enter_context(path.open("wb"))
        write: Callable[[bytes], object] = file.write
        if gzipped:
            # With no name and no time in its header, the file is the same on every run.
            write = stack.enter_context(igzip.IGzipFile("", "wb", 1, file, mtime=0)).write
        header = json.dumps(_header(plan, process), indent=2).removesuffix("\n}")
        write(f'{header},\n  "traceEvents": [\n'.encode())
        for block in blocks:
            # As in real traces, ranges come apart from the activity that they hold.
            for pieces in (_ranges(block), _activity(block)):
                texts, vectors = zip(*pieces, strict=True)
                step_format = "".join(texts).encode()
                for numbers in by_step([vector for group in vectors for vector in group]):
                    write(step_format % tuple(numbers.tolist()))
        metadata = ",\n".join(f"  {json.dumps(event)}" for event in _metadata(plan, process))
        write(f'{metadata}\n  ],\n  "traceName": "rank-{process}.json"\n}}\n'.encode())


def _header(plan: Plan, process: int) -> dict[str, Any]:
    gpu = {"totalGlobalMem": 80 << 30, "computeMajor": 9, "computeMinor": 0, "numSms": 132}
    return {
        "schemaVersion": 1,
        "deviceProperties": [
            {"id": device, "name": "Synthetic GPU", **gpu} for device in range(plan.gpus)
        ],
        "distributedInfo": {"backend": "nccl", "rank": process, "world_size": plan.processes},
        "displayTimeUnit": "ms",
    }


def _metadata(plan: Plan, process: int) -> Iterator[dict[str, Any]]:
    def event(kind: str, pid: int, tid: int, **args: str) -> dict[str, Any]:
        return {"name": kind, "ph": "M", "ts": EPOCH_US, "pid": pid, "tid": tid, "args": args}

    host = process_id(process)
    for pid, label in [(host, "CPU"), *((device, f"GPU {device}") for device in range(plan.gpus))]:
        yield event("process_name", pid, 0, name="python3")
        yield event("process_labels", pid, 0, labels=label)
    for thread, name in THREAD_NAMES.items():
        tid = thread_id(process, thread)
        yield event("thread_name", host, tid, name=f"thread {tid} ({name})")
    for device in range(plan.gpus):
        for stream in range(FIRST_STREAM, FIRST_STREAM + plan.streams):
            yield event("thread_name", device, stream, name=f"stream {stream} ")


def _escaped(text: str) -> str:
    return json.dumps(text)[1:-1].replace("%", "%%")


def _place(track: Track, start: Vector) -> Piece:
    pid, tid = track
    time = (EPOCH_US + start // 1000, start % 1000)
    if isinstance(tid, int):
        return f'"pid": {pid}, "tid": {tid}, "ts": %d.%03d', time
    return f'"pid": {pid}, "tid": %d, "ts": %d.%03d', (tid, *time)


def _complete(
    category: str,
    name: Piece,
    track: Track,
    record: OpRecord | CallRecord | RangeRecord,
    args: dict[str, Any],
) -> Piece:
    """An event with a duration. A value in `args` is a vector, or a constant."""
    place, place_numbers = _place(track, record.start)
    ns = record.end - record.start
    varying = {key: value for key, value in args.items() if hasattr(value, "dtype")}
    fields = ", ".join(
        f'"{key}": {"%d" if key in varying else json.dumps(value)}' for key, value in args.items()
    )
    text = (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name[0]}", {place}, "dur": %d.%03d,\n'
        f'    "args": {{\n      {fields}\n    }}\n  }},\n'
    )
    return text, (*name[1], *place_numbers, ns // 1000, ns % 1000, *varying.values())


def _flow(phase: str, track: Track, record: OpRecord | CallRecord) -> Piece:
    place, numbers = _place(track, record.start)
    binding = ', "bp": "e"' if phase == "f" else ""
    fields = f'"ph": "{phase}", "id": %d, {place},\n    "cat": "ac2g", "name": "ac2g"{binding}'
    return f"  {{\n    {fields}\n  }},\n", (record.correlation, *numbers)


def _ranges(block: Block) -> Iterator[Piece]:
    for record in block.ranges:
        track = process_id(block.process), thread_id(block.process, record.thread)
        name, counter = _escaped(record.range.name), record.range.counter
        args = {"External id": record.id, "Record function id": 0, "Ev Idx": record.id}
        numbered_name = name + counter.value, record.counters
        yield _complete("user_annotation", numbered_name, track, record, args)
        if counter is Counter.SEQ_AND_OP:
            args |= {"Sequence number": record.counters[0], "Fwd thread id": int(record.thread)}
        if counter in (Counter.OP, Counter.SEQ_AND_OP):
            yield _complete("cpu_op", (name, ()), track, record, args)


def _activity(block: Block) -> Iterator[Piece]:
    launches = {id(op.launch) for op in block.ops}
    for op in block.ops:
        yield _op(op)
        yield _flow("f", (op.device, op.stream), op)
    for call in block.calls:
        track = process_id(block.process), thread_id(block.process, call.thread)
        category = "cuda_runtime" if call.call.name.startswith("cuda") else "cuda_driver"
        args = {"External id": call.external_id, "correlation": call.correlation}
        yield _complete(category, (call.call.name, ()), track, call, args)
        if id(call) in launches:
            yield _flow("s", track, call)
        if call.call.effect is Effect.DRAIN:
            wait = {"cuda_sync_kind": "Stream Sync", "device": call.device, "stream": FIRST_STREAM}
            on_gpu = call.device, FIRST_STREAM
            yield _complete("cuda_sync", ("Stream Sync", ()), on_gpu, call, args | wait)


def _op(op: OpRecord) -> Piece:
    work = op.work
    args: dict[str, Any] = {} if op.launch is None else {"External id": op.launch.external_id}
    args |= {
        "device": op.device,
        "context": op.device + 1,
        "stream": op.stream,
        "correlation": op.correlation,
    }
    if isinstance(work, Kernel):
        category, name = "kernel", work.name
        args |= {
            "registers per thread": work.registers,
            "shared memory": work.shared_bytes,
            "blocks per SM": round(work.grid / 132, 6),
            "grid": [work.grid, 1, 1],
            "block": [work.block, 1, 1],
        }
        if work.lane is Lane.COLLECTIVE:
            args |= {"Collective name": "allreduce", "dtype": "BFloat16"}
    else:
        category, name = _transfer_category_and_name(work)
        args["bytes"] = work.bytes
    return _complete(category, (_escaped(name), ()), (op.device, op.stream), op, args)


def _transfer_category_and_name(transfer: Transfer) -> tuple[str, str]:
    if transfer.name == "memset":
        return "gpu_memset", "Memset (Device)"
    kinds = {"H": "Pageable" if transfer.pageable else "Pinned", "D": "Device"}
    source, target = kinds[transfer.name[0]], kinds[transfer.name[-1]]
    return "gpu_memcpy", f"Memcpy {transfer.name} ({source} -> {target})"
