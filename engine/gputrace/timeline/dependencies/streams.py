"""What ops wait for on the GPU: their stream, and events of other streams.

A recorded wait is a node of its own, after the ops. It finishes with what it awaits, and so passes
a dependency on through a stream that runs no op.
"""

from dataclasses import replace

import numpy as np

from gputrace.model import conventions
from gputrace.model.arrays import Array, order_by
from gputrace.model.group_by import number_rows, take_or
from gputrace.model.tables import Kind
from gputrace.timeline.dependencies.default_stream import waits_for_all_lanes
from gputrace.timeline.dependencies.edges import CLOCK_ERROR_NS, Dependency, Edges, Latest, typical
from gputrace.timeline.dependencies.records import Records
from gputrace.timeline.dependencies.sequences import Sequences
from gputrace.timeline.dependencies.work import Work
from gputrace.timeline.nesting import outermost_calls
from gputrace.timeline.rows import Rows
from gputrace_kernels.arrays import FAR
from gputrace_kernels.graphs import pass_on_times
from gputrace_kernels.streams import NO_COLLECTIVE, guess_awaited

_MOST_SIGNAL_NS = 500_000
"""From an op's end to the start of one that waited for it."""


class Streams:
    def __init__(self, work: Work, records: Records) -> None:
        self._work = work
        calls = records.describe(outermost_calls(work.calls_named(conventions.STREAM_WAIT_CALL)))
        is_known = calls["has_event"] & (calls["lane"] >= 0)
        self._recorded = calls.where(is_known)
        self._unrecorded = calls.where(~is_known)
        self._on_lanes = Sequences(self._recorded["lane"], self._recorded["start"])
        self.finishes = np.append(work.ops["end"], np.full(len(self._recorded), -FAR))
        """Of the ops, and then of the recorded waits."""
        self._into_waits = self._finish_waits()

    def done_before(self, lanes: Array, times: Array) -> tuple[Array, Array]:
        """What an event stands for, if it is recorded on a lane at a time: the last op there and
        the last wait, as nodes, or -1."""
        waits = self._on_lanes.last_before(lanes, times)
        wait_nodes = np.where(waits < 0, -1, waits + len(self._work.ops))
        return self._work.on_lanes.last_before(lanes, times), wait_nodes

    def edges(self, launches: Edges) -> list[Edges]:
        """All that lead to ops and recorded waits, with `launches` among them."""
        order = self._order(launches)
        others = [order, launches, self._rejoining()]
        waits = [self._recorded_waits()]
        waits.append(self._guessed_waits(self._free_times(others + waits)))
        timed = self._timed_waits(self._free_times(others + waits), order, launches)
        waits += [timed, waits_for_all_lanes(self._work, timed)]
        latency = self._wait_latency(waits, self._free_times(others), order)
        waits = [replace(part, latency=latency) for part in waits]
        return [*others, *waits, self._into_waits]

    def _order(self, launches: Edges) -> Edges:
        work = self._work
        followers = np.flatnonzero(work.previous >= 0)
        met = work.previous_ends[followers]
        queued = launches.targets[work.previous_ends[launches.targets] > launches.ready]
        # Inside a graph, ops follow each other sooner.
        in_graph = work.issues[work.previous[queued]] == work.issues[queued]
        latency = self._pause_before(queued[~in_graph], self._pause_before(queued[in_graph], 0))
        return Edges(Dependency.ORDER, work.previous[followers], followers, met, latency)

    def _pause_before(self, ops: Array, otherwise: int) -> int:
        """A pause in which other work ends may be a wait for that, and does not count."""
        work = self._work
        starts, free_times = work.ops["start"][ops], work.previous_ends[ops]
        is_plain = work.reaches[ops] <= free_times
        # The reach tells it without a search, unless another op is still running.
        shared = np.flatnonzero(work.reaches[ops] > starts)
        is_plain[shared] = ~work.any_ends(free_times[shared], starts[shared])
        return typical((starts - free_times)[is_plain], otherwise)

    def _rejoining(self) -> Edges:
        """An op that ran beside a longer one of its lane still comes before the next."""
        work = self._work
        is_followed = np.zeros(len(work.ops) + 1, np.bool_)
        is_followed[work.previous] = True
        unfollowed = np.flatnonzero(~is_followed[:-1])
        following = np.full(len(unfollowed), -1)
        if len(unfollowed) > work.lane_count:
            by_start = Sequences(work.lanes, work.ops["start"])
            after = np.maximum(work.ops["end"][unfollowed], work.ops["start"][unfollowed] + 1)
            following = by_start.first_from(work.lanes[unfollowed], after)
        return Edges.among(
            Dependency.ORDER, unfollowed, following, self.finishes, is_inferred=False
        )

    def _finish_waits(self) -> Edges:
        calls = self._recorded
        nodes = np.arange(len(calls)) + len(self._work.ops)
        _, earlier = self.done_before(calls["lane"], calls["start"])
        marked_at = np.minimum(calls["marked_at"], calls["start"])
        sources = np.stack([*self.done_before(calls["awaited_lane"], marked_at), earlier], axis=1)
        edges = Edges.among(
            Dependency.ORDER, sources.ravel(), nodes.repeat(3), self.finishes, is_inferred=False
        )
        pass_on_times(edges.sources, edges.targets, self.finishes)
        met = self.finishes[edges.sources]
        return Edges(edges.kind, edges.sources, edges.targets, met).where(met > -FAR)

    def _recorded_waits(self) -> Edges:
        calls = self._recorded
        edges = Edges.among(
            Dependency.STREAM_WAIT,
            np.arange(len(calls)) + len(self._work.ops),
            self._work.on_lanes.first_from(calls["lane"], calls["start"]),
            self.finishes,
            is_inferred=False,
        )
        in_time = edges.met <= self._work.ops["start"][edges.targets] + CLOCK_ERROR_NS
        return edges.where((edges.met > -FAR) & in_time)

    def _free_times(self, parts: list[Edges]) -> Array:
        return Latest.met(len(self._work.ops), parts).times

    def _guessed_waits(self, free_times: Array) -> Edges:
        """From the calls. Where a call's stream is not recorded, it is that of its thread's next
        launch."""
        work, calls = self._work, self._unrecorded
        waiters = work.on_lanes.first_from(calls["lane"], calls["start"]) if calls else np.empty(0)
        if (calls["lane"] < 0).any():
            next_launched = work.on_threads.first_from(calls["thread"], calls["start"])
            waiters = np.where(calls["lane"] < 0, next_launched, waiters)
        waits = Rows.of(op=waiters.astype(np.int32), time=calls["start"]).where(waiters >= 0)
        waits = waits.take(order_by(waits["time"]))
        awaited = np.full(len(waits), -1, np.int32)
        if waits:
            guess_awaited(
                waits["op"],
                waits["time"],
                free_times[waits["op"]],
                work.by_issue,
                work.issues,
                work.ops["start"],
                work.ops["end"],
                work.lanes,
                work.previous,
                self._collectives_sent_before(),
                np.full(work.lane_count, -1, np.int32),
                np.zeros(len(work.ops), np.int64),
                awaited,
            )
        return Edges.among(
            Dependency.STREAM_WAIT, awaited, waits["op"], self.finishes, is_inferred=True
        )

    def _collectives_sent_before(self) -> Array:
        """For each op of a lane that only communicates, the last before it there of its name."""
        work = self._work
        names = work.ops["name_id"]
        communicates = work.process.names.satisfy(names, conventions.is_communication)
        computes = (work.ops["kind"] == Kind.KERNEL) & ~communicates
        lane_computes = np.bincount(work.lanes[computes], minlength=work.lane_count) > 0
        ops = np.flatnonzero(communicates & ~lane_computes[work.lanes])
        groups, _ = number_rows([work.lanes[ops], names[ops]], len(ops))
        order = np.argsort(groups, kind="stable")
        follows = np.flatnonzero(np.diff(groups[order]) == 0)
        sent_before = np.full(len(work.ops), NO_COLLECTIVE, np.int32)
        sent_before[ops] = -1
        sent_before[ops[order[follows + 1]]] = ops[order[follows]]
        return sent_before

    def _timed_waits(self, free_times: Array, order: Edges, launches: Edges) -> Edges:
        """From the timing alone, as inside a graph: an op that starts late, and soon after another
        ends, waited for that one. To wait for another GPU takes a call."""
        work = self._work
        starts = work.ops["start"]
        pause = int(np.max(order.latency))
        late = np.flatnonzero(starts > free_times + 2 * pause)
        awaited = work.last_ended(starts[late], work.issues[late])
        ends = take_or(work.ops["end"], awaited, -FAR)
        delays = starts[late] - free_times[late]
        # Of separate launches, a slow start is too easily taken for a wait.
        is_together = take_or(work.issues, awaited, FAR) == work.issues[late]
        is_notable = is_together | (delays > 2 * int(np.max(launches.latency)))
        soonest = starts[late] - np.minimum(delays // 2, _MOST_SIGNAL_NS) - pause
        explains = (ends > free_times[late]) & (ends >= soonest)
        devices = work.ops["device"]
        can_wait = (devices[awaited] == devices[late]) | bool(self._unrecorded)
        fits = is_notable & explains & (awaited < late) & can_wait
        return Edges.among(
            Dependency.STREAM_WAIT, awaited[fits], late[fits], self.finishes, is_inferred=True
        )

    def _wait_latency(self, waits: list[Edges], free_times: Array, order: Edges) -> int:
        """`free_times` are those that the ops would have without the `waits`."""
        starts = self._work.ops["start"]
        met = Latest.met(len(starts), waits).times
        delayed = np.flatnonzero(met > free_times)
        return typical(starts[delayed] - met[delayed], int(np.max(order.latency)), quantile=0.25)
