"""The default stream waits for all others, with no call that says so.

    stream 1        aaaaaaaa
    stream 2        bbbb
    default stream          cc       c waited for a, and would have waited for a longer b

The store does not say which stream it is. Its ops run alone, which those of others seldom do.
"""

import numpy as np

from gputrace.model.arrays import Array
from gputrace.timeline.dependencies.edges import Dependency, Edges
from gputrace.timeline.dependencies.sequences import Sequences
from gputrace.timeline.dependencies.work import Work
from gputrace_kernels.arrays import FAR

_LEAST_SHARE_ALONE = 0.95


def waits_for_all_lanes(work: Work, timed: Edges) -> Edges:
    """From the lanes that were done sooner, to the ops that the timing shows to have waited."""
    waits = timed.where(work.issues[timed.sources] != work.issues[timed.targets])
    if waits:
        waits = waits.where(_runs_alone(work)[work.lanes[waits.targets]])
    if not waits:
        return waits
    devices = work.ops["device"]
    on_devices = Sequences(devices[waits.targets], work.issues[waits.targets])
    next_waits = on_devices.first_from(devices, work.issues + 1)
    ops = work.last_in_groups(next_waits)
    waiters = waits.targets[next_waits[ops]]
    is_new = (ops != waits.sources[next_waits[ops]]) & (work.lanes[ops] != work.lanes[waiters])
    fits = is_new & (work.ops["end"][ops] <= work.ops["start"][waiters]) & (ops < waiters)
    return Edges.among(
        Dependency.STREAM_WAIT, ops[fits], waiters[fits], work.ops["end"], is_inferred=True
    )


def _runs_alone(work: Work) -> Array:
    """By lane, whether nearly all of its ops overlap no other."""
    starts = work.ops["start"]
    next_starts = np.append(starts[1:], FAR)
    is_alone = (work.reaches <= starts) & (work.ops["end"] <= next_starts)
    shares: Array = np.bincount(work.lanes, is_alone) / np.bincount(work.lanes)
    return shares >= _LEAST_SHARE_ALONE
