"""SQLite files of the kinds that the generator does not write."""

import struct

from formats.recording import database
from formats.rocpd_files import rocpd_file
from inputs.launches import PROCESS, THREAD, launches
from support.nsys import exported

SHARE = 20
ROCPD_SHARE = 5
"""Its views must be large enough to be read by ranges."""


def _numbered_names(work):
    return {name: number for number, name in enumerate({each.name: None for each in work}, 1)}


def _system_events(folder, events):
    """An Nsight Systems export of MPI and OS calls, page faults and migrations."""
    work = list(launches(events // SHARE))
    process = PROCESS << 24
    thread = process | THREAD
    tables = {
        "StringIds": ("id value", [(1, "solve"), (2, "MPI_Send"), (3, "poll")]),
        "CUPTI_ACTIVITY_KIND_KERNEL": (
            "start end deviceId globalPid demangledName",
            [(each.start, each.end, 0, process, 1) for each in work],
        ),
        "CUPTI_ACTIVITY_KIND_MEMCPY": (
            "start end deviceId globalPid bytes copyKind migrationCause",
            [(each.call_end, each.start, 0, process, 4096, 11, 2) for each in work],
        ),
        "CUDA_UM_GPU_PAGE_FAULT_EVENTS": (
            "start end deviceId globalPid numberOfPageFaults",
            [(each.call_end, each.start, 0, process, 7) for each in work],
        ),
        "MPI_P2P_EVENTS": (
            "start end globalTid textId size",
            [(each.call_start, each.call_end, thread, 2, 64) for each in work],
        ),
        "OSRT_API": (
            "start end eventClass globalTid nameId",
            [(each.start, each.end, 27, thread, 3) for each in work],
        ),
    }
    return exported(folder / "system.sqlite", tables)


def _unnamed_domain(folder, events):
    """An Nsight Systems export whose ranges include NCCL's, with no record of their domain."""
    thread = PROCESS << 24 | THREAD
    ranges = [
        (start, start + 5, 59, f"aten::mm, op_id = {start}", thread, int(start % 400 == 0))
        for start in range(10, 10 * (events // 2), 10)
    ]
    tables = {
        "StringIds": ("id value", [(1, "solve")]),
        "NVTX_EVENTS": ("start end eventType text globalTid domainId", ranges),
    }
    return exported(folder / "domain.sqlite", tables)


def _nvprof(folder, events):
    work = list(launches(events // SHARE))
    ids = _numbered_names(work)
    thread = struct.pack("<II", PROCESS, THREAD)
    return database(
        folder / "run.nvvp",
        StringTable=("_id_ value", (0, ""), *((number, name) for name, number in ids.items())),
        CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL=(
            "start end deviceId streamId correlationId name",
            *((each.start, each.end, 0, 7, each.id, ids[each.name]) for each in work),
        ),
        CUPTI_ACTIVITY_KIND_RUNTIME=(
            "start end cbid processId threadId correlationId",
            *((each.call_start, each.call_end, 211, PROCESS, THREAD, each.id) for each in work),
        ),
        CUPTI_ACTIVITY_KIND_MARKER=(
            "flags timestamp id objectId name domain",
            *((2, each.call_start, each.id, thread, 1, 0) for each in work[::10]),
            *((4, each.end, each.id, thread, 0, 0) for each in work[::10]),
        ),
    )


def _rocprof(folder, events):
    work = list(launches(events // SHARE))
    return database(
        folder / "results.db",
        OPS=(
            "BeginNs EndNs pid Name Index dev-id",
            *((each.start, each.end, PROCESS, each.name, each.id, 2) for each in work),
        ),
        HIP=(
            "BeginNs EndNs pid Name Index tid",
            *(
                (each.call_start, each.call_end, PROCESS, "hipLaunchKernel", each.id, THREAD)
                for each in work
            ),
        ),
    )


def _rocpd(folder, events):
    return rocpd_file(folder / "1_results.db", list(launches(events // ROCPD_SHARE)))


WRITERS = {
    "system-events": _system_events,
    "unnamed-domain": _unnamed_domain,
    "nvprof-database": _nvprof,
    "rocprof-database": _rocprof,
    "rocpd": _rocpd,
}
