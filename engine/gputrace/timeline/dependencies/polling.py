"""Loops that ask again and again whether the GPU is done. The graph takes them for work."""

import numpy as np

from gputrace.model.arrays import distinct_values, is_among
from gputrace.model.conventions import POLLING_CALL
from gputrace.timeline.dependencies.graph import Graph
from gputrace.timeline.names import searcher
from gputrace.timeline.window import Window

LEAST_POLLS = 3
"""In a row. An allocator asks once or twice on its way to a launch."""


def polling_time(graph: Graph) -> int:
    """How much of the run a thread that launches spends in polls with no moment between them."""
    if not graph.process.names.any_matches(POLLING_CALL):
        return 0
    columns = ("start", "end", "thread")
    polls = graph.process.copy_events("calls", graph.run, columns, searcher(POLLING_CALL))
    moments = graph.finishes[graph.first_moment :]
    threads = distinct_values(polls["thread"])
    loops = []
    for thread in threads[is_among(threads, graph.threads)]:
        own = polls.where(polls["thread"] == thread)
        earlier_moments = np.sort(moments[graph.threads == thread]).searchsorted(own["start"])
        firsts = np.flatnonzero(np.diff(earlier_moments, prepend=-1))
        counts = np.diff(firsts, append=len(own))
        is_loop = counts >= LEAST_POLLS
        lasts = firsts + counts - 1
        loops.append(Window.union(own["start"][firsts[is_loop]], own["end"][lasts[is_loop]]))
    return Window.joining(loops).inside(graph.run).length
