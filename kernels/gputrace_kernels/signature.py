"""A kernel's annotations, and its arguments as the machine code takes them.

Numba's native functions return a status, and take a pointer for the result, a pointer for an
exception, and then the arguments. An array is its owners (unused here), its size, its item size,
its address, its shape and its strides.
"""

import ctypes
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
        self._returns = annotated.return_annotation
        self.results = _count_results(self._returns)
        words = 2 + sum(5 + 2 * array.dimensions if array else 1 for array in self.parameters)
        self.native_types = [ctypes.c_int64] * words
        self._output_type = ctypes.c_int64 * (self.results + 2)

    def call_native(self, native: Callable[..., int], arguments: Sequence[Any]) -> Any:
        output = self._output_type()
        address = ctypes.addressof(output)
        words = [address, address + ctypes.sizeof(output) - 8]
        for kind, argument in zip(self.parameters, arguments, strict=True):
            if kind is None:
                words.append(int(argument))
                continue
            array = kind.checked(argument)
            words += (0, 0, array.size, array.itemsize, array.ctypes.data)
            words += array.shape
            words += array.strides
        if native(*words) > 0:  # Kernels raise nothing else, and that only under bounds checks.
            raise IndexError("a kernel went out of bounds")
        if self.results == 1:
            return self._returns(output[0])
        return tuple(output[: self.results]) or None

    def call_plainly(self, compiled: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        checked = [
            kind.checked(argument) if kind else int(argument)
            for kind, argument in zip(self.parameters, arguments, strict=True)
        ]
        result = compiled(*checked)
        return self._returns(result) if self.results == 1 else result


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
