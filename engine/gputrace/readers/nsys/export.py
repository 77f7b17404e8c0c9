"""Reads each table of an export. Any may be missing, and columns go by name."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import pyarrow as pa

from gputrace.model.arrays import NULL, to_numpy
from gputrace.model.conventions import RANK_IN_FILE_NAME
from gputrace.readers.base import Sink
from gputrace.readers.nsys import mpi
from gputrace.readers.nsys import rows as convert
from gputrace.readers.nsys.contexts import Contexts
from gputrace.readers.nsys.diagnostics import capture_length, note_lost_events
from gputrace.readers.nsys.gpus import named_gpus
from gputrace.readers.nsys.nvtx import NvtxRanges
from gputrace.readers.nsys.ranks import launcher_rank, least_size, mpi_ranks
from gputrace.readers.nsys.samples import read_samples
from gputrace.readers.nsys.strings import Strings
from gputrace.readers.nsys.tables import Result, Tables
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.gpus import add_gpus
from gputrace.readers.plumbing.interleave import interleaved
from gputrace.readers.plumbing.kernel_resources import CUPTI_RESOURCES
from gputrace.readers.plumbing.synchronisations import joined_to_events
from gputrace.readers.plumbing.unread import Unread

_CUPTI = "CUPTI_ACTIVITY_KIND_"
_HOST = ("start", "end", "globalTid")
_IGNORED_ON_PURPOSE = "|".join(
    (
        # Descriptions of the capture.
        "(ANALYSIS|TARGET_INFO|ENUM)_.*|DIAGNOSTIC_EVENT",
        # The operating system.
        "OSRT_.*|SCHED_EVENTS",
        # Samples of counters, and those of the CPU, which `read_samples` counts for itself.
        "COMPOSITE_EVENTS|GENERIC_EVENTS|PMU_EVENTS|(GPU|SOC)_METRICS|NET_.*_METRIC|PERF_EVENT_.*",
        # What CUDA records beside its calls and its work.
        f"{_CUPTI}OVERHEAD",
        "CUDA_GRAPH_(NODE_)?EVENTS",
        "CUDA_GPU_MEMORY_(USAGE|POOL)_EVENTS",
        "GPU_CONTEXT_SWITCH_EVENTS|FECS_EVENTS",
    )
)


def read_export(file: InputFile, tables: Tables, sink: Sink) -> None:
    export = _Export(file, tables, sink)
    export.read_ops()
    export.read_page_faults()
    export.read_calls()
    export.read_synchronisations()
    export.read_os_calls()
    export.read_profiler_work()
    export.read_nvtx()
    export.read_mpi_calls()
    export.read_samples()
    export.read_openacc()
    export.read_thread_names()
    export.read_ranks()
    export.note_unread()
    add_gpus(sink, named_gpus(tables))
    note_lost_events(tables, sink)
    sink.describe(zero_ns=0, duration_ns=capture_length(tables))


class _Export:
    def __init__(self, file: InputFile, tables: Tables, sink: Sink) -> None:
        self._file = file
        self._tables = tables
        self._sink = sink
        self._unread = Unread()
        self._scanned: set[str] = set()
        self._strings = Strings(tables, self._unread)
        self._contexts = Contexts()
        self._mpi_records = mpi.Records(sink)
        self._gpu_users: set[int] = set()
        """Not all of the processes that have ops, but two of them if there are several."""

    def read_ops(self) -> None:
        kernel_columns = (
            *convert.KERNEL_NAMES.values(),
            *convert.KERNEL_CONFIG,
            *CUPTI_RESOURCES,
            "graphNodeId",
        )
        copy_columns = ("bytes", "copyKind", "srcKind", "dstKind", "migrationCause")
        tables = [
            self._ops("KERNEL", kernel_columns, partial(convert.kernels, self._strings)),
            self._ops("MEMCPY", copy_columns, partial(convert.copies, self._unread)),
            self._ops("MEMSET", ("bytes",), convert.memsets),
            self._graphs(),
        ]
        for rows in interleaved(tables):
            self._sink.add("ops", rows)
            processes = to_numpy(rows["process"])
            if len(processes):
                self._gpu_users |= {int(processes.min()), int(processes.max())} - {NULL}

    def _ops(
        self, table: str, columns: Sequence[str], to_rows: Callable[[pa.Table], pa.Table]
    ) -> Iterator[pa.Table]:
        def see_and_convert(rows: pa.Table) -> pa.Table:
            self._contexts.see_ops(rows)
            return to_rows(rows)

        return self._scan(_CUPTI + table, (*convert.OP, *columns), see_and_convert)

    def _graphs(self) -> Iterator[pa.Table]:
        for rows in self._ops("GRAPH_TRACE", ("graphId",), convert.graphs):
            self._sink.note("graph_level_capture", len(rows))
            yield rows

    def read_page_faults(self) -> None:
        columns = ("start", "end", "globalPid", "deviceId", "numberOfPageFaults")
        for table, to_rows in (
            ("CUDA_UM_CPU_PAGE_FAULT_EVENTS", convert.cpu_page_faults),
            ("CUDA_UM_GPU_PAGE_FAULT_EVENTS", convert.gpu_page_faults),
        ):
            self._scanned.add(table)
            for rows in self._tables.scan(table, columns, (), to_rows):
                self._sink.add("page_faults", rows)

    def read_calls(self) -> None:
        columns = (*_HOST, "eventClass", "correlationId", "nameId")
        for rows in self._scan(_CUPTI + "RUNTIME", columns, partial(convert.calls, self._strings)):
            self._sink.add("calls", rows)

    def read_synchronisations(self) -> None:
        """After `read_ops`."""

        def to_uses(rows: pa.Table) -> pa.Table:
            return convert.event_uses(self._contexts.with_devices_of_ops(rows))

        columns = (*convert.OP, "eventId", "eventSyncId")
        waits, records = (_CUPTI + name for name in ("SYNCHRONIZATION", "CUDA_EVENT"))
        self._scanned.add(records)
        for rows in joined_to_events(
            self._scan(waits, columns, to_uses),
            self._tables.scan(records, columns, (), to_uses),
            self._sink.scratch,
        ):
            self._sink.add("synchronisations", rows)

    def read_os_calls(self) -> None:
        columns = (*_HOST, "eventClass", "nameId")
        for rows in self._scan("OSRT_API", columns, partial(convert.os_calls, self._strings)):
            self._sink.add("os_calls", rows)

    def read_profiler_work(self) -> None:
        to_rows = partial(convert.profiler_work, self._strings)
        for rows in self._scan("PROFILER_OVERHEAD", (*_HOST, "nameId"), to_rows):
            self._sink.add("profiler_work", rows)

    def read_mpi_calls(self) -> None:
        """After `read_nvtx`, which may find the same calls."""
        columns = (*_HOST, "textId", "size", "recvSize")
        for table in mpi.TABLES:
            for rows in self._scan(table, columns, partial(convert.mpi_calls, self._strings)):
                self._mpi_records.add(rows)
        self._mpi_records.write_calls()

    def read_nvtx(self) -> None:
        scan = partial(self._scan, "NVTX_EVENTS", texts=["text"])
        columns = ("globalTid", "eventType", "textId", "domainId")
        to_ranges = partial(convert.nvtx, self._strings, self._unread)
        NvtxRanges(self._strings, self._mpi_records, self._sink).write(
            batches=scan(("start", "end", *columns), to_ranges),
            all_definitions=lambda: scan(columns, convert.nvtx_definitions),
        )

    def read_samples(self) -> None:
        read_samples(self._tables, self._strings, self._unread, self._sink)

    def read_openacc(self) -> None:
        columns = (*_HOST, "eventKind", "lineNo", "srcFile")
        to_regions = partial(convert.openacc, self._strings, self._unread)
        for table in ("OPENACC_OTHER", "OPENACC_DATA", "OPENACC_LAUNCH"):
            for rows in self._scan(_CUPTI + table, columns, to_regions):
                self._sink.add("regions", rows)

    def read_thread_names(self) -> None:
        for rows in self._tables.scan(
            "ThreadNames", ["globalTid", "nameId"], (), lambda rows: rows
        ):
            names = {"name": self._strings.names(rows["nameId"])}
            self._sink.add("threads", convert.process_and_thread(rows["globalTid"]) | names)

    def read_ranks(self) -> None:
        """After `read_ops`. The environment is the profiler's, and so that of one rank at most."""
        if by_process := mpi_ranks(self._tables):
            self._sink.name_ranks(by_process)
        elif len(self._gpu_users) <= 1 and (launched := launcher_rank(self._tables)):
            rank, size = launched
            # Ranks that were started one by one are each rank 0 of 1.
            if least_size(rank, size) > 1 or not re.search(RANK_IN_FILE_NAME, self._file.path.name):
                self._sink.describe(rank=rank, world_size=size)

    def note_unread(self) -> None:
        self._unread.tables(self._tables, self._scanned, _IGNORED_ON_PURPOSE)
        self._unread.note(self._sink)

    def _scan(
        self,
        table: str,
        integers: Sequence[str],
        to_rows: Callable[[pa.Table], Result],
        texts: Sequence[str] = (),
    ) -> Iterator[Result]:
        self._scanned.add(table)
        present = self._tables.columns(table)
        if present and not {"start", "end"} <= set(present):
            raise self._file.error(f"table {table} has no start and end columns")
        return self._tables.scan(table, integers, texts, to_rows)
