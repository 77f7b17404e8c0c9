"""Read generated files with the standard library alone, into plain events."""

import gzip
import json
import re
import sqlite3
from contextlib import closing
from decimal import Decimal
from typing import NamedTuple

KINETO_EPOCH_NS = 1_767_225_600 * 10**9


class Op(NamedTuple):
    pid: int
    start: int
    end: int
    name: str
    device: int
    stream: int
    correlation: int
    bytes: int | None = None  # None for a kernel
    pageable: bool = False


class HostEvent(NamedTuple):
    pid: int
    start: int
    end: int
    name: str
    tid: int
    correlation: int | None = None


class Events(NamedTuple):
    ops: list
    calls: list
    ranges: list
    thread_names: dict


def read(paths):
    events = Events([], [], [], {})
    for path in paths:
        (_read_nsys if path.suffix == ".sqlite" else _read_kineto)(path, events)
    for each in events[:3]:
        each.sort()
    return events


def load_json(path):
    data = path.read_bytes()
    return json.loads(gzip.decompress(data) if path.suffix == ".gz" else data, parse_float=Decimal)


def _read_nsys(path, events):
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row

        def rows(table):
            return database.execute(f"select * from {table}")

        strings = {row["id"]: row["value"] for row in rows("StringIds")}
        for row in rows("CUPTI_ACTIVITY_KIND_KERNEL"):
            events.ops.append(_nsys_op(row, strings[row["demangledName"]]))
        for row in rows("CUPTI_ACTIVITY_KIND_MEMCPY"):
            name = {1: "HtoD", 2: "DtoH", 8: "DtoD"}[row["copyKind"]]
            pageable = 0 in (row["srcKind"], row["dstKind"])
            events.ops.append(_nsys_op(row, name, row["bytes"], pageable))
        for row in rows("CUPTI_ACTIVITY_KIND_MEMSET"):
            events.ops.append(_nsys_op(row, "memset", row["bytes"]))
        for row in rows("CUPTI_ACTIVITY_KIND_RUNTIME"):
            name = re.sub(r"_v\d{4,}$", "", strings[row["nameId"]])
            events.calls.append(_nsys_host_event(row, name, row["correlationId"]))
        for row in rows("NVTX_EVENTS"):
            events.ranges.append(_nsys_host_event(row, row["text"] or strings[row["textId"]]))
        for row in rows("ThreadNames"):
            events.thread_names[row["globalTid"] & 0xFFFFFF] = strings[row["nameId"]]


def _nsys_op(row, name, *transfer):
    pid = row["globalPid"] >> 24 & 0xFFFFFF
    where = row["deviceId"], row["streamId"], row["correlationId"]
    return Op(pid, row["start"], row["end"], name, *where, *transfer)


def _nsys_host_event(row, name, correlation=None):
    pid, tid = row["globalTid"] >> 24 & 0xFFFFFF, row["globalTid"] & 0xFFFFFF
    return HostEvent(pid, row["start"], row["end"], name, tid, correlation)


def _read_kineto(path, events):
    trace = load_json(path)["traceEvents"]
    pid = next(event["pid"] for event in trace if event.get("cat") == "cpu_op")
    for event in trace:
        name, category, args = event["name"], event.get("cat"), event.get("args")
        if name == "thread_name" and event["pid"] == pid:
            events.thread_names[event["tid"]] = re.search(r"\((.*)\)", args["name"])[1]
        if event["ph"] != "X":
            continue
        start = int(event["ts"] * 1000) - KINETO_EPOCH_NS
        when = pid, start, start + int(event["dur"] * 1000)
        if category in ("kernel", "gpu_memcpy", "gpu_memset"):
            where = args["device"], args["stream"], args["correlation"]
            if category == "kernel":
                events.ops.append(Op(*when, name, *where))
            else:
                kind = "memset" if category == "gpu_memset" else name.split()[1]
                events.ops.append(Op(*when, kind, *where, args["bytes"], "Pageable" in name))
        elif category in ("cuda_runtime", "cuda_driver"):
            events.calls.append(HostEvent(*when, name, event["tid"], args["correlation"]))
        elif category == "user_annotation":
            events.ranges.append(HostEvent(*when, name, event["tid"]))
