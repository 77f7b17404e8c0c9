"""What PyTorch, serving engines and offloading compilers mean by their names."""

import json
import re
import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

MODULE_PREFIX = "nn.Module: "
GARBAGE_COLLECTION = "Python GC"
"""A frame that PyTorch records with `record_python_gc_info`."""
BATCH_OF_WORKERS = r"^enumerate\(DataLoader\)#_MultiProcessing"
"""The range in which a DataLoader with workers gives its next batch."""
OPTIMIZER_RANGE = r"^Optimizer\.|^\W*(?i:optimi[sz]er)(?![A-Za-z])"

SERVING_STEP = "step"
"""What a user may call every step of a serving engine, whatever its name."""
SERVING_PHASES = ("prefill", "decode", "mixed")

_VLLM_STEPS = (
    re.compile(r"execute_(?:\d+_)?context_(\d+)\(.*\)_generation_(\d+)\("),
    re.compile(r"execute_new_(\d+)_cached_(\d+)$"),
)
"""Each counts the requests that read their prompt, then those that generate. The second is older,
and counts a long prompt's later chunks with the latter."""
_SGLANG_PHASES = {
    "EXTEND": "prefill",
    "PREFILL": "prefill",
    "SPLIT_PREFILL": "prefill",
    "MIXED": "mixed",
    "DECODE": "decode",
    "TARGET_VERIFY": "decode",
    "VERIFY": "decode",
    # A draft model runs in both phases, and its steps are far shorter than either's.
    **dict.fromkeys(("DRAFT", "DRAFT_EXTEND", "DRAFT_EXTEND_V2")),
    **dict.fromkeys(("IDLE", "PREBUILT", "DLLM_EXTEND")),
}
_SGLANG_STEP = re.compile(rf"step\[({'|'.join(_SGLANG_PHASES)})[ \]]", re.IGNORECASE)

_FRAME = re.compile(r"(.+)\(\d+\): ")
_INSTALLED = re.compile(r".*/(?:site-packages|dist-packages|lib(?:64)?/python[\d.]*t?|Lib)/")
_PYTORCH_PACKAGES = frozenset({"torch", "functorch", "torchgen"})
_INTERACTIVE = ("<stdin>", "<ipython-input-", "<python-input-")
_BLOCKING_FRAME = re.compile(
    r"<built-in (function (sleep|select|waitpid)>"
    r"|method (acquire of _(thread|multiprocessing)\.|get of _queue\.|poll of select\."
    r"|(recv\w*|_accept) of socket ))"
)

_OFFLOADED_KERNELS = (
    re.compile(
        r"^(?:__omp_offloading_[0-9a-f]+_[0-9a-f]+_)(?P<function>.+)_l(?P<line>\d+)(?:_\w+)?$"
    ),
    re.compile(r"^(?:nvkernel_|__nv_)(?P<function>.+?)_+F\d+L(?P<line>\d+)_\w+$"),
    re.compile(r"^(?P<function>\w+?)_(?P<line>\d+)(?:_gpu(?:__?red|_\d+)?)(?:\(.*\))?$"),
    re.compile(r"^(?P<function>.+?)_?\$ck_L(?P<line>\d+)_\w+$"),
)
"""Of Clang's and NVIDIA's OpenMP, NVIDIA's OpenACC, and Cray's compilers."""

_NVTX_OPERATOR = re.compile(r"aten::|[a-z_]\w*::\w.*, (?:op_id|seq) = ")
_NVTX_ARGUMENTS = re.compile(r", (?:op_id|seq|sizes|input_op_ids) = .*", re.DOTALL)
_NVTX_SIZES = re.compile(r", sizes = (\[[\[\]\d, -]*\])")


def serving_phase(region: str) -> str | None:
    """One of `SERVING_PHASES`, if vLLM or SGLang named a step so."""
    if found := _SGLANG_STEP.match(region):
        return _SGLANG_PHASES.get(found[1].upper())
    for pattern in _VLLM_STEPS:
        if found := pattern.match(region):
            prompts, generating = map(int, found.groups())
            if prompts:
                return "mixed" if generating else "prefill"
            return "decode" if generating else None
    return None


def is_serving_step(region: str) -> bool:
    """A step with no requests is one too, and has no phase."""
    return any(pattern.match(region) for pattern in (_SGLANG_STEP, *_VLLM_STEPS))


def is_module(frame: str) -> bool:
    return frame.startswith(MODULE_PREFIX)


def is_own_frame(frame: str) -> bool:
    """Whether it lies in a Python file outside PyTorch and the standard library. The garbage
    collector counts too, or the function that it interrupts would be blamed."""
    found = _FRAME.match(frame)
    if not found:
        return frame == GARBAGE_COLLECTION
    path = found[1].replace("\\", "/")
    if path.startswith("<"):
        return path.startswith(_INTERACTIVE)
    if "torchinductor_" in path:
        return False
    # The profiler cuts off the folders of the import path, where it knows them.
    package = _INSTALLED.sub("", path).split("/")[0].removesuffix(".py")
    return package not in _PYTORCH_PACKAGES and package not in sys.stdlib_module_names


def is_blocking_frame(frame: str) -> bool:
    """Whether it only sleeps, or waits for a lock, a queue, a socket or a process."""
    return _BLOCKING_FRAME.match(frame) is not None


def frames_of_call_stack(text: str) -> list[str]:
    """The `Call stack` argument of an older PyTorch, outermost first."""
    return [frame.strip() for frame in reversed(text.split(";")) if frame.strip()]


def frame_of_kernel(kernel: str) -> str | None:
    """The function and line that an OpenACC or OpenMP compiler put in a kernel's name."""
    for pattern in _OFFLOADED_KERNELS:
        if found := pattern.match(kernel):
            return f"{found['function']}:{found['line']}"
    return None


def is_nvtx_operator(region: str) -> bool:
    """Whether `emit_nvtx` made this range for an operator. Its name still has its counters."""
    return _NVTX_OPERATOR.match(region) is not None


def nvtx_operator_name(region: str) -> str:
    return _NVTX_ARGUMENTS.sub("", region)


def nvtx_dims(region: str) -> str | None:
    found = _NVTX_SIZES.search(region)
    return found[1] if found else None


@lru_cache(1 << 6)
def parse_list(text: str | None) -> Sequence[Any]:
    """An operator's dims, types or arguments. What is no list counts as not recorded. The last two
    recur with many shapes."""
    try:
        parsed = json.loads(text or "[]")
    except (ValueError, RecursionError):
        return []
    return parsed if isinstance(parsed, list) else []


@lru_cache(1 << 12)
def shape_text(dims: str | None, types: str | None) -> str | None:
    """The tensors among an operator's inputs, as in `BFloat16[141, 512], BFloat16[512, 512]`."""
    if dims is None:
        return None
    kinds = [str(kind).removeprefix("c10::") for kind in parse_list(types)]
    tensors = []
    for place, sizes in enumerate(parse_list(dims)):
        if sizes:
            kind = kinds[place] if place < len(kinds) else ""
            tensors.append(f"{kind}{json.dumps(sizes)}")
    return ", ".join(tensors) or "[]"
