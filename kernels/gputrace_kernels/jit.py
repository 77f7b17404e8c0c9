"""Turns plain functions into kernels. Numba is imported only to compile one.

Kernels allocate nothing: callers pass outputs and scratch space. That lets them work on
file-backed arrays, and run without Numba's reference counting.
"""

import threading
from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from gputrace_kernels.signature import Signature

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
        self._symbol = f"{function.__module__}.{function.__name__}".replace(".", "_")
        self._run: Callable[[Sequence[Any]], Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        return (self._run or self.load())(arguments)

    def load(self) -> Callable[[Sequence[Any]], Any]:
        with _lock:
            from gputrace_kernels import machine_code
            from gputrace_kernels.signature import Signature

            if self._run is None:
                signature = Signature(self._function)
                native = machine_code.load(
                    self._symbol, signature, partial(self._compile, signature)
                )
                self._run = partial(signature.call, native)
            return self._run

    def _compile(self, signature: "Signature") -> bytes:
        for listener in tuple(compile_listeners):
            listener()
        from gputrace_kernels import compiler

        compiler.register_helpers([_helpers.pop() for _ in range(len(_helpers))])
        return compiler.compile_to_object(self._function, signature, self._symbol)
