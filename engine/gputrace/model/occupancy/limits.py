"""The SMs of a GPU and their limits: as the trace states them, and else from our data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

from gputrace.model.data_files import read_toml

WARP_SIZE = 32

_AMD = re.compile(r"\b(AMD|Radeon|Instinct|gfx\w+)\b", re.IGNORECASE)
_PARTITION = re.compile(r" MIG\b.*")

Gpu = Mapping[str, Any]
"""A row of the table `gpus`."""


@dataclass(frozen=True, kw_only=True)
class SmLimits:
    """`limits.toml` describes these."""

    threads_per_sm: int
    blocks_per_sm: int
    registers_per_sm: int
    shared_bytes_per_sm: int
    register_files: int
    shared_unit_bytes: int
    reserved_shared_bytes: int

    @property
    def warps_per_sm(self) -> int:
        return self.threads_per_sm // WARP_SIZE


def sm_count(gpu: Gpu) -> int | None:
    name = gpu.get("name") or ""
    listed = None if _PARTITION.search(name) else _listed(name).get("sms")
    return gpu.get("sms") or listed


def sm_limits(gpu: Gpu) -> SmLimits | None:
    """Only of NVIDIA's GPUs. AMD's state versions such as 9.0 too, which mean something else."""
    name = gpu.get("name") or ""
    if _AMD.search(name) or gpu.get("warp_size") not in (None, WARP_SIZE):
        return None
    capability = _listed(_PARTITION.sub("", name)).get("capability")
    if gpu.get("compute_major"):
        capability = f"{gpu['compute_major']}.{gpu.get('compute_minor')}"
    for sm in _data("limits")["sm"]:
        if capability in sm["capabilities"]:
            names = (field.name for field in fields(SmLimits))
            return SmLimits(**{name: gpu.get(name) or sm[name] for name in names})
    return None


@cache
def _listed(name: str) -> Gpu:
    if not name:
        return {}
    for gpu in _data("gpus")["gpus"]:
        if re.search(rf"\b(?:{gpu['name']})$", name, re.IGNORECASE):
            return dict(gpu)
    return {}


@cache
def _data(name: str) -> dict[str, Any]:
    return read_toml(Path(__file__).with_name(f"{name}.toml"))
