"""The keys and words of Chrome traces that matter, and the columns that they fill."""

from collections.abc import Mapping
from enum import IntEnum

from gputrace.model.arrays import Array
from gputrace_kernels import json_events as kernels
from gputrace_kernels.json_events import IDENTITY, INTEGER, LIST, TEXT, TIME, TRIPLE

_NUMBERS = (
    "duration",
    "tid",
    "id",
    "forward_thread",
    "device",
    "stream",
    "correlation",
    "bytes",
    "grid_x",
    "grid_y",
    "grid_z",
    "block_x",
    "block_y",
    "block_z",
    "registers",
    "shared_bytes",
    "begin_ns",
    "finish_ns",
    "sequence",
    "memory_device_type",
    "memory_device",
    "memory_bytes",
    "address",
    "allocated_bytes",
    "reserved_bytes",
    "awaited_stream",
    "record_correlation",
)
_PID = kernels.FIRST_FREE_COLUMN
_DETAIL = _PID + 2
_LABEL = _DETAIL + 3
_DIMS = _LABEL + 3
_TYPES = _DIMS + 2
_ARGUMENTS = _TYPES + 2
_COLLECTIVE = _ARGUMENTS + 2
_TYPE = _COLLECTIVE + 3
_GROUP = _TYPE + 3
_GROUP_RANKS = _GROUP + 3
_FIRST_NUMBER = _GROUP_RANKS + 3

TEXTS = {
    "name": kernels.NAME,
    "detail": _DETAIL,
    "label": _LABEL,
    "collective": _COLLECTIVE,
    "type": _TYPE,
    "group": _GROUP,
    "group_ranks": _GROUP_RANKS,
}
"""The `detail` of an operator is its call stack."""
LISTS = {"dims": _DIMS, "types": _TYPES, "arguments": _ARGUMENTS}
COLUMNS = {
    "phase": kernels.PHASE,
    "category": kernels.CATEGORY,
    "start_ns": kernels.START,
    "pid": _PID,
    **{name: _FIRST_NUMBER + offset for offset, name in enumerate(_NUMBERS)},
}
# Wider rows are slower, and no collective is a memory event, so the two share columns.
COLUMNS |= {
    "collective_in": COLUMNS["memory_bytes"],
    "collective_out": COLUMNS["address"],
    "collective_seq": COLUMNS["allocated_bytes"],
    "group_size": COLUMNS["reserved_bytes"],
}
WIDTH = _FIRST_NUMBER + len(_NUMBERS)


class Category(IntEnum):
    """What an event is, if PyTorch wrote it."""

    KERNEL = 1
    COPY = 2
    MEMSET = 3
    CALL = 4
    REGION = 5
    OPERATOR = 6
    PROFILER = 7
    OVERHEAD = 8


FRAME = kernels.FIRST_LINKING - 1
"""The category of Python frames."""
SYNCHRONISATION = FRAME - 1
LAUNCH_FLOW = kernels.FIRST_LINKING
BACKWARD_FLOW = kernels.FIRST_LINKING + 1
FLOW_SPELLINGS = {LAUNCH_FLOW: "DataFlow", BACKWARD_FLOW: "fwdbwd"}

_BACKENDS = ("cuda", "xpu", "mtia", "glow", "privateuse1", "musa", "gcu")
_CALLS = [f"{backend}_{layer}" for backend in _BACKENDS for layer in ("runtime", "driver")]

# Kineto's other activity types are counted as ignored events, like any that it may add:
# collective_comm, cuda_profiler_range, mtia_insight, mtia_counters and xpu_scope_profiler.
_CATEGORIES = {
    "kernel": Category.KERNEL,
    "mtia_ccp_events": Category.KERNEL,
    "gpu_memcpy": Category.COPY,
    "gpu_memset": Category.MEMSET,
    **dict.fromkeys([*_CALLS, "hpu_op"], Category.CALL),
    "user_annotation": Category.REGION,
    "cpu_op": Category.OPERATOR,
    "python_function": FRAME,
    "cuda_sync": SYNCHRONISATION,
    "gpu_user_annotation": kernels.IGNORED,
    "xpu_sync": kernels.IGNORED,
    "cuda_event": kernels.IGNORED,
    "external_correlation": kernels.IGNORED,
    "dataflow": LAUNCH_FLOW,
    "fwdbwd": BACKWARD_FLOW,
    "forward_backward": BACKWARD_FLOW,
}

COMMON_WORD = 16
"""Added to the code of a category that any program might use in a sense of its own."""

_COMMON_WORDS = {
    "memcpy": Category.COPY,
    "memset": Category.MEMSET,
    "runtime": Category.CALL,
    "operator": Category.OPERATOR,
    "trace": Category.PROFILER,
    "overhead": Category.OVERHEAD,
}

