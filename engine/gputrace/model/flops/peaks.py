"""The published peaks of GPUs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from gputrace.model.data_files import read_toml

TF32_KERNEL = r"tf32|xf32|tensorop|s1688|^nvjet|^fmha_cutlass.*_sm80|^Cijk_.*_S_MX_"
"""Kernels that multiply fp32 operands on tensor cores."""


@dataclass(frozen=True)
class Peaks:
    tflops: Mapping[str, float]
    """By type."""
    gigabytes_per_second: int | None

    def tflops_for(self, type: str, *, is_tf32: bool) -> float | None:
        if type == "fp32" and is_tf32 and "tf32" in self.tflops:
            return self.tflops["tf32"]
        return self.tflops.get(type)


UNKNOWN = Peaks({}, None)


@cache
def peaks_of(gpu: str, sms: int | None = None) -> Peaks:
    """A partition bears the name of its GPU, but its peaks are not known."""
    if re.search(r"\bMIG\b", gpu):
        return UNKNOWN
    for model in _models():
        if re.search(rf"\b(?:{model['name']})(?![a-z0-9])", gpu, re.IGNORECASE):
            is_whole = sms is None or sms == model.get("sms", sms)
            return Peaks(model["tflops"], model["gigabytes_per_second"]) if is_whole else UNKNOWN
    return UNKNOWN


@cache
def _models() -> list[dict[str, Any]]:
    return list(read_toml(Path(__file__).with_suffix(".toml"))["gpu"])
