"""The vendor-neutral tables that every reader fills and every store holds."""

from typing import Literal

import pyarrow as pa

Content = Literal["timeline", "totals", "summary", "metrics"]
"""What a source can hold: timed events, the totals of an OpenACC log, the statistics that a
profiler printed, or hardware metrics."""


class Kind:
    """What an op is. A whole-graph record is a kernel.

    These are plain integers, since NumPy widens a whole array to compare it with an `IntEnum`.
    """

    KERNEL = 0
    COPY = 1
    MEMSET = 2


DIRECTIONS = (
    "unknown",
    "HtoD",
    "DtoH",
    "HtoA",
    "AtoH",
    "AtoA",
    "AtoD",
    "DtoA",
    "DtoD",
    "HtoH",
    "PtoP",
    "unified HtoD",
    "unified DtoH",
    "unified DtoD",
)
"""A copy's direction is stored as its position here."""

TO_GPU = DIRECTIONS.index("HtoD")
TO_HOST = DIRECTIONS.index("DtoH")
FIRST_UNIFIED_DIRECTION = DIRECTIONS.index("unified HtoD")

MIGRATION_CAUSES = (
    "unknown",
    "user prefetch",
    "page fault",
    "speculative prefetch",
    "eviction",
    "access counters",
)
"""Why unified memory moved is stored as its position here."""

ENUMERATIONS = {
    "kind": ("kernel", "copy", "memset"),
    "direction": DIRECTIONS,
    "migration_cause": MIGRATION_CAUSES,
}

CPU_PAGE_FAULTS = "CPU page faults"
GPU_PAGE_FAULTS = "GPU page faults"
"""The names in `page_faults`."""

LAUNCH_CONFIG = ("grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z")

DETAIL_COLUMNS = ("dims", "types", "arguments", "stack")
"""Texts of an operator, interned in `details`. All but the last are JSON lists, by input."""

MAX_TIME_NS = 2**62 - 1
"""Times stay within this on either side of zero, so that no difference overflows."""

_TIMED = [
    # Unique in its table. It counts in the reader's order, which breaks ties in time.
    ("id", pa.int64()),
    ("start_ns", pa.int64()),
    ("duration_ns", pa.int64()),
    ("name_id", pa.int32()),
    pa.field("process", pa.int64()),
]

# What the profiler records of a collective, on its kernel or on a range around its launch.
_COLLECTIVE = [
    # In `details`, a `gputrace.model.collectives.Record` as JSON.
    ("collective_id", pa.int32()),
    # The elements that the rank gives and gets, and the collective's number in its group.
    ("collective_in", pa.int64()),
    ("collective_out", pa.int64()),
    ("collective_seq", pa.int64()),
]

_RANGES = pa.schema(
    [
        *_TIMED,
        ("thread", pa.int64()),
        # True for a start/end range, which owns the launches of every thread.
        ("any_thread", pa.bool_()),
        # These stand for the placeholders in the name; see `conventions`.
        ("counter_1", pa.int64()),
        ("counter_2", pa.int64()),
        *_COLLECTIVE,
    ]
)

