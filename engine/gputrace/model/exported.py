"""What `gputrace export` and the reader of its files agree on.

A stored event's category is its table, and its arguments are its columns. So its track says nothing
that the reader needs, and tracks can be laid out for the eye.
"""

from typing import Any, TypedDict

HEADER_KEY = "gputrace"
VERSION = 1

NUMBERS = {
    "regions": ("thread", "any_thread"),
    "operators": ("thread", "backward"),
    "calls": ("thread", "correlation"),
    "frames": ("thread",),
    "mpi_calls": ("thread", "bytes"),
    "os_calls": ("thread",),
    "profiler_work": ("thread",),
    "ops": ("device", "stream", "correlation", "bytes", "pageable", "registers", "shared_bytes"),
}
"""The tables that are written, outermost first, and their numeric arguments."""

TRIPLES = ("grid", "block")
"""Of an op. Each stands for three columns, such as `grid_x`."""

IDLE = "idle"
CRITICAL_PATH = "critical_path"
LAUNCH = "launch"
DERIVED = (IDLE, CRITICAL_PATH, LAUNCH)
"""Categories that are worked out from the rest, and are not read back."""


class ProcessRecord(TypedDict):
    pid: int
    """In the file."""
    source: str
    process: int | None
    rank: int | None
    threads: list[tuple[int, str]]
    gpus: list[dict[str, Any]]
    """Rows of the table `gpus`."""


class Header(TypedDict):
    version: int
    origin_ns: int
    """Added to the file's times when it is read back."""
    zero_ns: int
    """Where `--start` counts from, in the file's times."""
    world_size: int | None
    is_narrowed: bool
    is_cut_short: bool
    processes: list[ProcessRecord]
