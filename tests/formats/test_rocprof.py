from types import SimpleNamespace

import pytest

import gputrace
from formats.recording import database, record, write
from formats.rocpd_files import rocpd_file
from gputrace.errors import InputError
from gputrace.readers.plumbing.sqlite import views
from support.traces import rows

TIMES = "Correlation_Id,Start_Timestamp,End_Timestamp"
HOST = f"Domain,Function,Process_Id,Thread_Id,{TIMES}"
V1 = "Index,KernelName,gpu-id,queue-id,pid,grd,wgr,BeginNs,EndNs"


def test_v1_csv(tmp_path):
    path = write(tmp_path / "r.csv", V1, '0,"f(int, int) [clone .kd]",2,1,9,1000,256,10,30')
    assert record(path).pick("ops", "name device stream process grid_x block_x end_ns") == [
        ("f(int, int)", 2, 1, 9, 4, 256, 30)
    ]


def test_v1_database_wins_over_its_csv_and_counts_a_kernel_once(tmp_path):
    event = "BeginNs EndNs pid Name Index"
    path = database(
        tmp_path / "r.db",
        KERN=("BeginNs EndNs pid KernelName gpu-id", (10, 30, 9, '"f.kd"', 2)),
        OPS=(f"{event} dev-id", (10, 30, 9, "f", 5, 2), (31, 40, 9, '"<barrier packet>"', 6, 2)),
        COPY=(f"{event} dev-id", (50, 60, 9, "CopyDeviceToHost", 7, 2)),
        HIP=(f"{event} tid", (2, 4, 9, "hipLaunchKernel", 5, 3)),
        HSA=(f"{event} tid", (1, 2, 9, "hsa_init", 5, 3), (3, 3, 9, "hsa_dispatch", 6, 3)),
        rocTX=(f"{event} tid __lane", (1, 70, 9, "all", 0, 3, 0), (5, 6, 9, "mark", 1, 3, 3)),
    )
    run = record(write(tmp_path / "r.csv", V1, "0,f.kd,2,1,9,1,1,10,30"), path)
    assert run.pick("ops", "name correlation") == [("f", 5), ("Memcpy DtoH", 7)]
    assert run.pick("calls", "name correlation") == [("hipLaunchKernel", 5), ("hsa_init", None)]
    assert run.pick("regions", "name any_thread") == [("all", True)]
    assert run.notes == {"duplicate_input": 1}


def test_v3_files_form_one_run(tmp_path):
    run = record(
        write(
            tmp_path / "1_kernel_trace.csv",
            f"Agent_Id,Queue_Id,Stream_Id,Kernel_Name,{TIMES},Workgroup_Size_Y,Grid_Size_Y",
            "Agent 4,1,2,f,5,10,20,8,20",
        ),
        write(
            tmp_path / "1_memory_copy_trace.csv",
            f"Direction,Source_Agent_Id,Destination_Agent_Id,{TIMES}",
            "MEMORY_COPY_HOST_TO_DEVICE,Agent 0,Agent 4,6,30,40",
            "DEVICE_TO_HOST,4,0,7,50,60",
        ),
        write(tmp_path / "1_hip_api_trace.csv", HOST, "HIP_RUNTIME_API,hipLaunchKernel,9,3,5,2,4"),
        write(
            tmp_path / "1_marker_api_trace.csv",
            HOST,
            "MARKER_CORE_API,mark,9,3,1,1,1",
            "MARKER_CONTROL_API,roctxProfilerPause,9,3,2,1,2",
            "MARKER_CORE_API,pushed,9,3,3,1,8",
            "MARKER_CORE_API,started,9,0,4,1,9",
        ),
    )
    assert run.pick("ops", "name device stream grid_y correlation") == [
        ("f", 4, 2, 3, 5),
        ("Memcpy HtoD", 4, None, None, 6),
        ("Memcpy DtoH", 4, None, None, 7),
    ]
    assert run.pick("calls", "name process") == [("hipLaunchKernel", run.facts["process"])]
    assert run.pick("regions", "name any_thread") == [("pushed", False), ("started", True)]


def test_counter_rows_are_not_taken_for_kernels(tmp_path):
    header = f"Agent_Id,Kernel_Name,Counter_Name,Counter_Value,{TIMES}"
    with pytest.raises(InputError, match="rocprofv3 --runtime-trace"):
        record(write(tmp_path / "c.csv", header, "1,f,A,1,1,10,20", "1,f,B,1,1,10,20"))


