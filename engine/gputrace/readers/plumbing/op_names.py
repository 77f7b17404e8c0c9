"""Turns the names that profilers print into ours, once for each distinct name."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa

from gputrace.model.arrays import distinct_and_places, texts_at
from gputrace.model.tables import DIRECTIONS, Kind

CALL_VERSION = r"_v\d{4,}$"
"""What Nsight Systems adds to the name of a call, as in `cudaMalloc_v3020`."""

_ENDS = r"(host|device|array|peer|[hdap])"
_DIRECTION = re.compile(rf"{_ENDS}[-_ ]?(?:to|2)[-_ ]?{_ENDS}[\W_]*$", re.IGNORECASE)
_CUDA_MEMORY_OP = re.compile(r"\[(?:CUDA |Unified )[^\]]*mem(cpy|set)[^\]]*\]$", re.IGNORECASE)


class OpName(NamedTuple):
    """What a name says about an op."""

    name: str
    kind: int = Kind.KERNEL
    direction: int | None = None


MEMSET = OpName("Memset", Kind.MEMSET)


def copy_of(direction: str) -> OpName:
    """A copy in one of `DIRECTIONS`."""
    return OpName(f"Memcpy {direction}", Kind.COPY, DIRECTIONS.index(direction))


def copy_named(text: str) -> OpName:
    """A copy whose text ends in a direction: `HtoD`, `H2D`, `Host-to-Device`, `HOST_TO_DEVICE`."""
    ends = _DIRECTION.search(text)
    direction = f"{ends[1][0].upper()}to{ends[2][0].upper()}" if ends else "unknown"
    if "unified" in text.lower():
        direction = f"unified {direction}"
    return copy_of(direction if direction in DIRECTIONS else "unknown")


def cuda_op(text: str) -> OpName:
    """NVIDIA's tools print copies and memsets in square brackets; all else is a kernel."""
    memory_op = _CUDA_MEMORY_OP.match(text)
    if not memory_op:
        return OpName(text)
    return copy_named(text) if memory_op[1].lower() == "cpy" else MEMSET


def op_columns(labels: pa.Array, parse: Callable[[Any], OpName]) -> dict[str, pa.Array]:
    """The `name`, `kind` and `direction` of each op."""
    distinct, rows = distinct_and_places(labels)
    ops = [parse(label) for label in distinct]
    return {
        "name": texts_at([op.name for op in ops], rows),
        "kind": pa.array([int(op.kind) for op in ops], pa.int8()).take(rows),
        "direction": pa.array([op.direction for op in ops], pa.int8()).take(rows),
    }


def map_distinct(values: pa.Array, convert: Callable[[Any], Any], to: pa.DataType) -> pa.Array:
    """`convert` of each value that is not null."""
    distinct, rows = distinct_and_places(values)
    return pa.array([convert(value) for value in distinct], to).take(rows)


def trailing_number(texts: pa.Array) -> pa.Array:
    """The id in `7`, `Agent 7` or `Tesla V100 (7)`; null where the text ends in none."""

    def number(text: str) -> int | None:
        found = re.search(r"(?:^|[ (])(\d{1,18})(?:[.,]0+)?\)?$", text)
        return int(found[1]) if found else None

    return map_distinct(texts, number, pa.int64())
