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
    compiled: list[Callable[..., Any]] = []

    def run(*arguments: Any) -> Any:
        if not compiled:
            with _lock:
                if not compiled:
                    from gputrace_kernels.compiler import load_or_compile

                    compiled.append(load_or_compile(function, _before_compiling))
        return compiled[0](*arguments)

    return cast(Function, update_wrapper(run, function))


def _before_compiling() -> None:
    from gputrace_kernels.compiler import register_helper

    for listener in tuple(compile_listeners):
        listener()
    while _helpers:
        register_helper(*_helpers.pop())
