"""Converting a trace that is mostly Python frames."""

import json
import tracemalloc

import pyarrow as pa
import pytest

import gputrace
from gputrace.readers.chrome import document
from gputrace.runtime import spill
from gputrace.store import parts
from gputrace.store.writer import StoreWriter
from support.chrome import select, span


def write_trace(path, steps, processes):
    """Nine frames to a call, each with a name of its own."""
    events = []
    for step in range(steps):
        pid = 10 + step % processes
        events.append(span("cuda_runtime", "cudaMalloc", pid, 20 * step + 1))
        for ts in range(20 * step + 1, 20 * step + 10):
            name = f"<built-in method view of Tensor object at {ts:#x}>"
            events.append(span("python_function", name, pid, ts))
    path.write_text(json.dumps({"traceEvents": events}))
    return path


@pytest.mark.parametrize("processes", [1, 2])
def test_memory_does_not_grow_with_the_number_of_frames(tmp_path, monkeypatch, processes):
    monkeypatch.setattr(document, "PIECE_BYTES", 100_000)
    monkeypatch.setattr(parts, "PART_ROWS", 500)
    monkeypatch.setattr(spill, "HELD_BYTES", 100_000)
    monkeypatch.setattr(spill.ArrowSpill, "GROUP_BYTES", 100_000)
    held = []
    add = StoreWriter.add

    def measuring_add(self, table, rows):
        held.append(tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes())
        add(self, table, rows)

    def most_held(steps):
        path = write_trace(tmp_path / f"{steps}.json", steps, processes)
        held.clear()
        tracemalloc.start()
        try:
            trace = gputrace.open(path, store=tmp_path / f"stores-{steps}", threads=1)
        finally:
            tracemalloc.stop()
        with trace:
            assert select(trace, "select count(*) from frames") == [(9 * steps,)]
        return max(held)

    monkeypatch.setattr(StoreWriter, "add", measuring_add)
    most_held(10)  # Modules and kernels are loaded once.
    short = most_held(1000)
    long = most_held(5000)
    bytes_per_frame = (long - short) / (9 * 4000)
    assert bytes_per_frame < 16  # A stored frame takes 36.
