"""The keys and words of Chrome traces that matter, and the columns that they fill."""

from enum import IntEnum

from gputrace_kernels import json_events as kernels
from gputrace_kernels.json_events import DETAIL, IDENTITY, INTEGER, TEXT, TIME, TRIPLE

_NUMBERS = (
    "duration",
    "pid",
    "tid",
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
    "begin_ns",
    "finish_ns",
)
COLUMNS = {"phase": kernels.PHASE, "category": kernels.CATEGORY, "start_ns": kernels.START} | {
    name: kernels.FIRST_FREE_COLUMN + offset for offset, name in enumerate(_NUMBERS)
}
WIDTH = kernels.FIRST_FREE_COLUMN + len(_NUMBERS)


class Category(IntEnum):
    IGNORED = kernels.IGNORED
    FOREIGN = kernels.UNKNOWN
    KERNEL = 1
    COPY = 2
    MEMSET = 3
    CALL = 4
    REGION = 5
    OPERATOR = 6


_CATEGORIES = {
    Category.KERNEL: ("kernel",),
    Category.COPY: ("gpu_memcpy", "memcpy"),
    Category.MEMSET: ("gpu_memset", "memset"),
    Category.CALL: ("cuda_runtime", "cuda_driver", "runtime", "xpu_runtime", "xpu_driver"),
    Category.REGION: ("user_annotation",),
    Category.OPERATOR: ("cpu_op", "operator"),
    Category.IGNORED: ("python_function", "gpu_user_annotation", "cuda_sync", "overhead", "trace"),
}

_EVENT_KEYS = {
    "ph": (kernels.PHASE_WORD, kernels.PHASE),
    "cat": (kernels.CATEGORY_WORD, kernels.CATEGORY),
    "name": (TEXT, kernels.NAME),
    "ts": (TIME, kernels.START),
    "dur": (TIME, COLUMNS["duration"]),
    "pid": (IDENTITY, COLUMNS["pid"]),
    "tid": (IDENTITY, COLUMNS["tid"]),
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
    "BeginNs": (INTEGER, COLUMNS["begin_ns"]),
    "EndNs": (INTEGER, COLUMNS["finish_ns"]),
    "Index": (INTEGER, COLUMNS["correlation"]),
    "dev-id": (INTEGER, COLUMNS["device"]),
    "name": (TEXT, DETAIL),
    "kernel_details": (TEXT, DETAIL),
    "memcpy_details": (TEXT, DETAIL),
    "memset_details": (TEXT, DETAIL),
}

VOCABULARY = kernels.make_vocabulary(
    {
        kernels.EVENT_KEYS: {key: how << 8 | to for key, (how, to) in _EVENT_KEYS.items()},
        kernels.ARGUMENT_KEYS: {key: how << 8 | to for key, (how, to) in _ARGUMENT_KEYS.items()},
        kernels.PHASES: {
            "X": kernels.SPAN,
            "B": kernels.BEGIN,
            "E": kernels.END,
            "M": kernels.METADATA,
        },
        kernels.CATEGORIES: {word: code for code, words in _CATEGORIES.items() for word in words},
        kernels.ID_PREFIXES: {"": 1, "stream ": 1, "thread ": 1},
    }
)
