"""Keeps compiled kernels on disk, and loads them with llvmlite alone.

Numba's own cache needs Numba to load, which costs every run 0.35 s and 60 MB. It also misses edits
to a helper in another file, and fails where no folder is writable.
"""

import ctypes
import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import llvmlite
import locket
from llvmlite import binding as llvm

_PACKAGE = Path(__file__).parent
_CHECKSUM_BYTES = hashlib.sha256().digest_size

_libraries: list[Any] = []  # Code stays loaded for as long as its library is referred to.


class NoMachineCodeError(Exception):
    """Numba is turned off, or works in a way that is new to us."""


def load(symbol: str, compile: Callable[[], bytes]) -> Callable[[Sequence[Any]], Any]:
    """The kernel's entry (see `entry.py`), compiled first if no cache has it."""
    code = cached(symbol) or _compiled(symbol, compile)
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    _libraries.append(builder.export_symbol(symbol).link(_jit(), symbol))
    return ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(_libraries[-1][symbol])


def prepare() -> None:
    _digest()
    _jit()


def has_cache() -> bool:
    return any(folder.is_dir() for folder in _folders())


def host_features() -> str:
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # Not every platform can tell.
        return ""


def cached(symbol: str) -> bytes | None:
    for folder in _folders():
        with suppress(OSError):
            content = (folder / symbol).read_bytes()
            checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if hashlib.sha256(code).digest() == checksum:  # Else it is damaged, or being written.
                return code
    return None


def _compiled(symbol: str, compile: Callable[[], bytes]) -> bytes:
    """Of the processes that start at once, one compiles and the others wait for it."""
    folder = next(filter(_can_write, _folders()), None)
    if folder is None:
        return compile()
    with ExitStack() as stack:
        with suppress(OSError):  # Without locks all compile, which does no harm.
            stack.enter_context(locket.lock_file(folder / f"{symbol}.lock"))
        if code := cached(symbol):
            return code
        code = compile()
        with suppress(OSError):  # A full disk costs the next run time, and nothing else.
            (folder / symbol).write_bytes(hashlib.sha256(code).digest() + code)
        return code


def _can_write(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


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
    settings = _numba_version(), llvmlite.__version__, os.environ.get("NUMBA_BOUNDSCHECK")
    return hashlib.sha256(sources + repr((target, settings)).encode()).hexdigest()[:16]


def _numba_version() -> bytes:
    """The file that states it: asking Numba, or `importlib.metadata`, would slow every start."""
    spec = find_spec("numba")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("gputrace needs the package numba")
    return Path(spec.origin).with_name("_version.py").read_bytes()


@cache
def _jit() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler()
