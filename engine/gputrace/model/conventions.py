"""What profilers and frameworks mean by their names."""

import re

import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow

_COMMUNICATION_KERNEL = re.compile(
    r"nccl|rccl|hccl|oneccl|msccl|cross_device_reduce|nvshmem|deep_?ep(?![a-z])"
    r"|userbuffers|moeA2A(Dispatch|Combine)"
    r"|(?<![a-z])(ccl|dpsk::ep)::"
    r"|(?-i:(?<![A-Za-z])[aA]|(?<![A-Z])A)ll[-_ ]?(reduce|gather|(to|2)[-_ ]?all)"
    r"|reduce[-_ ]?scatter",
    re.IGNORECASE,
)
_IN_ANY_COMMUNICATION_KERNEL = ("ccl", "reduce", "nvshmem", "deep", "dpsk", "all", "userb", "a2a")
"""One of these is part of each match. Looking for them is many times as fast as the search."""
_INDUCTOR_KERNEL = re.compile(r"triton_[a-z]{3}_fused_")
"""Its name lists the operators that it was made for, also a collective that runs elsewhere."""
_INNERMOST_BRACKETS = re.compile(r"<[^<>()]*>|\([^<>()]*\)")
BLIT_KERNEL = "^__amd_rocclr_(copy|fill)"

WAITING_CALL = (
    r"^((cuda|cu|hip|ze)\w*Synchronize|(cuda|cu|hip)Memcpy(?!\w*Async)"
    r"|(ur|pi)(Events?Wait|QueueFinish))"
)
DEVICE_WAIT_CALL = r"^(cuda|cu|hip)(Device|Ctx|Thread)Synchronize"
EVENT_WAIT_CALL = r"^\w*Events?(Host)?(Synchronize|Wait)"
POLLING_CALL = r"^(cuda|cu|hip)(Event|Stream)Query"
EVENT_POLLING_CALL = r"^(cuda|cu|hip)EventQuery"
STREAM_WAIT_CALL = r"^(cuda|cu|hip)StreamWaitEvent"
HOLDING_CALL = r"^(cuda|cu|hip)(LaunchHostFunc|StreamAddCallback|StreamWaitValue)"
"""These hold a stream until a host function returns, or a value is written."""
EVENT_RECORD_CALL = r"^(cuda|cu|hip)EventRecord"
LEAST_QUEUED_NS = 5_000
"""Less queued time needs no explaining: even the ops of one stream have pauses between them."""
FREEING_CALL = r"^(cuda|cu|hip)(Mem|Host)?Free(?!Async)"
"""These wait for the device, but not always."""
ALLOCATING_CALL = (
    r"^(cuda|cu|hip)(Ext|Host)?(Malloc|Free|Alloc|Register|Unregister|ModuleLoad|LibraryLoad"
    r"|Mem(Host)?(Alloc|Free|Register|Unregister|Create|Map|Unmap|Release|Address|SetAccess))"
)
LAUNCHING_CALL = r"^(cuda|cu|hip|(ur|pi)Enqueue|zeCommandListAppend)\w*Launch(?!Host)"
GRAPH_LAUNCH = r"^(cuda|cu|hip)GraphLaunch"
WHOLE_GRAPH = r"^\[CUDA graph( \d+)?\]$"
"""The name that readers give to a whole-graph record."""
GRAPH_CAPTURE = r"^(cuda|cu|hip)Stream(Begin|End)Capture"

BACKWARD_THREAD = r"(^|\()pt_autograd"
"""PyTorch writes "thread 639 (pt_autograd_0)"."""
AUTOGRAD_THREAD = rf"{BACKWARD_THREAD}|^tf_pjrt|^pjrt_async_work_runner"
"""Threads that launch for others. The last two kinds are JAX's."""
AUTOGRAD_OPERATOR = "^autograd::engine::evaluate_function"
PYTORCH_STEP = "ProfilerStep"
JAX_FUNCTION = r"^PjitFunction\("
JAX_ARRAY_READ = r"^np\.asarray\(jax\.Array\)$"
"""The range around `float(loss)`, `jax.device_get` and the like."""

NSYS_REPORT_SUFFIXES = (".nsys-rep", ".qdrep")
NCU_REPORT_SUFFIXES = (".ncu-rep", ".nsight-cuprof-report")

