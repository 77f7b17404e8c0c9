"""One category of work, or a few kernels, that take much of the span."""

import re
from collections.abc import Iterator

from gputrace.model.conventions import is_communication
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.findings.small_grids import only_waits
from gputrace.reports.spec import Row
from gputrace.reports.wording import brief, quoted

DOMINANT_PCT = 50
FEW_KERNELS = 3
LEAST_CATEGORIES = 3
LEAST_KERNELS = 10
"""With fewer, it is no news that some dominate."""

UNFUSED_PCT = 30
"""Lower than `DOMINANT_PCT`, since fusing removes most of this time."""

_EAGER_ELEMENTWISE = r"at::native::.*elementwise_kernel"
_WITHOUT_TENSOR_CORES = r"sm(8|9|1\d)\d_xmma_gemm_f32f32_f32f32|cutlass_80_simt_sgemm|ampere_sgemm"
"""cuBLAS's FP32 products, on GPUs that have TF32."""
_NARROW_PRODUCT = r"(?i)gemm.*(e4m3|e5m2|e2m1|fp8|fp4|i8i8)|(fp8|fp4|int8).*gemm|marlin"
_COMPILED = r"^triton_(poi|per|red)_fused"
_FUSED_OPTIMISER = r"Fused(Adam|Adagrad|Sgd)\w*Functor"

_WITH_OWN_RULES = ("communication", "memory", "other")
_BOUND_BY_MEMORY = ("elementwise", "normalization", "softmax", "reduction")
_FUSE = "Fuse them, as torch.compile does: they are bound by memory."
_REMEDIES = {
    "gemm": "Use a narrower type, or fewer and larger products.",
    "convolution": "Use a narrower type, channels-last, and the library's autotuning.",
    "attention": "Use the newest fused kernel for this GPU, and pack sequences without padding.",
    "moe": "Use a narrower type, and more tokens for each expert.",
    "optimizer": "Use the fused optimiser, or take fewer and larger steps.",
    "embedding": "Batch the tables into one lookup, or use a narrower type.",
    **dict.fromkeys(_BOUND_BY_MEMORY, _FUSE),
}
_USE_TENSOR_CORES = (
    "Products in FP32 take most of that time, and leave the tensor cores idle. If accuracy allows, "
    "use a 16-bit type or TF32 (in PyTorch, torch.set_float32_matmul_precision('high'))."
)
_NARROW_ALREADY = "They use 8 bits or fewer already: make the products fewer and larger."
_COMPILED_ALREADY = "They are compiled already: look for graph breaks, or use a narrower type."
_FUSED_ALREADY = "It is fused already: take fewer and larger steps, or shard its state."
_REMEDIES_BY_KERNEL = {
    "gemm": {_WITHOUT_TENSOR_CORES: _USE_TENSOR_CORES, _NARROW_PRODUCT: _NARROW_ALREADY},
    "optimizer": {_FUSED_OPTIMISER: _FUSED_ALREADY},
    **{category: {_COMPILED: _COMPILED_ALREADY} for category in _BOUND_BY_MEMORY},
}
"""Where such kernels take most of the category's time."""
_LOOK_CLOSER = "Tune these first; hardware counters show what bounds them."
_WAITING = (
    "To judge by the name, that is waiting, as for another rank or the host. Tuning it gains "
    "nothing: look at what it waits for."
)


