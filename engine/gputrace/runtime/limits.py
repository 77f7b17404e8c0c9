"""The threads and memory that this process may use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from gputrace.errors import UsageError
from gputrace.model.record import record
from gputrace.model.units import format_bytes, parse_size

MIN_MEMORY = 500 * 10**6

MOST_SMALL_RESULTS = 16
"""A long loop joins its small results after this many. Each would lie between the large arrays
that come and go, and keep glibc from using their memory again: 10 GB for a billion events."""

_LIBRARY_MEMORY = 250 * 10**6

_MEMORY_PER_THREAD = 150 * 10**6

_MEMORY_PER_SWEEP = 400 * 10**6

_SQL_MEMORY_PER_THREAD = 150 * 10**6
"""With less, DuckDB fails where it should spill."""


@record
class Resources:
    threads: int
    memory: int

    @classmethod
    def allowed(cls, threads: int | None = None, memory: int | str | None = None) -> Self:
        """What the user asked for; else what affinity, cgroups and the machine allow."""
        if threads is not None and threads < 1:
            raise UsageError(f"--threads must be at least 1, not {threads}")
        limit = allowed_memory() if memory is None else parse_size(memory)
        if memory is not None and limit < MIN_MEMORY:
            raise UsageError(f"--memory-limit must be at least {format_bytes(MIN_MEMORY)}")
        threads = min(threads or allowed_threads(), max(1, limit // _MEMORY_PER_THREAD))
        return cls(threads, limit)

    @property
    def event_memory(self) -> int:
        """What the libraries leave."""
        return max(_LIBRARY_MEMORY, self.memory - _LIBRARY_MEMORY)

    @property
    def sweep_threads(self) -> int:
        """Beyond two, only as many as have room for whole slices. Python's share of a smaller
        slice is so large that more threads would take longer."""
        return min(self.threads, max(2, self.event_memory // _MEMORY_PER_SWEEP))

    @property
    def sweep_memory(self) -> int:
        """For the events that one thread holds."""
        return self.event_memory // (2 * self.sweep_threads)

    @property
    def sql_memory(self) -> int:
        return max(_LIBRARY_MEMORY // 2, 2 * (self.memory - _LIBRARY_MEMORY) // 5)

    @property
    def sql_threads(self) -> int:
        return max(1, min(self.threads, self.sql_memory // _SQL_MEMORY_PER_THREAD))

    @property
    def has_room_to_prepare(self) -> bool:
        """Whether a later stage may be set up while another runs."""
        at_once, _ = self.split(2)
        return at_once > 1

    def split(self, tasks: int) -> tuple[int, "Resources"]:
        """How many of `tasks` to run at once, and what each may use."""
        at_once = max(1, min(tasks, self.threads, self.memory // MIN_MEMORY))
        return at_once, Resources(self.threads // at_once, self.memory // at_once)


def allowed_threads(root: Path = Path("/")) -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    limits = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    for folder in _cgroups(root, "cpu"):
        old_style = ("cpu.cfs_quota_us", "cpu.cfs_period_us")
        quota = _numbers(folder, "cpu.max") or _numbers(folder, *old_style)
        if len(quota) == 2:
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(limits)


def allowed_memory(root: Path = Path("/")) -> int:
    limits = [_physical_memory()]
    for folder in _cgroups(root, "memory"):
        limits += _numbers(folder, "memory.max", "memory.high", "memory.limit_in_bytes")
    return min(limits)


def _physical_memory() -> int:
    if hasattr(os, "sysconf"):  # Importing psutil would add 30 ms to every run.
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    import psutil

    return psutil.virtual_memory().total


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """This process's cgroup and its ancestors, in version 1 or 2."""
    top = root / "sys/fs/cgroup"
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            mounts = [top]
        elif controller in controllers.split(","):
            # A mount may list its controllers in another order.
            mounts = [mount for mount in top.glob("*") if controller in mount.name.split(",")]
        else:
            continue
        group = Path(path.lstrip("/"))
        for mount in mounts:
            for folder in (group, *group.parents):
                yield mount / folder


def _numbers(folder: Path, *names: str) -> list[int]:
    words = (word for name in names for word in _read(folder / name).split())
    return [int(word) for word in words if word.isdigit()]


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:  # No such controller here.
        return ""