MPI_DOMAIN = "MPI"
"""The NVTX domain in which profilers record MPI calls as ranges."""
MPI_START_OR_END = r"^(?i:MPI_(Init(_thread)?|Finalize))$"

SAMPLE_SEPARATOR = " > "
"""In a CPU sample's name, between the program's function and the library's that it called."""
UNKNOWN_CALLER = "?"
"""Stands for the first, where the sample's stack holds no function of the program."""

RANK_IN_FILE_NAME = r"(?i)rank[-_.]?(\d{1,9})"

COUNTER_MARKERS = (", op_id = ", ", seq = ")
"""A number after one of these in a range's name is a counter. Readers lift the first two out, and
leave the `PLACEHOLDERS`, so that a million `op_id`s are not a million names."""

PLACEHOLDERS = ("{1}", "{2}")

COUNTER = rf"(?:{'|'.join(COUNTER_MARKERS)})(?:\d+|\{{[12]\}})"

INPUT_IDS = r", input_op_ids = \[.*\]"
"""Under emit_nvtx, the `op_id`s of the operators that made the inputs. They come last."""


def is_communication(kernel: str) -> bool:
    """By its own name and namespace: a GEMM may have a communication type among its arguments."""
    folded = kernel.casefold()
    if not any(part in folded for part in _IN_ANY_COMMUNICATION_KERNEL):
        return False
    if _INDUCTOR_KERNEL.match(kernel) or not _COMMUNICATION_KERNEL.search(kernel):
        return False
    removed = 1
    while removed:
        kernel, removed = _INNERMOST_BRACKETS.subn("", kernel)
    before_unclosed_bracket = re.split(r"[<(]", kernel)[0]  # Some profilers cut long names short.
    return _COMMUNICATION_KERNEL.search(before_unclosed_bracket) is not None


def without_counters(names: pa.Array) -> pa.Array:
    """`add, op_id = 7` is `add`, and `ProfilerStep#12` is `ProfilerStep`."""
    import pyarrow.compute as pc

    names = pc.replace_substring_regex(names, f"{COUNTER}|{INPUT_IDS}", "")
    return pc.replace_substring_regex(names, r"(.)#\d+$", r"\1")


def without_numbers(names: pa.Array) -> pa.Array:
    """Of names without counters. A name's only number goes if it comes last; any others become
    stars."""
    import pyarrow.compute as pc

    only_number = r"^((?:\D|\B\d)*[^\d _#:=./-])[ _#:=./-]*\d+$"
    ends_in_digit = pc.match_substring_regex(names, r"\d$")  # The pattern is slow on long names.
    shortened = pc.replace_substring_regex(names.filter(ends_in_digit), only_number, r"\1")
    names = pc.replace_with_mask(names, ends_in_digit, shortened)
    return pc.replace_substring_regex(names, r"([ _#:=./(\[-])\d+\b", r"\1*")


def around_placeholders(patterns: pa.Array) -> list[pa.Array]:
    """The text before, between and after the placeholders; empty where there are fewer."""
    import pyarrow.compute as pc

    padded = _joined(patterns, pa.scalar("".join(PLACEHOLDERS), pa.large_string()))
    pieces = pc.split_pattern_regex(padded, "|".join(map(re.escape, PLACEHOLDERS)))
    return [pc.list_element(pieces, place) for place in range(len(PLACEHOLDERS) + 1)]


def with_counters(patterns: pa.DictionaryArray, first: Array, second: Array) -> pa.Array:
    """Names as they were recorded. A counter that is `NULL` was not lifted."""
    import pyarrow.compute as pc

    pieces = around_placeholders(patterns.dictionary)
    head, middle, tail = (piece.take(patterns.indices) for piece in pieces)
    numbers = [to_arrow(counter).cast(pa.large_string()) for counter in (first, second)]
    restored = _joined(head, numbers[0], middle, numbers[1], tail)
    return pc.if_else(numbers[0].is_valid(), restored, patterns.dictionary_decode())


def _joined(*texts: pa.Array | pa.Scalar) -> pa.Array:
    import pyarrow.compute as pc

    no_separator = pa.scalar("", pa.large_string())
    return pc.binary_join_element_wise(*texts, no_separator, null_handling="replace")