EVENT_TABLES = {
    "ops": pa.schema(
        [
            *_TIMED,
            ("kind", pa.int8()),
            ("device", pa.int64()),
            ("stream", pa.int64()),
            ("correlation", pa.int64()),
            ("base_name_id", pa.int32()),
            ("mangled_name_id", pa.int32()),
            ("direction", pa.int8()),
            ("bytes", pa.int64()),
            ("pageable", pa.bool_()),
            ("migration_cause", pa.int8()),
            *((name, pa.int64()) for name in LAUNCH_CONFIG),
            # Of one thread.
            ("registers", pa.int64()),
            # Of one block, static and dynamic; and how far off that may be, where it was rounded.
            ("shared_bytes", pa.int64()),
            ("shared_error_bytes", pa.int64()),
            # A name, where the profiler gives the op its operator itself.
            ("operator_id", pa.int32()),
            # The id of the graph that it is a node of, where the profiler gives one.
            ("graph", pa.int64()),
            *_COLLECTIVE,
        ]
    ),
    "calls": pa.schema([*_TIMED, ("thread", pa.int64()), ("correlation", pa.int64())]),
    "regions": _RANGES,
    "operators": pa.schema(
        [
            *_RANGES,
            # True where the profiler says that the autograd engine ran the operator.
            ("backward", pa.bool_()),
            *((f"{name}_id", pa.int32()) for name in DETAIL_COLUMNS),
        ]
    ),
    # Calls of the operating system and its libraries, such as `poll` and `pthread_mutex_lock`.
    "os_calls": pa.schema([*_TIMED, ("thread", pa.int64())]),
    # `bytes` is the size of the message, where the profiler gives one.
    "mpi_calls": pa.schema([*_TIMED, ("thread", pa.int64()), ("bytes", pa.int64())]),
    # Instants at which a thread's stack was sampled. Each stands for `weight_ns` of its time.
    "samples": pa.schema([*_TIMED, ("thread", pa.int64()), ("weight_ns", pa.int64())]),
    # What the waiting call with this `correlation` was about: the stream that waits or is waited
    # for, and the stream on which the call `record_correlation` recorded its event.
    "synchronisations": pa.schema(
        [
            *_TIMED,
            ("correlation", pa.int64()),
            ("device", pa.int64()),
            ("stream", pa.int64()),
            ("awaited_device", pa.int64()),
            ("awaited_stream", pa.int64()),
            ("record_correlation", pa.int64()),
        ]
    ),
    # What the profiler did for itself, such as setting up or flushing its buffers.
    "profiler_work": pa.schema([*_TIMED, ("thread", pa.int64())]),
    # Calls of Python functions and modules.
    "frames": pa.schema([*_TIMED, ("thread", pa.int64())]),
    # The two ends of a link from a forward operator to its backward one. Each is an instant at its
    # operator's start. `correlation` is a sequence number plus 1, or -1 minus the id of a flow.
    "links": pa.schema(
        [*_TIMED, ("thread", pa.int64()), ("correlation", pa.int64()), ("backward", pa.bool_())]
    ),
    # Accesses to unified memory that was elsewhere. A CPU's is an instant, and has no device.
    "page_faults": pa.schema([*_TIMED, ("device", pa.int64()), ("faults", pa.int64())]),
    # Instants at which the framework's allocator gave out `bytes`, or took them back if negative.
    "memory_events": pa.schema(
        [
            *_TIMED,
            ("thread", pa.int64()),
            ("device", pa.int64()),
            ("on_host", pa.bool_()),
            ("bytes", pa.int64()),
            ("address", pa.int64()),
            ("allocated_bytes", pa.int64()),
            ("reserved_bytes", pa.int64()),
        ]
    ),
}
"""Timed events, with names interned."""

EVIDENCE_TABLES = (
    "synchronisations",
    "os_calls",
    "mpi_calls",
    "samples",
    "profiler_work",
    "frames",
    "links",
    "page_faults",
    "memory_events",
)
"""These explain the timeline. They never make a process, nor decide when one starts or ends."""

TIMELINE_TABLES = tuple(table for table in EVENT_TABLES if table not in EVIDENCE_TABLES)

GPU_PROPERTIES = (
    "sms",
    "compute_major",
    "compute_minor",
    "memory_bytes",
    "warp_size",
    # The most that one SM holds at a time.
    "threads_per_sm",
    "blocks_per_sm",
    "registers_per_sm",
    "shared_bytes_per_sm",
)

_PLACE = [
    ("name", pa.string()),
    ("file", pa.string()),
    ("function", pa.string()),
    ("line", pa.int64()),
    ("count", pa.int64()),
]

