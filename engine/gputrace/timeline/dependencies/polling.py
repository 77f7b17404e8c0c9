"""Loops that ask again and again whether the GPU is done.

    waiting    launch mark Q Q Q Q Q Q launch       working    launch mark Q Q Q Q Q Q launch
    GPU               kernel.........                                 kernel...

No poll records its answer. So a loop counts as a wait only if it stops as soon as the op that it
would ask about is done. Any other stays the host's work.
"""

import numpy as np

from gputrace.model import conventions
from gputrace.model.arrays import Array, is_among, order_by
from gputrace.model.group_by import take_or
from gputrace.timeline.dependencies.edges import deadlines
from gputrace.timeline.dependencies.marks import marked_ops
from gputrace.timeline.dependencies.sequences import Sequences
from gputrace.timeline.dependencies.work import Work
from gputrace.timeline.nesting import outermost_calls
from gputrace.timeline.rows import Rows
from gputrace.timeline.window import Window
from gputrace_kernels.arrays import FAR

SHORTEST_WAIT_NS = 100_000
"""An allocator asks about several events on its way to a launch, and an op may end meanwhile."""

_MOST_CHANGE_OF_PACE = 4
"""From one pause between polls to the next. A loop that backs off doubles it."""


def polling_loops(work: Work) -> Rows:
    """Those of the threads that launch, with `start`, `end`, `thread`, and the `op` that each
    waited for, or -1."""
    polls = outermost_calls(work.polls)
    if polls:
        polls = polls.where(is_among(polls["thread"], work.ops["launch_thread"]))
    if not polls:
        nothing = np.empty(0, np.int64)
        return Rows.of(start=nothing, end=nothing, thread=nothing, op=nothing)
    polls = polls.take(order_by(polls["thread"], polls["start"]))
    firsts, lasts = _loops(polls["start"], _series(work, polls))
    loops = Rows.of(
        start=polls["start"][firsts],
        end=polls["end"][lasts],
        thread=polls["thread"][lasts],
        name_id=polls["name_id"][lasts],
        last_refused=polls["start"][lasts - 1],
    )
    loops = loops.take(order_by(loops["start"]))
    loops["op"] = _awaited_ops(work, loops)
    return loops


def unexplained_time(work: Work, loops: Rows, run: Window) -> int:
    """In the loops that were not taken for waits. After a thread's last launch they hold nothing
    up, and the run's end may have cut them short."""
    if not loops:
        return 0
    next_ops = work.on_threads.first_from(loops["thread"], loops["end"])
    doubtful = loops.where((loops["op"] < 0) & (next_ops >= 0))
    return Window.of_events(doubtful).inside(run).length


def _series(work: Work, polls: Rows) -> Array:
    """A number for each poll. It rises where the thread launched, waited or marked in between."""
    threads, starts = polls["thread"], polls["start"]
    last_ops = work.on_threads.last_before(threads, starts)
    last_calls = Sequences(work.calls["thread"], work.calls["start"]).last_before(threads, starts)
    changes = (np.diff(threads) != 0) | (np.diff(last_ops) != 0) | (np.diff(last_calls) != 0)
    return np.append(0, np.cumsum(changes))


def _loops(starts: Array, series: Array) -> tuple[Array, Array]:
    """The first and the last poll of each: from a series' first three at one pace to its last.
    That leaves out a stray poll before or after, and the work that lies between."""
    pauses = np.diff(starts)
    shorter = np.minimum(pauses[:-1], pauses[1:])
    longer = np.maximum(pauses[:-1], pauses[1:])
    is_paced = (series[:-2] == series[2:]) & (longer <= _MOST_CHANGE_OF_PACE * shorter)
    triples = np.flatnonzero(is_paced)
    is_first = np.diff(series[triples], prepend=-1) != 0
    is_last = np.diff(series[triples], append=-1) != 0
    return triples[is_first], triples[is_last] + 2


def _awaited_ops(work: Work, loops: Rows) -> Array:
    latest = deadlines(loops)
    clock_errors = latest - loops["end"]
    ops = work.on_threads.last_before(loops["thread"], loops["start"])
    is_of_event = work.process.names.match(loops["name_id"], conventions.EVENT_POLLING_CALL)
    if is_of_event.any() and (marks := work.calls_named(conventions.EVENT_RECORD_CALL)):
        calls = Rows.of(start=loops["start"], end=latest, deadline=latest, thread=loops["thread"])
        ops = np.where(is_of_event, marked_ops(work, calls, marks), ops)
    ends = take_or(work.ops["end"], ops, FAR)
    stops_at_once = (loops["last_refused"] - clock_errors <= ends) & (ends <= latest)
    is_long = loops["end"] - loops["start"] >= SHORTEST_WAIT_NS
    return np.where(stops_at_once & is_long, ops, -1)
