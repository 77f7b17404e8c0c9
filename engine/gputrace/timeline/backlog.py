"""Work that was launched before the capture began, and ran during it.

A profiler that starts in the middle of a healthy run finds the GPU behind the host. It records
those ops, but not their launches. Correlation ids rise, so theirs are below that of any call.
"""

import numpy as np

from gputrace.model.arrays import Array
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace_kernels.arrays import FAR


def backlog_end(process: Process) -> int:
    """When the last of it ended, or `-FAR` if the process begins with none."""
    return process.once("backlog end", _backlog_end)


def _backlog_end(process: Process) -> int:
    ops = process.runs["ops"]
    call_ids = _least_ids(process.runs["calls"].facts)
    first_id = int(call_ids.min(initial=FAR))
    if not ops or first_id == FAR:
        return -FAR
    op_ids = _least_ids(ops.facts)
    if ops.facts["greatest_correlation"].max() < first_id:  # Then the ids only fail to link.
        return -FAR
    first_start, last_end = FAR, -FAR
    for number in np.flatnonzero(op_ids < first_id).tolist():
        ids = ops[number]["correlation"]
        earlier = ops[number].where((ids > 0) & (ids < first_id))
        first_start = min(first_start, int(earlier["start"].min(initial=FAR)))
        last_end = max(last_end, int(earlier["end"].max(initial=-FAR)))
    return last_end if first_start == ops.first_start else -FAR


def _least_ids(runs: Rows) -> Array:
    """`FAR` for a run that has none."""
    least = runs["least_correlation"]
    return np.where(least <= runs["greatest_correlation"], least, FAR)
