"""What the tables of an Nsight Systems export mean."""

import gzip
import sqlite3
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gputrace
from support.traces import rows

PROCESS = (1 << 48) | (5 << 24)
MAIN, OTHER = PROCESS | 1, PROCESS | 2
OP = "start end deviceId streamId correlationId globalPid"
TABLES = {
    "StringIds": (
        "id value",
        [
            (1, "void ns::k<int>(int)"),
            (2, "k"),
            (3, "cudaLaunchKernel_v7000"),
            (4, "cuMemAlloc_v2"),
            (5, "add, op_id = 9"),
            (6, "/src/solve.f90"),
        ],
    ),
    "CUPTI_ACTIVITY_KIND_KERNEL": (
        f"{OP} demangledName shortName gridX gridY gridZ",
        [(20, 30, 0, 7, 1, PROCESS, 1, 2, 4, 2, 1)],
    ),
    "CUPTI_ACTIVITY_KIND_GRAPH_TRACE": (f"{OP} graphId", [(40, 60, 0, 7, 2, PROCESS, 3)]),
    "CUPTI_ACTIVITY_KIND_MEMCPY": (
        f"{OP} bytes copyKind srcKind dstKind",
        [
            (70, 75, 0, 7, 3, PROCESS, 64, 1, 0, 2),
            (80, 82, 0, None, None, PROCESS, 8, 11, None, None),
        ],
    ),
    "CUPTI_ACTIVITY_KIND_RUNTIME": (
        "start end eventClass globalTid correlationId nameId",
        [
            (10, 12, 0, MAIN, 1, 3),
            (9, 13, 67, MAIN, 1, 3),
            (14, 15, 0, OTHER, 2, 3),
            (62, 63, 1, MAIN, 3, 4),
        ],
    ),
    "NVTX_EVENTS": (
        "start end eventType text textId globalTid domainId",
        [
            (9, 16, 59, "pushed", None, MAIN, 0),
            (9, 16, 60, "spanning", None, MAIN, 0),
            (10, 11, 59, None, 5, MAIN, 1),
            (61, None, 59, "unclosed", None, MAIN, 0),
            (50, None, 34, "a mark", None, MAIN, 0),
            (1, None, 75, "MPI", None, MAIN, 1),
        ],
    ),
    "CUPTI_ACTIVITY_KIND_OPENACC_OTHER": (
        "start end globalTid eventKind lineNo srcFile",
        [(8, 13, MAIN, 9, 440, 6), (8, 9, MAIN, 1, 1, 6)],
    ),
}


@pytest.fixture(params=["sqlite", "gzip", "parquet"])
def trace(request, tmp_path):
    path = tmp_path / "export"
    if request.param == "parquet":
        path.mkdir()
        for name, (columns, values) in TABLES.items():
            table = pa.table(list(map(list, zip(*values, strict=True))), names=columns.split())
            pq.write_table(table, path / f"{name}.parquet")
    else:
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            for name, (columns, values) in TABLES.items():
                db.execute(f"CREATE TABLE {name} ({', '.join(columns.split())})")
                db.executemany(
                    f"INSERT INTO {name} VALUES ({','.join('?' * len(values[0]))})", values
                )
    if request.param == "gzip":
        path.write_bytes(gzip.compress(path.read_bytes()))
    with gputrace.open(path) as trace:
        yield trace


def test_ops_and_calls(trace):
    assert rows(trace, "kernels", "name", "total_ns") == [
        ("[CUDA graph 3]", 20),
        ("void ns::k<int>(int)", 10),
    ]
    assert rows(trace, "kernels", "name", "grid", names="base", by="launch-config")[1] == (
        "k",
        "4x2x1",
    )
    assert rows(trace, "memory", "name", "bytes", "pageable_bytes") == [
        ("HtoD", 64, 64),
        ("unified HtoD", 8, None),
    ]
    assert rows(trace, "api", "name", "count") == [("cudaLaunchKernel", 2), ("cuMemAlloc_v2", 1)]
    assert {note.code: note.count for note in trace.notes} == {
        "graph_level_capture": 1,
        "unclosed_ranges": 1,
    }


def test_ranges(trace):
    assert sorted(rows(trace, "regions", "name", "host_ns", "ops")) == [
        ("MPI:add", 1, 1),
        ("compute construct (solve.f90:440)", 5, 1),
        ("pushed", 7, 1),
        ("spanning", 7, 2),
        ("unclosed", 21, 1),
    ]
    assert rows(trace, "regions", "name", raw_names=True, match="MPI") == [("MPI:add, op_id = 9",)]