_PHASES = {
    "X": kernels.SPAN,
    "B": kernels.BEGIN,
    "E": kernels.END,
    **dict.fromkeys("bS", kernels.ASYNC_BEGIN),
    **dict.fromkeys("eF", kernels.ASYNC_END),
    "M": kernels.METADATA,
    "s": kernels.FLOW_START,
    **dict.fromkeys("tf", kernels.FLOW_END),
    **dict.fromkeys("iI", kernels.INSTANT),
    # Marks, steps of asynchronous spans, counters and snapshots of objects.
    **dict.fromkeys("nRTpCNOD", kernels.POINT),
}

_EVENT_KEYS = {
    "ph": (kernels.PHASE_WORD, kernels.PHASE),
    "cat": (kernels.CATEGORY_WORD, kernels.CATEGORY),
    "name": (TEXT, kernels.NAME),
    "ts": (TIME, kernels.START),
    "dur": (TIME, COLUMNS["duration"]),
    "pid": (kernels.IDENTITY_WORD, COLUMNS["pid"]),
    "tid": (IDENTITY, COLUMNS["tid"]),
    "id": (IDENTITY, COLUMNS["id"]),
    "args": (kernels.ARGUMENTS, 0),
}

_ARGUMENT_KEYS = {
    "device": (INTEGER, COLUMNS["device"]),
    "stream": (INTEGER, COLUMNS["stream"]),
    "correlation": (INTEGER, COLUMNS["correlation"]),
    "correlation_id": (INTEGER, COLUMNS["correlation"]),
    "bytes": (INTEGER, COLUMNS["bytes"]),
    "grid": (TRIPLE, COLUMNS["grid_x"]),
    "block": (TRIPLE, COLUMNS["block_x"]),
    "registers per thread": (INTEGER, COLUMNS["registers"]),
    "shared memory": (INTEGER, COLUMNS["shared_bytes"]),
    "BeginNs": (INTEGER, COLUMNS["begin_ns"]),
    "EndNs": (INTEGER, COLUMNS["finish_ns"]),
    "Index": (INTEGER, COLUMNS["correlation"]),
    "dev-id": (INTEGER, COLUMNS["device"]),
    "Fwd thread id": (INTEGER, COLUMNS["forward_thread"]),
    "Sequence number": (INTEGER, COLUMNS["sequence"]),
    "Input Dims": (LIST, LISTS["dims"]),
    "Input dims": (LIST, LISTS["dims"]),
    "Input type": (LIST, LISTS["types"]),
    "Concrete Inputs": (LIST, LISTS["arguments"]),
    "Call stack": (TEXT, TEXTS["detail"]),
    "Collective name": (TEXT, TEXTS["collective"]),
    "dtype": (TEXT, TEXTS["type"]),
    "Process Group Name": (TEXT, TEXTS["group"]),
    "Process Group Ranks": (TEXT, TEXTS["group_ranks"]),
    "Group size": (INTEGER, COLUMNS["group_size"]),
    "In msg nelems": (INTEGER, COLUMNS["collective_in"]),
    "Out msg nelems": (INTEGER, COLUMNS["collective_out"]),
    "Seq": (INTEGER, COLUMNS["collective_seq"]),
    "Device Type": (INTEGER, COLUMNS["memory_device_type"]),
    "Device Id": (INTEGER, COLUMNS["memory_device"]),
    "Bytes": (INTEGER, COLUMNS["memory_bytes"]),
    "Addr": (INTEGER, COLUMNS["address"]),
    "Total Allocated": (INTEGER, COLUMNS["allocated_bytes"]),
    "Total Reserved": (INTEGER, COLUMNS["reserved_bytes"]),
    "wait_on_stream": (INTEGER, COLUMNS["awaited_stream"]),
    "wait_on_cuda_event_record_corr_id": (INTEGER, COLUMNS["record_correlation"]),
    "name": (TEXT, TEXTS["label"]),
    "args": (TEXT, TEXTS["detail"]),
    "kernel_details": (TEXT, TEXTS["detail"]),
    "memcpy_details": (TEXT, TEXTS["detail"]),
    "memset_details": (TEXT, TEXTS["detail"]),
}


def vocabulary_of(arguments: Mapping[str, tuple[int, int]], categories: dict[str, int]) -> Array:
    """`arguments` says how each key is read, and into which column."""
    return kernels.make_vocabulary(
        {
            kernels.EVENT_KEYS: {key: how << 8 | to for key, (how, to) in _EVENT_KEYS.items()},
            kernels.ARGUMENT_KEYS: {key: how << 8 | to for key, (how, to) in arguments.items()},
            kernels.PHASES: _PHASES,
            kernels.CATEGORIES: categories,
            kernels.ID_PREFIXES: {"": 1, "stream ": 1, "thread ": 1},
        }
    )


VOCABULARY = vocabulary_of(
    _ARGUMENT_KEYS, _CATEGORIES | {word: COMMON_WORD + code for word, code in _COMMON_WORDS.items()}
)