def dominant_work(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.total("span_ns"):
        return
    kernels = _leading_kernels(evidence)
    categories = _by_share(evidence.categories)
    candidates = [row for row in categories if row["name"] not in _WITH_OWN_RULES]
    if len(categories) >= LEAST_CATEGORIES and _dominate(evidence, candidates[:1]):
        name, time = candidates[0]["name"], round(candidates[0]["share_ns"])
        if _small_grids_explain(evidence, "category", candidates[:1]):
            return
        text = f"Kernels of the category {quoted(name)} take {evidence.stake(time)}."
        yield Finding(
            rule="dominant_category",
            at_stake_ns=time,
            text=f"{text} {_about_kernels(evidence, kernels)}" if kernels else text,
            remedy=_remedy(evidence, name, time),
            command="-r categories -r kernels --by category",
            rests_on=("share_ns",),
        )
    elif kernels and not _small_grids_explain(evidence, "name", kernels):
        yield Finding(
            rule="dominant_kernels",
            at_stake_ns=round(_share(kernels)),
            text=_about_kernels(evidence, kernels),
            remedy=_WAITING if _mostly_wait(kernels) else _LOOK_CLOSER,
            command="-r kernels --by launch-config",
            rests_on=("share_ns",),
        )


def unfused_elementwise(evidence: Evidence) -> Iterator[Finding]:
    """Where they take over half, `dominant_category` says so."""
    kernels = _kernels_like(evidence, _EAGER_ELEMENTWISE)
    time = round(_share(kernels))
    if len(kernels) < FEW_KERNELS or 100 * time < UNFUSED_PCT * evidence.total("span_ns"):
        return
    category = [row for row in _by_share(evidence.categories) if row["name"] == "elementwise"]
    if _dominate(evidence, category) or _small_grids_explain(evidence, "name", kernels):
        return
    yield Finding(
        rule="unfused_elementwise",
        at_stake_ns=time,
        text=(
            f"PyTorch's elementwise kernels take {evidence.stake(time)}. Each reads and writes "
            "whole tensors for one small operation."
        ),
        remedy="Fuse them, as torch.compile does.",
        command="-r categories -r kernels --by category",
        rests_on=("share_ns",),
    )


def _remedy(evidence: Evidence, category: str, time: int) -> str:
    for pattern, remedy in _REMEDIES_BY_KERNEL.get(category, {}).items():
        if 2 * _share(_kernels_like(evidence, pattern)) > time:
            return remedy
    return _REMEDIES.get(category, _LOOK_CLOSER)


def _kernels_like(evidence: Evidence, pattern: str) -> list[Row]:
    return [row for row in _by_share(evidence.kernels) if re.search(pattern, row["name"])]


def _small_grids_explain(evidence: Evidence, key: str, rows: list[Row]) -> bool:
    """Then `small_grid` is about the same time, and gives its cause."""
    names = {row["name"] for row in rows}
    small = sum(row["alone_ns"] for row in evidence.small_grids if row[key] in names)
    return 2 * small >= _share(rows)


def _leading_kernels(evidence: Evidence) -> list[Row]:
    """The fewest that dominate, if a few do."""
    kernels = _by_share(evidence.kernels)
    if len(kernels) < LEAST_KERNELS and not _mostly_wait(kernels[:1]):
        return []
    leading = [row for row in kernels[: 2 * FEW_KERNELS] if not is_communication(row["name"])]
    for count in range(1, FEW_KERNELS + 1):
        if _dominate(evidence, leading[:count]):
            return leading[:count]
    return []


def _mostly_wait(kernels: list[Row]) -> bool:
    return 2 * _share([row for row in kernels if only_waits(row["name"])]) > _share(kernels)


def _about_kernels(evidence: Evidence, kernels: list[Row]) -> str:
    names = ", ".join(dict.fromkeys(quoted(brief(row["name"])) for row in kernels))
    subject = "One kernel takes" if len(kernels) == 1 else f"{len(kernels)} kernels take"
    return f"{subject} {evidence.stake(_share(kernels))}: {names}."


def _by_share(rows: list[Row]) -> list[Row]:
    return sorted((row for row in rows if row["share_ns"]), key=lambda row: -row["share_ns"])


def _share(rows: list[Row]) -> float:
    return sum(row["share_ns"] for row in rows)


def _dominate(evidence: Evidence, rows: list[Row]) -> bool:
    return 100 * _share(rows) >= DOMINANT_PCT * evidence.total("span_ns")
