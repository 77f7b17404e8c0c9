"""Calls that wait for the GPU, and what each waits for."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gputrace.model import conventions
from gputrace.model.arrays import NULL, Array, order_by
from gputrace.model.group_by import take_or
from gputrace.timeline.dependencies.edges import (
    CLOCK_ERROR_NS,
    Dependency,
    Edges,
    Latest,
    deadlines,
    typical,
)
from gputrace.timeline.dependencies.marks import LEAST_BLOCKED_NS, marked_ops
from gputrace.timeline.dependencies.records import Records
from gputrace.timeline.dependencies.sequences import Sequences
from gputrace.timeline.dependencies.streams import Streams
from gputrace.timeline.dependencies.work import Work
from gputrace.timeline.nesting import outermost_calls
from gputrace.timeline.rows import Rows
from gputrace_kernels.arrays import FAR


class HostWaits:
    def __init__(
        self, work: Work, records: Records, streams: Streams, launches: Rows, loops: Rows
    ) -> None:
        """The `loops` are those that poll."""
        self._work = work
        self._streams = streams
        self._calls = records.describe(self._waiting_calls())
        self._calls["place"] = np.arange(len(self._calls))
        self._calls["deadline"] = deadlines(self._calls)
        self._launches = launches.where(launches["blocks"])
        self._loops = loops.where(loops["op"] >= 0)
        submitted = self._launches.shallow_copy()
        submitted["start"] = self._launches["finish"]
        self.rows = Rows.concat([self._calls, submitted, self._loops])
        """The calls, the launches that block from the moment that they submitted, and the loops.
        They have `start`, `end` and `thread`."""

    def edges(self, first_node: int) -> tuple[list[Edges], Array]:
        """The edges into the `rows`, and what each row takes if it has nothing to wait for."""
        starts, ends = self.rows["start"], self.rows["end"]
        parts = [
            part.where((part.met > -FAR) & (part.met <= ends[part.targets] + CLOCK_ERROR_NS))
            for part in self._of_calls()
        ]
        first_loop = len(self._calls) + len(self._launches)
        launches = np.arange(len(self._calls), first_loop)
        loops = np.arange(first_loop, len(self.rows))
        parts.append(self._edges(self._launches["last_op"], launches, is_inferred=False))
        parts.append(self._edges(self._loops["op"], loops, is_inferred=True))
        done = Latest.met(len(self.rows), parts).times
        waited = done > starts
        latency = typical((ends - done)[waited])
        costs = np.zeros(len(self.rows), np.int64)
        costs[: len(self._calls)] = typical((ends - starts)[~waited], latency)
        costs = np.where(waited, np.minimum(costs, ends - starts), ends - starts)
        edges = [
            replace(part, targets=part.targets + first_node, latency=latency) for part in parts
        ]
        return edges, costs

    def _waiting_calls(self) -> Rows:
        work = self._work
        names = work.process.names
        ids = work.calls["name_id"]
        waits = names.match(ids, conventions.WAITING_CALL) & ~names.match(ids, "Memcpy")
        waits |= names.match(ids, conventions.JAX_ARRAY_READ)
        frees = np.flatnonzero(names.match(ids, conventions.FREEING_CALL))
        waits[frees] = self._span_end_of_earlier_ops(work.calls.take(frees))
        return outermost_calls(work.calls.where(waits))

    def _span_end_of_earlier_ops(self, calls: Rows) -> Array:
        work = self._work
        if not calls:
            return np.zeros(0, np.bool_)
        reaches = np.maximum.accumulate(work.ops["end"][work.by_issue])
        issued = work.issues[work.by_issue].searchsorted(calls["start"])
        done = take_or(reaches, issued - 1, -FAR)
        spans_end: Array = (calls["start"] < done) & (done <= calls["end"])
        return spans_end

    def _of_calls(self) -> Iterator[Edges]:
        calls = self._calls
        names = self._work.process.names
        pattern = f"{conventions.DEVICE_WAIT_CALL}|{conventions.FREEING_CALL}"
        on_device = names.match(calls["name_id"], pattern)
        on_event = names.match(calls["name_id"], conventions.EVENT_WAIT_CALL)
        on_stream = ~on_device & ~on_event
        yield from self._of_devices(calls.where(on_device))
        events = calls.where(on_event & calls["has_event"])
        yield from self._of_lanes(events, events["awaited_lane"], events["marked_at"])
        streams = calls.where(on_stream & (calls["lane"] >= 0))
        yield from self._of_lanes(streams, streams["lane"], streams["start"])
        yield self._guessed(calls.where(on_event & ~calls["has_event"]), by_marks=True)
        unknown_streams = calls.where(on_stream & (calls["lane"] < 0))
        yield self._guessed(unknown_streams, by_marks=False)
        yield from self._of_series(unknown_streams)

    def _of_lanes(self, calls: Rows, lanes: Array, times: Array) -> Iterator[Edges]:
        if calls:
            for nodes in self._streams.done_before(lanes, times):
                yield self._edges(nodes, calls["place"], is_inferred=False)

    def _of_devices(self, calls: Rows) -> Iterator[Edges]:
        """A call waits for each lane's last op. One that it did not wait for is another GPU's."""
        if not calls:
            return
        work = self._work
        lane_devices = work.lane_examples["device"]
        changes = (np.diff(calls["thread"]) != 0) | (np.diff(calls["device"]) != 0)
        last_change = np.flatnonzero(changes).max(initial=-1) + 1
        for lane, ops in work.on_lanes:
            own = self._in_life_of(ops, calls, last_change)
            own = own.where((own["device"] == NULL) | (own["device"] == lane_devices[lane]))
            numbers = work.issues[ops].searchsorted(own["start"]) - 1
            awaited = take_or(ops, numbers, -1)
            is_done = take_or(work.ops["end"], awaited, FAR) <= own["deadline"]
            own, awaited = own.where(is_done), awaited[is_done]
            is_first_wait = np.ones(len(own), np.bool_)
            is_first_wait[1:] = (np.diff(awaited) != 0) | (np.diff(own["thread"]) != 0)
            yield self._edges(
                awaited[is_first_wait], own["place"][is_first_wait], is_inferred=False
            )

    def _in_life_of(self, ops: Array, calls: Rows, last_change: int) -> Rows:
        """The calls that may be the first to wait for one of a lane's ops, since a program may make
        a stream for each step. From `last_change` on, all are of one thread and device."""
        issues = self._work.issues
        all_done = max(issues[ops[-1]], self._work.ops["end"][ops[-1]])
        first, last = calls["start"].searchsorted([issues[ops[0]], all_done], "right")
        stop = min(len(calls), max(last, last_change) + 1)
        return calls.take(np.arange(first, stop))

    def _guessed(self, calls: Rows, *, by_marks: bool) -> Edges:
        """The op that ended last in the call. If none did, the last that its thread launched."""
        work = self._work
        if not calls:
            return self._edges(calls["place"], calls["place"], is_inferred=True)
        last_launched = work.on_threads.last_before(calls["thread"], calls["start"])
        blocked_from = calls["start"]
        if by_marks and (marks := work.calls_named(conventions.EVENT_RECORD_CALL)):
            last_launched = marked_ops(work, calls, marks)
            blocked_from = calls["start"] + LEAST_BLOCKED_NS
        is_done = take_or(work.ops["end"], last_launched, FAR) <= calls["deadline"]
        last_launched = np.where(is_done, last_launched, -1)
        last_ended = work.last_ended(calls["end"], calls["start"])
        ends = take_or(work.ops["end"], last_ended, -FAR)
        launched_ends = take_or(work.ops["end"], last_launched, -FAR)
        # It must explain most of the call, and more of it than the likelier op does.
        middles = np.maximum(calls["start"], launched_ends) // 2 + calls["end"] // 2
        is_better = (ends > middles) | ((last_launched < 0) & (ends > calls["start"]))
        awaited = np.where(is_better & (ends > blocked_from), last_ended, last_launched)
        return self._edges(awaited, calls["place"], is_inferred=True)

    def _of_series(self, calls: Rows) -> Iterator[Edges]:
        """Waits for a stream with no launch between them are for several streams. The last one
        awaits all that its thread has launched on since the previous series."""
        if not calls:
            return
        work = self._work
        calls = calls.take(order_by(calls["thread"], calls["start"]))
        launched = work.on_threads.last_before(calls["thread"], calls["start"])
        repeats = np.append(False, np.diff(launched) == 0)
        lasts = calls.where(repeats & ~np.append(repeats[1:], False))
        if not lasts:
            return
        on_threads = Sequences(lasts["thread"], lasts["start"])
        series = on_threads.first_from(work.ops["launch_thread"], work.issues)
        ops = work.last_in_groups(series)
        waiting = lasts.take(series[ops])
        is_done = work.ops["end"][ops] <= waiting["deadline"]
        yield self._edges(ops[is_done], waiting["place"][is_done], is_inferred=True)

    def _edges(self, nodes: Array, rows: Array, *, is_inferred: bool) -> Edges:
        finishes = self._streams.finishes
        return Edges.among(Dependency.HOST_WAIT, nodes, rows, finishes, is_inferred=is_inferred)
