"""What a kernel takes and returns, read from its annotations."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, get_args, get_origin

import numpy as np


@dataclass(frozen=True)
class ArrayType:
    dtype: np.dtype[Any]
    dimensions: int
    written: bool

    def __str__(self) -> str:
        use = "writable " if self.written else ""
        return f"{use}array of {self.dtype} in {self.dimensions} dimensions"

    def checked(self, array: Any) -> Any:
        flags = array.flags
        fits = array.dtype == self.dtype and array.ndim == self.dimensions and flags.c_contiguous
        if not fits or (self.written and not flags.writeable):
            raise TypeError(f"expected a contiguous {self}, not {array.dtype} of {array.shape}")
        return array


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        annotated = inspect.signature(function)
        self.parameters = [_array_type(p.annotation) for p in annotated.parameters.values()]
        """None stands for an integer."""
        self.returns = annotated.return_annotation
        self.results = _count_results(self.returns)

    def call_plainly(self, compiled: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        checked = [
            kind.checked(argument) if kind else int(argument)
            for kind, argument in zip(self.parameters, arguments, strict=True)
        ]
        result = compiled(*checked)
        return self.returns(result) if self.results == 1 else result


def _array_type(annotation: Any) -> ArrayType | None:
    if annotation is int:
        return None
    if get_origin(annotation) is not Annotated:
        raise TypeError(f"a kernel takes integers and the types of arrays.py, not {annotation}")
    _, element, dimensions, direction = get_args(annotation)
    return ArrayType(np.dtype(element), dimensions, direction == "out")


def _count_results(annotation: Any) -> int:
    if annotation is None:
        return 0
    if annotation in (int, bool):
        return 1
    members = get_args(annotation)
    if get_origin(annotation) is tuple and len(members) > 1 and set(members) == {int}:
        return len(members)
    raise TypeError(f"a kernel returns None, int, bool or a tuple of ints, not {annotation}")
