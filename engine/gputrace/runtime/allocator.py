"""The command's use of memory. The library leaves such settings to its host."""

import ctypes
import os
import platform

from gputrace.runtime.limits import allowed_threads

# Parameters of glibc's `mallopt`.
_TRIM_THRESHOLD = -1
_TOP_PAD = -2
_MMAP_THRESHOLD = -3
_ARENA_MAX = -8

_MADV_HUGEPAGE = 14
_HEAP_BYTES_IN_HUGE_PAGES = 384 << 20
_USUAL_TOP_PAD = 128 << 10
_MORE_THAN_IS_FREE = 16 << 20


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
    grow_heap_in_huge_pages()


def grow_heap_in_huge_pages() -> None:
    """Until the heap is next trimmed. It gets addresses now, and memory only as it is used."""
    if not _has_glibc():
        return
    libc = ctypes.CDLL(None)
    libc.sbrk.restype = ctypes.c_size_t
    libc.malloc.restype = ctypes.c_size_t
    start = libc.sbrk(ctypes.c_ssize_t(0))
    libc.mallopt(_TOP_PAD, _HEAP_BYTES_IN_HUGE_PAGES)
    libc.free(ctypes.c_size_t(libc.malloc(ctypes.c_size_t(_MORE_THAN_IS_FREE))))
    libc.mallopt(_TOP_PAD, _USUAL_TOP_PAD)
    added = libc.sbrk(ctypes.c_ssize_t(0)) - start
    libc.madvise(ctypes.c_size_t(start), ctypes.c_size_t(added), _MADV_HUGEPAGE)


def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"
