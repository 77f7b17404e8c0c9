"""Turns plain functions into kernels. Numba is imported when the first one runs.

Kernels allocate nothing: callers pass outputs and scratch space. That lets them work on
file-backed arrays, and run without Numba's reference counting.
"""

import threading
from collections.abc import Callable
from functools import update_wrapper
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

compile_listeners: list[Callable[[], None]] = []
"""Called before a kernel is compiled, as opposed to loaded from the cache."""

_helpers: list[tuple[Callable[..., Any], bool]] = []
_lock = threading.Lock()


def helper(function: Function) -> Function:
    """Let kernels call `function`. It is inlined: passing arrays would halve a hot loop's speed."""
    _helpers.append((function, True))
    return function


def large_helper(function: Function) -> Function:
    """Like `helper`, for a function that would take too long to compile into each caller."""
    _helpers.append((function, False))
    return function


def kernel(function: Function) -> Function:
    """Compile `function` on first use, for the one signature that its annotations give."""
    return cast(Function, update_wrapper(Kernel(function), function))


class Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._compiled: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._compiled is None:
            with _lock:
                from gputrace_kernels.compiler import load_or_compile

                self._compiled = self._compiled or load_or_compile(
                    self._function, _before_compiling
                )
        return self._compiled(*arguments)


def _before_compiling() -> None:
    from gputrace_kernels.compiler import register_helper

    for listener in tuple(compile_listeners):
        listener()
    while _helpers:
        register_helper(*_helpers.pop())
