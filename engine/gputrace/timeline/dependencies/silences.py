"""A thread that is silent while another waits for the GPU, and launches the next kernel.

    one       launch                    launch
    other            WAIT...........
    GPU              kernel.........           kernel

It may have waited for the other, as for a future, or it may have worked. Both leave the same calls,
so the graph takes it for work, and the reports say that they are in doubt. So they do of a thread
that keeps in step with another's waits, and was not shown to be woken by them.
"""

import numpy as np

from gputrace.model.arrays import NULL, Array, is_among
from gputrace.model.group_by import take_or
from gputrace.model.tables import Kind
from gputrace.timeline.dependencies.threads import Threads
from gputrace.timeline.dependencies.work import Work
from gputrace.timeline.rows import Rows
from gputrace.timeline.window import Window
from gputrace_kernels.arrays import FAR


def silent_time(
    work: Work, threads: Threads, moments: Rows, waits: Rows, takers: Array, run: Window
) -> int:
    """The `takers` are the moments that already follow a hand-over."""
    if not waits or not threads.are_several:
        return 0
    waits = _before_others_launches(work, waits, np.sort(moments["start"][takers]))
    in_step = threads.pauses_in_step
    silences = [in_step.where(~is_among(in_step["taker"], takers))]
    if waits:
        silences.append(_while_all_are_silent(threads, moments, waits))
    return Window.of_events(Rows.concat(silences)).inside(run).length


def _while_all_are_silent(threads: Threads, moments: Rows, waits: Rows) -> Rows:
    """Of the `waits`, from the last moment of any thread to their ends."""
    finished = threads.finishes.searchsorted(waits["end"])
    begun = np.sort(moments["start"]).searchsorted(waits["end"])
    is_alone = begun - finished == 1
    last_finishes = take_or(threads.finishes, finished - 1, -FAR)
    silences = Rows.of(start=np.maximum(waits["start"], last_finishes), end=waits["end"])
    return silences.where(is_alone)


def _before_others_launches(work: Work, waits: Rows, hand_overs: Array) -> Rows:
    """Those after which another thread launches the next kernel, with no hand-over until then."""
    ops = work.ops
    is_launched_kernel = (ops["kind"] == Kind.KERNEL) & (ops["launch_start"] != NULL)
    kernels = work.by_issue[is_launched_kernel[work.by_issue]]
    following = work.issues[kernels].searchsorted(waits["end"])
    has_next = following < len(kernels)
    waits, kernels = waits.where(has_next), kernels[following[has_next]]
    is_of_other = ops["launch_thread"][kernels] != waits["thread"]
    before_launch = hand_overs.searchsorted(ops["launch_start"][kernels], "right")
    is_handed_over = before_launch > hand_overs.searchsorted(waits["end"])
    return waits.where(is_of_other & ~is_handed_over)
