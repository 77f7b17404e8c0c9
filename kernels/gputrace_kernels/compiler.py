"""Compiles a kernel, or loads it from Numba's cache."""

import contextlib
import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, get_args

import numba
from numba.core import caching, compiler_lock
from numba.extending import register_jitable

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _PackageCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, but it notices edits to helpers in other files, and is never fatal."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        checked = numba.config.BOUNDSCHECK
        return str(signature), codegen.magic_tuple(), _package_digest(), checked

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first imports Numba's whole typing library, which takes 0.25 s and is
        # needed only to compile.
        try:
            return self._load_overload(signature, context)
        except Exception:  # A damaged cache file: compile again.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk costs the next run time, nothing else.
            super().save_overload(signature, result)


def load_or_compile(
    function: Callable[..., Any], before_compiling: Callable[[], None]
) -> Callable[..., Any]:
    parameters = inspect.signature(function).parameters.values()
    signature = tuple(_numba_type(parameter.annotation) for parameter in parameters)
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    stored = None
    with compiler_lock.global_compiler_lock:
        with contextlib.suppress(RuntimeError):  # No cache folder is writable.
            dispatcher._cache = _PackageCache(function)
            stored = dispatcher._cache.load_overload(signature, dispatcher.targetctx)
        if stored is None:
            before_compiling()
            dispatcher.targetctx.refresh()
            dispatcher.compile(signature)
        else:
            dispatcher.add_overload(stored)
    dispatcher.disable_compile()
    return dispatcher  # type: ignore[no-any-return]


def register_helper(function: Callable[..., Any], inlined: bool) -> None:
    register_jitable(forceinline=inlined, **_OPTIONS)(function)


def _numba_type(annotation: Any) -> Any:
    if annotation is int:
        return numba.int64
    _, element, dimensions, direction = get_args(annotation)
    return numba.types.Array(getattr(numba, element), dimensions, "C", readonly=direction == "in")


@cache
def _package_digest() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
