"""Feeds mutated files to the two compiled readers, with Numba's bounds checks on.

    python tests/readers/fuzz.py INPUTS [SEED]

Anything but an answer or a `TraceError` ends the run, and leaves the input in `fuzz-failure`.
"""

import faulthandler
import json
import os
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"

import gputrace
import gputrace_datagen
from gputrace.model.options import ReadOptions
from gputrace.readers.chrome import document
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.registry import read_files
from gputrace.runtime.threads import Workers
from gputrace.store.manifest import Manifest
from gputrace.store.store import Store
from gputrace.store.writer import StoreWriter

JSON_PIECES = [
    *(bytes([byte]) for byte in b'"\\{}[],:\n\xff\xf0e-.'),
    b"\\u",
    b"9" * 30,
    bytes(20),
    b'"ph": "B",',
    b'"args": {',
    b'"Input Dims": [',
    b'"Call stack": "',
]
_HOST = {"pid": 1, "tid": 1, "ts": 5}
_INPUTS = {
    "Input Dims": [[2, 3], [[4]], []],
    "Input type": ["float", "TensorList", "long int"],
    "Concrete Inputs": ["", "[1, 1]", 'a "b" \\'],
    "Call stack": "a.py(1): f;b.py(2): g;",
    "Sequence number": 7,
}
_FRAME = {"cat": "python_function", "name": "<built-in method view of Tensor object at 0x1f>"}
_WAIT = {"stream": 7, "correlation": 2, "wait_on_stream": 9, "wait_on_cuda_event_record_corr_id": 1}
EVIDENCE = [
    {"ph": "X", "cat": "cuda_sync", "name": "Stream Wait Event", **_HOST, "dur": 1, "args": _WAIT},
    {"ph": "X", "cat": "cpu_op", "name": "aten::mm", **_HOST, "dur": 2, "args": _INPUTS},
    {"ph": "B", "cat": "cpu_op", "name": "aten::add", **_HOST, "args": _INPUTS},
    {"ph": "E", **_HOST},
    {"ph": "X", **_FRAME, **_HOST, "pid": 0, "dur": 9},
    {"ph": "B", **_FRAME, **_HOST},
    {"ph": "s", "cat": "fwdbwd", "id": 1, **_HOST},
    {"ph": "f", "cat": "fwdbwd", "id": 1, **_HOST},
    {
        "ph": "i",
        "name": "[memory]",
        **_HOST,
        "args": {"Device Type": 1, "Device Id": 0, "Bytes": 8},
    },
]
PAGE_SIZE = 4096
WHOLE_PIPELINE_EVERY = 250
"""It compiles every sweep with bounds checks, so a short run only reads."""


def mutate_json(data, rng):
    for _ in range(rng.choice((1, 2, 20))):
        at = rng.randrange(len(data) + 1)
        other = rng.randrange(len(data) + 1)
        data[at : at + rng.choice((0, 1, 1, 40))] = rng.choice(
            (b"", rng.choice(JSON_PIECES), data[other : other + 60])
        )


def mutate_sqlite(data, rng):
    pages = len(data) // PAGE_SIZE
    for _ in range(rng.choice((1, 2, 20))):
        page = rng.randrange(pages) * PAGE_SIZE
        at = page + rng.choice(
            (rng.randrange(24), rng.randrange(PAGE_SIZE - 9), PAGE_SIZE - 9 - rng.randrange(60))
        )
        pointer = rng.randrange(pages + 2).to_bytes(4)
        noise = rng.choice(
            (rng.randbytes(1), rng.randbytes(2), b"\xff" * rng.randrange(1, 10), b"\0\0", pointer)
        )
        data[at : at + len(noise)] = noise
        if rng.random() < 0.1:  # Make a page an interior one, perhaps its own child.
            data[page : page + 12] = b"\5\0\0\0\0\0\0\0" + rng.choice(
                (pointer, (page // PAGE_SIZE + 1).to_bytes(4))
            )


def seeds(folder):
    import sqlite3

    gputrace_datagen.generate(folder / "seed.json", events=100)
    gputrace_datagen.generate(folder / "seed.sqlite", events=900)
    with sqlite3.connect(folder / "seed.sqlite") as db:  # Long names make overflow pages.
        db.execute("UPDATE NVTX_EVENTS SET text = text || ? WHERE rowid % 100 = 0", ["x" * 9000])
    events = json.loads((folder / "seed.json").read_text())["traceEvents"]
    events = random.Random(0).sample(events, 30) + EVIDENCE * 2
    text = json.dumps({"traceEvents": events}, indent=1).encode()
    return [(mutate_json, text), (mutate_sqlite, (folder / "seed.sqlite").read_bytes())]


def try_one(path, folder, whole_pipeline):
    if whole_pipeline:
        with gputrace.open(path, store=folder, salvage=True, threads=1) as trace:
            trace.aggregate()
        return
    sink = StoreWriter(Store(Manifest("fuzz"), None), ReadOptions(salvage=True), Workers(1), folder)
    read_files([InputFile(path, "fuzz")], sink)
    sink.finish()


def main(inputs, seed=0):
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        originals = seeds(folder)
        for number in range(inputs):
            rng = random.Random(f"{seed}/{number}")
            mutate, original = originals[number % 2]
            mutate(data := bytearray(original), rng)
            data = data[: rng.randrange(len(data))] if rng.random() < 0.05 else data
            document.PIECE_BYTES = rng.choice((700, 5000, 1 << 16))
            (folder / "input").write_bytes(data)
            faulthandler.dump_traceback_later(180, exit=True)  # Long enough to compile.
            try:
                whole_pipeline = (number // 2 + 1) % WHOLE_PIPELINE_EVERY == 0
                try_one(folder / "input", folder, whole_pipeline)
                outcomes["read"] += 1
            except gputrace.TraceError:
                outcomes["refused"] += 1
            except Exception:
                Path("fuzz-failure").write_bytes(data)
                raise
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
