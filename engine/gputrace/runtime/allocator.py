"""The command's use of memory. The library leaves such settings to its host."""

import ctypes
import os
import platform
from collections.abc import Sequence
from pathlib import Path

from gputrace.runtime.limits import allowed_threads

# Parameters of glibc's `mallopt`.
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_ARENA_MAX = -8

_ARENAS_FOR_A_THREAD = 2
"""DuckDB's own threads take some."""
_SMALL_INPUT_BYTES = 1 << 20


def reuse_freed_memory() -> None:
    """Call it before Arrow is imported.

    Each batch and slice frees what the next one needs. Handed back to the system, that memory
    returns as fresh pages, which cost a tenth of a large run's time.
    """
    if not _has_glibc():
        # Arrow's own allocator would keep what is freed for a second, and so raise the peak.
        os.environ.setdefault("MIMALLOC_PURGE_DELAY", "100")
        return
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # One heap for it and NumPy.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    libc = ctypes.CDLL(None)
    libc.mallopt(_TRIM_THRESHOLD, 1 << 30)
    libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_ARENA_MAX, max(1, allowed_threads() // 4))


def add_arenas_if_small(inputs: Sequence[Path]) -> None:
    """Call it before any thread starts, as one does when Arrow is imported.

    With an arena each, threads that plan queries do not wait for each other's lock. Large work
    would take more memory, since no arena reuses what another frees.
    """
    if _has_glibc() and _are_small(inputs):
        ctypes.CDLL(None).mallopt(_ARENA_MAX, _ARENAS_FOR_A_THREAD * allowed_threads())


def _are_small(inputs: Sequence[Path]) -> bool:
    try:
        are_files = all(path.is_file() for path in inputs)
        return are_files and sum(path.stat().st_size for path in inputs) < _SMALL_INPUT_BYTES
    except OSError:  # Opening it gives the message.
        return False


def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"