PLAIN_TABLES = {
    "threads": pa.schema([("process", pa.int64()), ("thread", pa.int64()), ("name", pa.string())]),
    # `device` counts as in `ops`. A row with no process holds for every process.
    "gpus": pa.schema(
        [
            ("process", pa.int64()),
            ("device", pa.int64()),
            ("name", pa.string()),
            *((name, pa.int64()) for name in GPU_PROPERTIES),
        ]
    ),
    # Logs with totals but no timestamps fill these two.
    "region_totals": pa.schema(
        [
            *_PLACE,
            ("ops", pa.int64()),
            ("region_ns", pa.int64()),
            ("kernel_ns", pa.int64()),
            ("data_ns", pa.int64()),
            ("init_ns", pa.int64()),
        ]
    ),
    "kernel_totals": pa.schema(
        [
            *_PLACE,
            ("total_ns", pa.int64()),
            ("min_ns", pa.int64()),
            ("max_ns", pa.int64()),
            ("elapsed_ns", pa.int64()),
            ("grid", pa.string()),
            ("block", pa.string()),
        ]
    ),
    # The rows of a profiler's summary. `category` is `kernel`, `memory`, `api` or `page_faults`.
    "summary_rows": pa.schema(
        [
            ("category", pa.string()),
            ("name", pa.string()),
            ("mangled_name", pa.string()),
            ("process", pa.int64()),
            ("device", pa.int64()),
            ("grid", pa.string()),
            ("block", pa.string()),
            ("count", pa.int64()),
            ("total_ns", pa.int64()),
            ("median_ns", pa.float64()),
            ("min_ns", pa.int64()),
            ("max_ns", pa.int64()),
            ("stddev_ns", pa.float64()),
            ("bytes", pa.int64()),
            ("median_bytes", pa.float64()),
            ("min_bytes", pa.int64()),
            ("max_bytes", pa.int64()),
            ("stddev_bytes", pa.float64()),
        ]
    ),
    # One row: the time that a summary's percentages imply beyond its rows. Null where unknown.
    "summary_missing": pa.schema(
        [
            ("kernel_time_ns", pa.int64()),
            ("gpu_time_ns", pa.int64()),
            ("api_time_ns", pa.int64()),
            ("listed_time_ns", pa.int64()),
        ]
    ),
    # In base units. Rows with a line or an instruction break a launch's total down.
    "metrics": pa.schema(
        [
            # Shared by the rows of one launch, or of one summary, whose `value` is a mean.
            ("record", pa.int64()),
            ("name", pa.string()),
            ("launch", pa.int64()),
            ("launches", pa.int64()),
            ("process", pa.int64()),
            ("device", pa.int64()),
            ("metric", pa.string()),
            ("unit", pa.string()),
            ("value", pa.float64()),
            ("min", pa.float64()),
            ("max", pa.float64()),
            ("text", pa.string()),
            ("file", pa.string()),
            ("line", pa.int64()),
            ("code", pa.string()),
            ("address", pa.string()),
            ("instruction", pa.string()),
        ]
    ),
    # What the profiler's own rules say of a record of `metrics`, in their order and their words.
    "rule_messages": pa.schema(
        [
            ("record", pa.int64()),
            ("name", pa.string()),
            ("launch", pa.int64()),
            ("position", pa.int64()),
            ("section", pa.string()),
            ("rule", pa.string()),
            ("severity", pa.string()),
            ("message", pa.string()),
            ("speedup_pct", pa.float64()),
            ("speedup_scope", pa.string()),
        ]
    ),
}
"""Tables that are stored as they are given."""

SCHEMAS = {
    **EVENT_TABLES,
    **PLAIN_TABLES,
    "names": pa.schema([("name_id", pa.int32()), ("name", pa.large_string())]),
    "details": pa.schema([("detail_id", pa.int32()), ("text", pa.large_string())]),
}
"""Every table of a store. The id of a name or a detail is its row."""
