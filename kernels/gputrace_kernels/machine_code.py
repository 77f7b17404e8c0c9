"""Keeps compiled kernels on disk, and loads them with llvmlite alone.

Numba's own cache needs Numba to load, which costs every run 0.35 s and 60 MB. It also misses edits
to a helper in another file, and fails where no folder is writable.
"""

import ctypes
import fcntl
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import llvmlite
from llvmlite import binding as llvm

from gputrace_kernels.signature import Signature

_PACKAGE = Path(__file__).parent
_CHECKSUM_BYTES = hashlib.sha256().digest_size

_libraries: list[Any] = []  # Code stays loaded for as long as its library is referred to.


def load(symbol: str, signature: Signature, compile: Callable[[], bytes]) -> Callable[..., int]:
    """The native function, compiled first if no cache has it. Calls to it release the GIL."""
    code = _cached(symbol)
    if code is None:
        with _claimed(symbol) as file:
            code = _cached(symbol)  # Another process may have compiled it while we waited.
            if code is None:
                code = compile()
                with suppress(OSError):  # A full disk costs the next run time, and nothing else.
                    if file:
                        file.truncate(0)
                        file.write(hashlib.sha256(code).digest() + code)
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    _libraries.append(builder.export_symbol(symbol).link(_jit(), symbol))
    return ctypes.CFUNCTYPE(ctypes.c_int32, *signature.native_types)(_libraries[-1][symbol])


def host_features() -> str:
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # Not every platform can tell.
        return ""


def _cached(symbol: str) -> bytes | None:
    for folder in _folders():
        with suppress(OSError):
            content = (folder / symbol).read_bytes()
            checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if hashlib.sha256(code).digest() == checksum:  # Else it is damaged, or being written.
                return code
    return None


@contextmanager
def _claimed(symbol: str) -> Iterator[BinaryIO | None]:
    """The kernel's file in the first writable cache, once no other process is compiling it."""
    for folder in _folders():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            file = (folder / symbol).open("ab", buffering=0)
        except OSError:
            continue
        with file:
            with suppress(OSError):  # Without locks both compile, which does no harm.
                fcntl.flock(file, fcntl.LOCK_EX)
            yield file
        return
    yield None


def _folders() -> list[Path]:
    name = f"gputrace-kernels-{_digest()}"
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, name)]
    user = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return [_PACKAGE / "__pycache__" / name, Path(user, "gputrace", name)]


@cache
def _digest() -> str:
    """Of everything that the machine code depends on. Nodes of a cluster may differ in CPU."""
    sources = b"".join(path.read_bytes() for path in sorted(_PACKAGE.glob("*.py")))
    target = llvm.get_process_triple(), llvm.get_host_cpu_name(), host_features()
    settings = llvmlite.__version__, os.environ.get("NUMBA_BOUNDSCHECK")
    return hashlib.sha256(sources + repr((target, settings)).encode()).hexdigest()[:16]


@cache
def _jit() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler()
