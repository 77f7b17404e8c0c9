"""What the tables of an Nsight Systems export mean."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gputrace
from formats.recording import record
from gputrace.readers.plumbing.sqlite import pages
from support.nsys import exported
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
    with gputrace.open(exported(tmp_path / "export", TABLES, request.param)) as trace:
        yield trace


@pytest.fixture(params=["sqlite", "parquet"])
def opened_with(request, tmp_path):
    """Opens the export with some tables added or replaced, and without those that are None."""

    def opened(**changes):
        tables = {name: table for name, table in (TABLES | changes).items() if table}
        return gputrace.open(exported(tmp_path / "export", tables, request.param))

    return opened


def note(trace, code):
    (found,) = (note for note in trace.notes if note.code == code)
    return found.count, found.message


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


def test_a_domain_may_be_named_in_a_later_batch_or_never(opened_with, monkeypatch):
    monkeypatch.setattr(pages, "BATCH_BYTES", 1)
    ranges = [(start, start + 1, 59, "step", MAIN, start % 4) for start in range(1, 2001)]
    events = [
        (0, None, 75, "early", MAIN, 1),
        *ranges,
        (0, None, 75, "late", MAIN, 2),
        (0, None, 39, "worker", MAIN, 0),
    ]
    with opened_with(NVTX_EVENTS=("start end eventType text globalTid domainId", events)) as trace:
        found = rows(trace, "regions", "name", "count", match="step")
        assert sorted(found) == [("early:step", 500), ("late:step", 500), ("step", 1000)]
        assert trace.sql("SELECT count(*) AS n FROM threads").to_pylist() == [{"n": 1}]


def test_ranges_imported_from_a_text_file(opened_with):
    events = [(9, 16, 70, "pushed", MAIN), (9, 16, 71, "spanning", MAIN), (9, 9, 65, "mark", MAIN)]
    with opened_with(NVTX_EVENTS=("start end eventType text globalTid", events)) as trace:
        found = rows(trace, "regions", "name", "ops", match="^(pushed|spanning|mark)")
        assert sorted(found) == [("pushed", 1), ("spanning", 2)]
        assert "ignored_events" not in [note.code for note in trace.notes]


def test_what_is_not_read_is_counted_by_kind(opened_with):
    with opened_with(
        FUTURE_EVENTS=("start end", [(1, 2)] * 3),
        FUTURE_POINTS=("timestamp", [(1,)]),
        FUTURE_SETTINGS=("name value", [("a", "b")]),
        OSRT_API=("start end", [(1, 2)]),
        NVTX_EVENTS=("start end eventType globalTid", [(1, 2, 150, MAIN)] * 2),
        CUPTI_ACTIVITY_KIND_OPENACC_DATA=("start end eventKind", [(1, 2, 40)]),
    ) as trace:
        count, message = note(trace, "ignored_events")
    assert count == 7
    assert message.endswith(
        ": FUTURE_EVENTS (3), NVTX_EVENTS of type 150 (2), FUTURE_POINTS (1), "
        "OpenACC events of kind 40 (1)."
    )


def test_without_its_strings_names_stay_apart_and_are_noted(opened_with):
    with opened_with(StringIds=None) as trace:
        assert rows(trace, "api", "name", "count") == [("[name 3]", 2), ("[name 4]", 1)]
        assert ("MPI:[name 5]",) in rows(trace, "regions", "name")
        assert note(trace, "missing_names")[0] == 6


def test_unknown_kinds_of_copy_and_of_memory_are_noted(opened_with):
    copy = (f"{OP} bytes copyKind srcKind dstKind", [(70, 75, 0, 7, 3, PROCESS, 64, 40, 30, 2)])
    with opened_with(CUPTI_ACTIVITY_KIND_MEMCPY=copy) as trace:
        assert rows(trace, "memory", "name", "pageable_bytes") == [("unknown", None)]
        assert note(trace, "unknown_labels")[1].endswith(": copyKind 40 (1), srcKind 30 (1).")


def test_a_packed_id_may_have_its_highest_bit_set(tmp_path):
    process = pa.array([(1 << 63) | (40 << 24)], pa.uint64())
    kernels = pa.table({"start": [1], "end": [2], "globalPid": process})
    pq.write_table(kernels, tmp_path / "CUPTI_ACTIVITY_KIND_KERNEL.parquet")
    assert record(tmp_path).pick("ops", "process") == [(40,)]


GPUS = ("id cuDevice name", [(0, 1, "big"), (1, 0, "small")])


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        ({"TARGET_INFO_GPU": GPUS}, [(None, 1, "big"), (None, 0, "small")]),
        (
            {"TARGET_INFO_GPU": GPUS, "TARGET_INFO_CUDA_DEVICE": ("gpuId cudaId pid", [(0, 0, 5)])},
            [(5, 0, "big")],
        ),
        ({"TARGET_INFO_CUDA_GPU": ("deviceId name", [(2, "old")])}, [(None, 2, "old")]),
    ],
)
def test_gpus_are_named_by_the_numbers_that_their_ops_carry(tmp_path, tables, expected):
    path = exported(tmp_path / "export", {"StringIds": TABLES["StringIds"], **tables}, "sqlite")
    assert record(path).pick("gpus", "process device name") == expected


def test_a_gpu_has_its_limits_in_the_units_of_the_store(tmp_path):
    columns = "id name smCount computeMinor maxWarpsPerSm threadsPerWarp maxShmemPerSm totalMemory"
    gpus = (columns, [(0, "T4", 40, 0, 48, 32, 65536, 0)])
    tables = {"StringIds": TABLES["StringIds"], "TARGET_INFO_GPU": gpus}
    stored = "sms compute_minor threads_per_sm warp_size shared_bytes_per_sm memory_bytes"
    path = exported(tmp_path / "export", tables, "sqlite")
    assert record(path).pick("gpus", stored) == [(40, 0, 1536, 32, 65536, None)]
