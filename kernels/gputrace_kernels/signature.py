"""A kernel's annotations, and its arguments as the machine code takes them.

Numba's native functions return a status, and take a pointer for the result, a pointer for an
exception, and then the arguments. An array is its owners (unused here), its size, its item size,
its address, its shape and its strides.
"""

import ctypes
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np


@dataclass(frozen=True)
class ArrayType:
    dtype: np.dtype[Any]
    dimensions: int
    written: bool

    def flatten(self, array: Any) -> tuple[int, ...]:
        fits = array.dtype == self.dtype and array.ndim == self.dimensions
        if not (fits and array.flags.c_contiguous and array.flags.writeable >= self.written):
            raise TypeError(f"expected a contiguous {self}, not {array.dtype} of {array.shape}")
        return (0, 0, array.size, array.itemsize, array.ctypes.data, *array.shape, *array.strides)


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        annotated = inspect.signature(function)
        self.parameters = [_array_type(p.annotation) for p in annotated.parameters.values()]
        """None stands for an integer."""
        self._returns = annotated.return_annotation
        self.results = 0 if self._returns is None else len(get_args(self._returns)) or 1
        words = 2 + sum(5 + 2 * array.dimensions if array else 1 for array in self.parameters)
        self.native_types = [ctypes.c_int64] * words

    def call(self, native: Callable[..., int], arguments: Sequence[Any]) -> Any:
        out = (ctypes.c_int64 * (self.results + 2))()
        words = [ctypes.addressof(out), ctypes.addressof(out) + ctypes.sizeof(out) - 8]
        for array, argument in zip(self.parameters, arguments, strict=True):
            words += array.flatten(argument) if array else (int(argument),)
        if native(*words) > 0:  # Kernels raise nothing else, and that only under bounds checks.
            raise IndexError("a kernel went out of bounds")
        if self.results == 1:
            return self._returns(out[0])
        return tuple(out[: self.results]) or None


def _array_type(annotation: Any) -> ArrayType | None:
    if annotation is int:
        return None
    _, element, dimensions, direction = get_args(annotation)
    return ArrayType(np.dtype(element), dimensions, direction == "out")