def test_rocpd_views(tmp_path):
    event = "name start end pid tid stack_id"
    path = database(
        tmp_path / "1_results.db",
        "CREATE VIEW kernels AS SELECT * FROM rocpd_k;"
        "CREATE VIEW memory_copies AS SELECT * FROM rocpd_m;"
        "CREATE VIEW regions AS SELECT * FROM rocpd_r;",
        rocpd_k=(
            f"{event} agent_abs_index grid_x workgroup_x",
            ("f.kd", 10, 20, 9, 3, 5, 4, 64, 8),
        ),
        rocpd_m=(
            f"{event} size src_agent_abs_index dst_agent_abs_index",
            ("MEMORY_COPY_HOST_TO_DEVICE", 30, 40, 9, 3, 6, 512, 0, 4),
        ),
        rocpd_r=(
            f"{event} category extdata",
            ("hipLaunchKernel", 2, 4, 9, 3, 5, "HIP_RUNTIME_API_EXT", "{}"),
            ("roctxThreadRangeA", 1, 8, 9, 3, 1, "MARKER_CORE_RANGE_API", '{"message": "step"}'),
            ("plain", 1, 9, 9, 3, 2, "MARKER_CORE_API", None),
        ),
    )
    run = record(path)
    assert run.pick("ops", "name process device grid_x bytes correlation") == [
        ("f", 9, 4, 8, None, 5),
        ("Memcpy HtoD", 9, 4, None, 512, 6),
    ]
    assert run.pick("calls", "name thread correlation") == [("hipLaunchKernel", 3, 5)]
    assert run.pick("regions", "name thread") == [("step", 3), ("plain", 3)]


KERNELS = f"Agent_Id,Thread_Id,Kernel_Name,{TIMES}"
COPIES = f"Direction,Source_Agent_Id,Destination_Agent_Id,{TIMES}"
AGENTS = (
    "Node_Id,Logical_Node_Id,Agent_Type,Name,Product_Name",
    "0,0,CPU,EPYC,EPYC",
    "1,1,GPU,gfx942,MI300X",
    "2,2,GPU,gfx90a,",
)


def test_v3_tells_the_processes_of_one_file_by_their_guid(tmp_path):
    write(
        tmp_path / "out_regions_trace.csv",
        f"Guid,{HOST}",
        "a,HIP_RUNTIME_API,hipMemcpy,50,50,1,1,2",
        "b,HIP_RUNTIME_API,hipMemcpy,60,60,1,1,2",
    )
    write(
        tmp_path / "out_kernel_trace.csv", f"Guid,{KERNELS}", "a,2,51,f,2,9,12", "b,3,60,f,2,9,12"
    )
    copies = ("a,HOST_TO_DEVICE,0,2,1,3,9", "b,HOST_TO_DEVICE,0,3,1,3,9")
    write(tmp_path / "out_memory_copy_trace.csv", f"Guid,{COPIES}", *copies)
    with gputrace.open(tmp_path) as trace:
        assert rows(trace, "devices", "process", "device", "busy_ns", "idle_ns") == [
            (50, 2, 9, 0),
            (60, 3, 9, 0),
        ]


@pytest.mark.parametrize("prefix", ["", "1_", "kernel_trace_", "hip_api_trace-", "my_api_"])
def test_v3_runs_with_any_prefix_stay_whole_and_apart(tmp_path, prefix):
    for each in (prefix, f"{prefix}2_"):
        write(tmp_path / f"{each}kernel_trace.csv", KERNELS, "1,3,f,5,10,20")
        write(tmp_path / f"{each}hip_api_trace.csv", HOST, "HIP,hipLaunchKernel,9,3,5,2,4")
        write(tmp_path / f"{each}agent_info.csv", *AGENTS)
    with gputrace.open(tmp_path) as trace:
        assert rows(trace, "devices", "process", "ops", "gpu") == [(9, 1, "MI300X")] * 2
        assert not trace.notes


@pytest.mark.parametrize(("agent", "first"), [("Agent 1", 1), ("GPU 0", 0)])
def test_v3_gpus_are_numbered_as_in_the_trace(tmp_path, agent, first):
    kernels = write(tmp_path / "1_kernel_trace.csv", KERNELS, f"{agent},3,f,5,10,20")
    run = record(kernels, write(tmp_path / "1_agent_info.csv", *AGENTS))
    assert run.pick("gpus", "device name") == [(first, "MI300X"), (first + 1, "gfx90a")]


