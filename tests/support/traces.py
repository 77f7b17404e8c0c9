"""Small traces for tests: drawn as text, or random."""

import random
import re

import pyarrow as pa

import gputrace
from gputrace.store import parts
from gputrace.timeline import cuts, selection

_OP = {"start_ns": "int64", "end_ns": "int64", "name": "string", "kind": "string"}
_OP |= dict.fromkeys(("process", "device", "stream", "correlation", "bytes"), "int64")
_OP |= dict.fromkeys(("direction", "migration_cause"), "string")
_CALL = {"start_ns": "int64", "end_ns": "int64", "name": "string"}
_CALL |= dict.fromkeys(("process", "thread", "correlation"), "int64")
_SCHEMAS = {"ops": _OP, "calls": _CALL, "regions": _CALL | {"any_thread": "bool"}}
_SCHEMAS["operators"] = _SCHEMAS["regions"]
_MIGRATIONS = {
    "<": ("unified DtoH", "page fault"),
    ">": ("unified HtoD", "page fault"),
    "+": ("unified HtoD", "user prefetch"),
}


def open_events(events, **options):
    tables = {
        name: pa.Table.from_pylist(rows, pa.schema(_SCHEMAS[name].items()))
        for name, rows in events.items()
    }
    return gputrace.from_arrow(**tables, **{"threads": 1} | options)


def cut_finely(monkeypatch, part_rows, slice_events):
    """Make a small trace take the paths of a huge one."""
    monkeypatch.setattr(parts, "PART_ROWS", part_rows)
    monkeypatch.setattr(cuts, "SLICE_EVENTS", slice_events)
    monkeypatch.setattr(cuts, "MOST_REREAD", 10**9)
    monkeypatch.setattr(selection, "WORTH_A_THREAD", 0)


def draw(picture):
    return open_events(drawn_events(picture))


def drawn_events(picture, tick_ns=1):
    """One character lasts `tick_ns`, and a run of one letter is one event.

    On a `stream N` line, `n` is communication, `m` a copy, and any other letter a kernel of that
    name. Migrations are `<` and `>`, from faults of the host and the GPU, and `+`, a prefetch.
    On a `calls N` line, a letter launches the ops of that letter; `S` waits and `M`
    allocates. A `region NAME` line is on thread 1, or on thread N with `region NAME@N`.
    """
    events = {"ops": [], "calls": [], "regions": []}
    for line in picture.strip().splitlines():
        track, label, marks = line.split()
        for run in re.finditer(r"([^.])\1*", marks):
            mark = run[1]
            event = {"start_ns": tick_ns * run.start(), "end_ns": tick_ns * run.end()}
            event["correlation"] = ord(mark)
            if mark in _MIGRATIONS:
                direction, cause = _MIGRATIONS[mark]
                event |= {"name": f"Memcpy {direction}", "kind": "copy", "bytes": len(run[0])}
                event |= {"direction": direction, "migration_cause": cause}
                events["ops"].append(event | {"device": 0, "stream": int(label)})
            elif track == "stream":
                name, kind = (
                    {"n": "ncclAllReduce"}.get(mark, mark),
                    "copy" if mark == "m" else "kernel",
                )
                events["ops"].append(
                    event | {"name": name, "kind": kind, "device": 0, "stream": int(label)}
                )
            elif track == "calls":
                name = {"S": "cudaStreamSynchronize", "M": "cudaMalloc"}.get(
                    mark, "cudaLaunchKernel"
                )
                events["calls"].append(event | {"name": name, "thread": int(label)})
            else:
                name, _, thread = label.partition("@")
                events["regions"].append(event | {"name": name, "thread": int(thread or 1)})
    return events


def rows(trace, report, *columns, **options):
    table = trace.report(report, **options).select(columns)
    return [tuple(row.values()) for row in table.to_pylist()]


def random_events(seed):
    """Dense and untidy: ties, empty events, skewed clocks, repeated and missing launches, and
    migrations."""
    rng = random.Random(seed)

    def span(longest):
        start = rng.randrange(1, 200)
        return {
            "start_ns": start,
            "end_ns": start + rng.randrange(longest),
            "process": rng.choice((7, 8)),
        }

    calls = [
        span(12)
        | {"name": rng.choice(("cudaLaunchKernel", "cudaDeviceSynchronize", "cudaMalloc"))}
        | {"thread": rng.randrange(3), "correlation": rng.randrange(25)}
        for _ in range(rng.randrange(70))
    ]
    ops = [
        span(rng.choice((3, 10, 30)))
        | {"name": rng.choice(("a", "b", "c", "ncclKernel")), "bytes": rng.randrange(9)}
        | {"kind": rng.choice(("kernel", "kernel", "kernel", "copy", "memset"))}
        | {"device": rng.randrange(2), "stream": rng.randrange(3), "correlation": rng.randrange(28)}
        for _ in range(rng.randrange(1, 60))
    ]
    if seed % 4 == 3:  # So many launches have lost their work that it hides causes.
        for call in calls[::2]:
            call["correlation"] += 100
        ops = ops[:12]
    regions = [
        span(rng.choice((5, 40, 150)))
        | {
            "name": rng.choice("pqrstu"),
            "thread": rng.randrange(4),
            "any_thread": rng.random() < 0.1,
        }
        for _ in range(rng.randrange(25))
    ]
    operators = [
        span(60) | {"name": "autograd::engine::evaluate_function: X", "thread": rng.randrange(3)}
        for _ in range(rng.randrange(4))
    ]
    if seed % 3 != 1:
        ops += [
            span(rng.choice((3, 10)))
            | {"name": "migration", "kind": "copy", "bytes": rng.randrange(9)}
            | {"direction": rng.choice(("unified HtoD", "unified DtoH"))}
            | {"migration_cause": rng.choice(("user prefetch", "page fault", None))}
            | {"device": rng.randrange(2), "stream": rng.randrange(4), "correlation": 0}
            for _ in range(rng.randrange(20))
        ]
    return {"ops": ops, "calls": calls, "regions": regions, "operators": operators}


def random_options(rng, events):
    options = {
        "attribute": rng.choice(("thread", "process", "auto")),
        "by": rng.sample(("stream", "process", "region", "path", "launch"), rng.randrange(3)),
        "device": rng.choice((None, None, None, 1)),
        "raw_names": rng.random() < 0.3,
        "top": rng.choice((None, None, 3)),
        "match": rng.choice((None, None, None, "a|p")),
    }
    if rng.random() < 0.4:
        options["start"], options["end"] = sorted(rng.sample(range(220), 2))
    if events["regions"] and options["device"] is None and rng.random() < 0.6:
        name = rng.choice(events["regions"])["name"] + rng.choice(("", "/0", "/-1"))
        options[rng.choice(("within", "owned_by"))] = name
    return options
