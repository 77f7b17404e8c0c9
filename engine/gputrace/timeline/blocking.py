"""Launch calls that wait for their own kernel, as under `CUDA_LAUNCH_BLOCKING=1`.

    host    launch...........  launch..................
    GPU        kernel.......      kernel..............

A short kernel may end inside any call, so only the long ones tell.
"""

import numpy as np

from gputrace.model.arrays import NULL
from gputrace.model.tables import Kind
from gputrace.timeline.rows import Rows

_LONG_KERNEL_NS = 30_000
_MOST_RETURN_NS = 50_000
"""From the kernel's end to the call's. A graph's launch may outlast its first kernels by more."""
_LEAST_BLOCKED = 5
_LEAST_BLOCKED_PCT = 90


def count_blocked(ops: Rows) -> tuple[int, int]:
    """How many long kernels held their launch until they ended, and how many have a launch."""
    is_long = ops["end"] - ops["start"] >= _LONG_KERNEL_NS
    kernels = ops.where(is_long & (ops["kind"] == Kind.KERNEL) & (ops["launch_start"] != NULL))
    durations = kernels["end"] - kernels["start"]
    is_covered = kernels["launch_end"] - kernels["launch_start"] >= durations
    delays = kernels["launch_end"] - kernels["end"]  # Negative if the clocks disagree a little.
    ends_with_call = (-durations // 2 <= delays) & (delays <= _MOST_RETURN_NS)
    return int(np.count_nonzero(is_covered & ends_with_call)), len(kernels)


def launches_block(blocked: int, long_kernels: int) -> bool:
    """Of a process."""
    return blocked >= _LEAST_BLOCKED and 100 * blocked >= _LEAST_BLOCKED_PCT * long_kernels