def test_v3_counts_the_traces_and_labels_that_it_does_not_know(tmp_path):
    write(tmp_path / "1_memory_copy_trace.csv", COPIES, "SIDEWAYS,0,1,1,3,9", "NONE,0,1,2,9,12")
    scratch = ["SCRATCH_MEMORY,ALLOC,1,0,1,2"] * 2
    write(tmp_path / "1_scratch_memory_trace.csv", f"Kind,Operation,Agent_Id,{TIMES}", *scratch)
    write(tmp_path / "1_future_trace.csv", TIMES, "0,1,2")
    write(tmp_path / "2_agent_info.csv", *AGENTS)
    with gputrace.open(tmp_path) as trace:
        notes = {note.code: note.message for note in trace.notes}
    assert notes["ignored_events"].endswith(
        "SCRATCH_MEMORY (2), events of kind 1_future_trace (1)."
    )
    assert notes["unknown_labels"].endswith(": copy 'SIDEWAYS' (1).")
    assert notes["ignored_files"].endswith("2_agent_info.csv")


def test_v1_counts_its_other_tables(tmp_path):
    kernels = ("BeginNs EndNs pid KernelName gpu-id", (10, 30, 9, "f", 2))
    path = database(tmp_path / "r.db", KERN=kernels, KFD=("BeginNs EndNs", (1, 2), (3, 4)))
    assert record(path).notes == {"ignored_events": 2}


@pytest.fixture
def rocpd(tmp_path):
    """As in a real file, the views go through one more view, and join away some rows."""
    return database(
        tmp_path / "1_results.db",
        "CREATE VIEW rocpd_kernel_dispatch AS SELECT * FROM rocpd_kernel_dispatch_a1;"
        "CREATE VIEW rocpd_info_agent AS SELECT * FROM rocpd_info_agent_a1;"
        "CREATE VIEW kernels AS SELECT K.name, start, end, absolute_index AS agent_abs_index"
        " FROM rocpd_kernel_dispatch K JOIN rocpd_info_agent A ON A.id = agent_id",
        rocpd_kernel_dispatch_a1=("name start end agent_id", ("f", 1, 2, 8), ("f", 3, 4, 99)),
        rocpd_info_agent_a1=(
            "id absolute_index type product_name",
            (7, 0, "CPU", "EPYC"),
            (8, 4, "GPU", "MI300X"),
        ),
        rocpd_info_thread_a1=("start end", (1, 9)),
        rocpd_memory_allocate_a1=("start end", (1, 2), (3, 4)),
    )


def test_rocpd_names_its_gpus_and_counts_what_its_views_do_not_show(rocpd):
    with gputrace.open(rocpd) as trace:
        assert rows(trace, "devices", "device", "gpu", "ops") == [(4, "MI300X", 1)]
        (message,) = (note.message for note in trace.notes if note.code == "ignored_events")
    assert message.endswith(
        ": rocpd_memory_allocate_a1 (2), rows missing from the view kernels (1)."
    )


def test_a_large_rocpd_database_is_read_by_ranges_to_the_same_answer(tmp_path, monkeypatch):
    def answer(store):
        with gputrace.open(path, store=tmp_path / store, threads=3) as trace:
            return trace.aggregate().reports, trace.notes

    launches = [
        SimpleNamespace(
            id=at, name=f"k{at % 7}", call_start=at, call_end=at + 5, start=at + 9, end=at + 49
        )
        for at in range(100, 20_100, 100)
    ]
    path = rocpd_file(tmp_path / "1_results.db", launches)
    reports, notes = answer("whole")
    ranges = []
    rows_in = views.rows_in
    monkeypatch.setattr(views, "IDS_AT_ONCE", 64)
    monkeypatch.setattr(views, "rows_in", lambda q, ids: ranges.append(ids) or rows_in(q, ids))
    assert answer("ranges") == (reports, notes)
    assert len(ranges) == 8
    assert sum(reports["kernels"]["total_ns"].to_pylist()) == 200 * 40
    assert reports["api"]["count"].to_pylist() == [200]


def test_a_run_that_is_there_as_rocpd_and_as_csv_counts_once(rocpd):
    write(rocpd.with_name("1_kernel_trace.csv"), KERNELS, "4,3,f,5,1,2")
    with gputrace.open(rocpd.parent) as trace:
        assert rows(trace, "kernels", "name", "count") == [("f", 1)]
        assert "ignored_files" in [note.code for note in trace.notes]
