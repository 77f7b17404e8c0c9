"""The FLOPs of the operators that each step owns."""

import numpy as np

from gputrace.model.arrays import Array, distinct_values
from gputrace.timeline.autograd import from_autograd
from gputrace.timeline.flops import arithmetic_of
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.thread_ids import ANY_THREAD, OnThreads, join_threads, threads_of

FLOP_SUMS = ("products", "flops_high", "flops_low", "lost_high", "lost_low", "cuts")
"""A sum of FLOPs travels as those of its upper and lower 32 bits, since it may not fit in 64."""


def measure_flops(piece: Slice, steps: Rows) -> dict[str, Array]:
    """The `FLOP_SUMS`. FLOPs are lost where their kernels are not on record."""
    sums = {name: np.zeros(len(steps), np.int64) for name in FLOP_SUMS}
    sums["cuts"] = _is_cut(piece, steps).astype(np.int64)
    instances = arithmetic_of(piece).instances
    if not instances:
        return sums
    values = {"products": np.ones(len(instances), np.int64)}
    values["flops_high"], values["flops_low"] = np.divmod(instances["flops"], 1 << 32)
    is_lost = instances["lacks_work"]
    if piece.process.runs["ops"]:  # Otherwise the work is the CPU's, and needs no kernels.
        is_lost = is_lost | (instances["kernels"] == 0)
    values["lost_high"] = np.where(is_lost, values["flops_high"], 0)
    values["lost_low"] = np.where(is_lost, values["flops_low"], 0)
    firsts = instances["start"].searchsorted(steps["start"])
    stops = instances["start"].searchsorted(steps["end"])
    is_shared = _shared_between_threads(piece, instances)
    threads, operating = join_threads(
        OnThreads.of(steps, threads_of(steps)), OnThreads.starts_of(instances)
    )
    for thread in distinct_values(threads).tolist():
        is_owned = is_shared | (operating == thread) | (thread == ANY_THREAD)
        for name, each in values.items():
            running = np.append(0, np.cumsum(np.where(is_owned, each, 0)))
            sums[name] += np.where(threads == thread, running[stops] - running[firsts], 0)
    return sums


def _shared_between_threads(piece: Slice, instances: Rows) -> Array:
    if piece.options.attribute == "auto":
        return from_autograd(piece.process, instances, piece.all_ranges)
    return np.full(len(instances), piece.options.attribute == "process")


def _is_cut(piece: Slice, steps: Rows) -> Array:
    """Whether the window leaves out some of a step's operators, or of its elapsed time. The host
    runs ahead of the GPU, so the two would then not be of the same work."""
    starts, ends = steps["start"], steps["end"]
    is_cut: Array = piece.scope.counting.overlap(starts, ends) < ends - starts
    # No slice lies outside the window, so each also answers for the instants beside it.
    starts = piece.done(starts).clip(piece.start - 1, piece.end + 1)
    ends = piece.done(ends).clip(piece.start - 1, piece.end + 1)
    is_cut |= piece.window.overlap(starts, ends) < ends - starts
    return is_cut
