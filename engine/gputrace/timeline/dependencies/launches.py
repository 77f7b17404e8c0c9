"""The launches of a process, each as one moment on its thread."""

import numpy as np

from gputrace.model import conventions
from gputrace.model.arrays import NULL, Array, is_among
from gputrace.model.tables import TO_HOST, Kind
from gputrace.timeline.blocking import count_blocked, launches_block
from gputrace.timeline.dependencies.edges import Dependency, Edges, typical
from gputrace.timeline.dependencies.work import Work
from gputrace.timeline.rows import Rows

_MOST_LATENCY_NS = 20_000
"""A GPU-bound run may show the latency only once, at a slow first launch."""
_LEAST_HELD_NS = 3 * _MOST_LATENCY_NS
"""From a call's start to its op's. Less may be the call's own work."""


class Launches:
    def __init__(self, work: Work) -> None:
        ops = work.ops
        self._ops = work.by_issue[ops["launch_start"][work.by_issue] != NULL]
        starts, threads = (ops[name][self._ops] for name in ("launch_start", "launch_thread"))
        is_first = np.ones(len(starts), np.bool_)
        is_first[1:] = (starts[1:] != starts[:-1]) | (threads[1:] != threads[:-1])
        firsts = np.flatnonzero(is_first)
        self._of_op = np.cumsum(is_first, dtype=np.int32) - 1
        first_ops = self._ops[firsts]
        self.rows = Rows.of(
            start=starts[firsts],
            end=ops["launch_end"][first_ops],
            thread=threads[firsts],
            first_op=first_ops,
            last_op=self._ops[np.append(firsts, len(starts))[1:] - 1],
        )
        """By start. The work is submitted at `finish`. A call that `blocks` returns only when its
        op is done."""
        self.cost = typical(self.rows["end"] - self.rows["start"], quantile=0.25)
        self.latency = self._latency(work)
        self.rows["finish"] = self._submitted(work)
        self.rows["blocks"] = self._blocking(work)

    def edges(self, first_node: int) -> Edges:
        met = self.rows["finish"][self._of_op]
        return Edges(Dependency.LAUNCH, self._of_op + first_node, self._ops, met, self.latency)

    def _latency(self, work: Work) -> int:
        """From the launches that found the GPUs idle."""
        first_ops, ends = self.rows["first_op"], self.rows["end"]
        idle = np.flatnonzero(work.reaches[first_ops] <= ends)
        return min(_MOST_LATENCY_NS, typical(work.ops["start"][first_ops[idle]] - ends[idle]))

    def _submitted(self, work: Work) -> Array:
        """When the call returned, unless its op began before that."""
        rows = self.rows
        finishes = rows["end"].copy()
        early = np.flatnonzero(work.ops["start"][rows["first_op"]] < finishes)
        starts, ops = rows["start"][early], rows["first_op"][early]
        times = work.ops["start"][ops] - self.latency
        was_behind_work = work.previous_ends[ops] > starts
        was_behind_work |= _follows_other_lanes(work, ops, starts)
        times = np.where(was_behind_work, np.minimum(times, starts + self.cost), times)
        finishes[early] = np.maximum(starts, times)
        return finishes

    def _blocking(self, work: Work) -> Array:
        rows = self.rows
        if launches_block(*count_blocked(work.ops)):
            has_begun: Array = work.ops["start"][rows["first_op"]] < rows["end"]
            return has_begun
        copies = np.flatnonzero(work.ops["kind"][rows["first_op"]] == Kind.COPY)
        ops, ends = work.ops.take(rows["first_op"][copies]), rows["end"][copies]
        waiting_calls = work.calls_named(conventions.WAITING_CALL)
        is_synchronous = is_among(rows["start"][copies], waiting_calls["start"])
        seems_pageable = (ops["pageable"] < 0) & (ops["direction"] == TO_HOST) & (ops["end"] < ends)
        blocks = np.zeros(len(rows), np.bool_)
        may_block = is_synchronous | (ops["pageable"] == 1) | seems_pageable
        blocks[copies] = may_block & (ops["start"] < ends)
        return blocks


def _follows_other_lanes(work: Work, ops: Array, call_starts: Array) -> Array:
    """Whether each op starts long after its call began, and just as other work ends.

    On a busy GPU that may be chance, in a call that stages an upload or loads a kernel. So the GPU
    must have drained, unless the op copies to the host.
    """
    starts = work.ops["start"][ops]
    has_drained = work.reaches[ops] <= starts
    may_follow = has_drained | (work.ops["direction"][ops] == TO_HOST)
    late = np.flatnonzero(may_follow & (starts > call_starts + _LEAST_HELD_NS))
    follows = np.zeros(len(ops), np.bool_)
    follows[late] = work.any_ends(starts[late] - _MOST_LATENCY_NS, starts[late])
    return follows
