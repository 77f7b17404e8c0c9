"""What a formula is given, and what it gives."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from gputrace.model.record import record


class NotCountable(Exception):
    """What was recorded of an operator does not settle its work."""


class NumberType(NamedTuple):
    name: str
    """As in `peaks.toml`."""
    size: int
    """The bytes of an element."""
    packed: int = 1
    """The numbers in an element."""


_TYPES = {
    "double": NumberType("fp64", 8),
    "float": NumberType("fp32", 4),
    "half": NumberType("fp16", 2),
    "bfloat16": NumberType("bf16", 2),
    "float8": NumberType("fp8", 1),
    "float4": NumberType("fp4", 1, packed=2),
    "signed char": NumberType("int8", 1),
    "unsigned char": NumberType("int8", 1),
}


@record
class Work:
    flops: int
    bytes: int | None
    """With each operand read once, and each result written once."""
    type: NumberType | None
    """Of the numbers that are multiplied."""
    operands: tuple[list[int], list[int]]
    """The shapes of the two tensors that set the size of the work."""

    @cached_property
    def operands_text(self) -> str:
        shapes = ", ".join("x".join(map(str, shape)) for shape in self.operands)
        return f"{self.type.name} {shapes}" if self.type else shapes


@record
class Inputs:
    """An operator's inputs as PyTorch records them: three lists, by the place of the argument."""

    dims: Sequence[Any]
    types: Sequence[Any]
    arguments: Sequence[Any]

    def has_tensor(self, place: int) -> bool:
        return bool(_at(self.dims, place))

    def shape(self, place: int, *ranks: int) -> list[int]:
        sizes = _whole_numbers(_at(self.dims, place))
        if len(sizes) not in ranks:
            raise NotCountable
        return sizes

    def type(self, place: int) -> NumberType | None:
        """`c10::Float8_e4m3fn` and `c10::Float8_e5m2` are both `fp8`."""
        recorded = str(_at(self.types, place)).removeprefix("c10::")
        return _TYPES.get(recorded.lower().partition("_")[0])

    def integer(self, place: int, default: int | None = None) -> int:
        """The `default` is for an optional argument."""
        value = self._value(place)
        if value is None:
            value = default
        if type(value) is not int:
            raise NotCountable
        return value

    def flag(self, place: int) -> bool:
        value = self._value(place)
        if not isinstance(value, bool):
            raise NotCountable
        return value

    def flags(self, place: int, count: int) -> list[bool]:
        values = self._value(place)
        if not isinstance(values, list) or len(values) != count:
            raise NotCountable
        return [bool(value) for value in values]

    def per_axis(self, place: int, axes: int) -> list[int]:
        """One number stands for all axes."""
        values = _whole_numbers(self._value(place))
        if len(values) == 1:
            return values * axes
        if len(values) != axes:
            raise NotCountable
        return values

    def _value(self, place: int) -> object:
        """Arguments are texts such as `[1, 1]` or `False`, and empty where they are None."""
        try:
            return json.loads(str(_at(self.arguments, place)).lower())
        except (ValueError, RecursionError):
            return None


Formula = Callable[[Inputs], Work]


def _at(values: Sequence[Any], place: int) -> object:
    return values[place] if place < len(values) else None


def _whole_numbers(values: object) -> list[int]:
    if not isinstance(values, list):
        raise NotCountable
    if not all(type(value) is int and value >= 0 for value in values):
        raise NotCountable
    return values
