"""The host parts of gaps, and whose doings explain them."""

import numpy as np

from gputrace.model.arrays import NULL
from gputrace.timeline.host_activity import NO_THREAD, Stretches
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice


def host_stretches(piece: Slice, gaps: Rows) -> Stretches:
    """For the rows of `explain_gaps`.

    Where the work passes to or from the autograd engine, one thread only waits for the other. So
    the program's thread is looked at, and the engine's is its helper.

        main       forward   loss.backward()..................   optimizer
        autograd                     mm_backward  relu_backward
        GPU          ####              ####         ####           ####
    """
    by_engine = np.zeros(len(piece.ops), np.bool_)
    if piece.options.attribute != "thread":
        by_engine[piece.launches["op"]] = piece.from_autograd
    earlier_threads = piece.ops["launch_thread"][gaps["before"]]
    changes_thread = (earlier_threads != NULL) & (earlier_threads != gaps["thread"])
    engine_before, engine_after = by_engine[gaps["before"]], by_engine[gaps["after"]]
    to_engine = changes_thread & engine_after & ~engine_before
    from_engine = changes_thread & engine_before & ~engine_after
    helpers = np.where(to_engine, gaps["thread"], NO_THREAD)
    helpers = np.where(from_engine, earlier_threads, helpers)
    return Stretches(
        starts=gaps["start"],
        ends=np.clip(gaps["launch_start"], gaps["start"], gaps["end"]),
        threads=np.where(to_engine, earlier_threads, gaps["thread"]),
        helpers=helpers,
        shares_regions=piece.shares_regions[gaps["after"]],
    )
