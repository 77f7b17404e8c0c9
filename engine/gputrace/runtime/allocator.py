"""The command's use of memory. The library leaves such settings to its host."""

import ctypes
import os
import platform

from gputrace.runtime.limits import allowed_threads

# Parameters of glibc's `mallopt`.
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_ARENA_MAX = -8

_THREADS_FOR_AN_ARENA = 4
"""What one arena frees, another cannot reuse."""
_LEAST_ARENAS = 4
"""With fewer, two threads that plan queries wait for each other's lock. DuckDB's own take some."""


def reuse_freed_memory() -> None:
    """Call it before Arrow is imported.

    Each batch and slice frees what the next one needs. Handed back to the system, that memory
    returns as fresh pages, which cost a tenth of a large run's time.
    """
    if platform.libc_ver()[0] != "glibc":
        # Arrow's own allocator would keep what is freed for a second, and so raise the peak.
        os.environ.setdefault("MIMALLOC_PURGE_DELAY", "100")
        return
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # One heap for it and NumPy.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    libc = ctypes.CDLL(None)
    libc.mallopt(_TRIM_THRESHOLD, 1 << 30)
    libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_ARENA_MAX, max(_LEAST_ARENAS, allowed_threads() // _THREADS_FOR_AN_ARENA))
