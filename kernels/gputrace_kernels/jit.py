"""Turns plain functions into kernels. Numba is imported only to compile one.

Kernels allocate nothing: callers pass outputs and scratch space. That lets them run without Numba's
reference counting, and so without Numba.
"""

import os
import threading
from collections.abc import Callable, Sequence
from functools import update_wrapper
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

compile_listeners: list[Callable[[], None]] = []
"""Called before a kernel is compiled, as opposed to loaded from the cache."""

always_inlined: set[Callable[..., Any]] = set()

_helpers: list[Callable[..., Any]] = []
_kernels: list["Kernel"] = []
_lock = threading.Lock()


def _renew_lock() -> None:
    """A thread that was loading a kernel does not exist in a forked child."""
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def helper(function: Function) -> Function:
    """Let kernels call `function`. It is inlined: passing arrays would halve a hot loop's speed."""
    always_inlined.add(function)
    _helpers.append(function)
    return function


def large_helper(function: Function) -> Function:
    """Like `helper`, for a function that would take too long to compile into each caller."""
    _helpers.append(function)
    return function


def kernel(function: Function) -> Function:
    """Compile `function` on first use, for the one signature that its annotations give."""
    _kernels.append(Kernel(function))
    return cast(Function, update_wrapper(_kernels[-1], function))


def prepare_loader() -> None:
    """Do now what loading the first kernel would."""
    from gputrace_kernels import machine_code

    machine_code.prepare()


def load_cached_kernels() -> None:
    """Those of the modules that have been imported."""
    from gputrace_kernels import machine_code

    for each in _kernels:
        if machine_code.cached(each.symbol):
            each.load()


def has_compiled_before() -> bool:
    from gputrace_kernels import machine_code

    return machine_code.has_cache()


class Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.symbol = f"{function.__module__}.{function.__name__}".replace(".", "_")
        self._run: Callable[[Sequence[Any]], Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        return (self._run or self.load())(arguments)

    def load(self) -> Callable[[Sequence[Any]], Any]:
        with _lock:
            if self._run is None:
                self._run = self._load()
            return self._run

    def _load(self) -> Callable[[Sequence[Any]], Any]:
        from gputrace_kernels import machine_code

        try:
            return machine_code.load(self.symbol, self._compile)
        except machine_code.NoMachineCodeError:
            from gputrace_kernels.compiler import compile_plainly

            return compile_plainly(self._function)

    def _compile(self) -> bytes:
        for listener in tuple(compile_listeners):
            listener()
        from gputrace_kernels import compiler

        compiler.register_helpers(_helpers)
        _helpers.clear()
        return compiler.compile_to_object(self._function, self.symbol)
