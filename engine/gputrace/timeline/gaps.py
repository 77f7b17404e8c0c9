"""The gaps among a set of ops, and why each is there."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gputrace.model import conventions
from gputrace.model.arrays import NULL, Array, is_ascending, order_by
from gputrace.model.group_by import take_or
from gputrace.model.groupings import Keys
from gputrace.timeline.faults import Faults
from gputrace.timeline.migrations import is_caused_by_host
from gputrace.timeline.nesting import innermost_open
from gputrace.timeline.process import issue_times
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice, lane_columns
from gputrace.timeline.thread_ids import OnThreads, join_threads
from gputrace.timeline.window import Window
from gputrace_kernels import idle
from gputrace_kernels.arrays import FAR

CAUSES = ("idle_host_ns", "idle_launch_ns", "idle_queued_ns", "idle_unknown_ns")
EDGES = ("start", "launch_start", "launch_end", "unknown_start", "end")
"""The part of a gap that has each cause lies between two of these."""

_RETURN_NS = 20_000
"""A call may take so long to return once its own GPU is done, whatever the others do."""


def find_gaps(ops: Rows) -> tuple[Array, Array, Array]:
    """The edges of each gap, and the ops before and after it; see `gputrace_kernels.idle`."""
    before, after = np.empty((2, len(ops) + 1), np.int32)
    edges = np.empty((len(ops) + 1, idle.EDGES), np.int64)
    count = idle.find_gaps(
        ops["start"], ops["end"], ops["launch_start"], ops["launch_end"], before, after, edges
    )
    return edges[:count], before[:count], after[:count]


def find_explained_gaps(faults: Faults, ops: Rows) -> tuple[Array, Array, Array]:
    """As `find_gaps`. A gap that ends in a migration that the host caused is all host time, and
    the time that `faults` leave open is unknown."""
    edges, before, after = find_gaps(ops)
    migrating = _ending_in_host_migrations(ops, after[:-1])
    edges[migrating, 1:-1] = edges[migrating, -1:]
    if faults:
        unknown_starts = np.maximum(edges[:, 0], _unknown_from(faults, ops, before, after))
        edges[:, 1:-1] = np.minimum(edges[:, 1:-1], unknown_starts[:, np.newaxis])
    return edges, before, after


def gaps_of_all_ops(piece: Slice) -> tuple[Array, Array, Array]:
    """`find_explained_gaps` of the slice's ops as one lane, which they mostly are."""
    find = partial(find_explained_gaps, piece.process.faults, piece.ops)
    return piece.once("gaps of all ops", find)


def _ending_in_host_migrations(ops: Rows, after: Array) -> Array:
    """The numbers of those gaps. A migration that has a launch is cut at it, like any op."""
    is_caused = is_caused_by_host(ops)
    if not is_caused.any():
        return np.empty(0, np.int64)
    return np.flatnonzero(is_caused[after] & (ops["launch_start"][after] == NULL))


def _threads(ops: Rows, after: Array) -> Array:
    """The thread that each gap waits for. For a migration it is that of the launched op that
    ended last before the gap."""
    threads: Array = ops["launch_thread"][after]
    migrating = _ending_in_host_migrations(ops, after)
    if len(migrating):
        launched = ops.where((ops["launch_start"] != NULL) & (ops["start"] < ops["end"]))
        # The gaps among launched ops hold those among all ops, and know the op before them.
        edges, before, _ = find_gaps(launched)
        holding = edges[:, 0].searchsorted(ops["start"][after[migrating]]) - 1
        threads[migrating] = take_or(launched["launch_thread"], before[holding], NULL)
    return threads


def _unknown_from(faults: Faults, ops: Rows, before: Array, after: Array) -> Array:
    """Lost work may have run in a gap if it was launched between the ops on either side."""
    if faults.clocks_apart:
        return np.full(len(before), -FAR)
    issues = issue_times(ops)
    lost = np.append(faults.lost_launches, FAR)
    first_lost = lost[lost.searchsorted(take_or(issues, before, -FAR))]
    times = np.where(first_lost < take_or(issues, after, FAR), first_lost, FAR)
    if faults.cut_short:
        times[-1] = -FAR
    return times


class IdleTime:
    """Gaps, made ready for asking how much of them lies within many sets of intervals."""

    def __init__(self, edges: Array) -> None:
        """The first gap starts before any time that is asked about, and the last ends after."""
        self._edges = edges.reshape(-1)
        self._sums = np.empty((len(edges) + 1, idle.CAUSES), np.int64)
        idle.sum_causes(edges, self._sums)

    def within(
        self, starts: Array, ends: Array, groups: Array, count: int, limits: Array
    ) -> tuple[Array, Array]:
        """For each group, the length of the union of its intervals, and its idle time by cause.
        Only the time between the two `limits` counts."""
        if not is_ascending(starts):
            order = order_by(starts)
            starts, ends, groups = starts.take(order), ends.take(order), groups.take(order)
        totals = np.zeros((count, idle.CAUSES + 1), np.int64)
        idle.measure_extents(
            starts,
            ends,
            groups,
            limits[1],
            self._edges,
            self._sums,
            np.full(count, limits[0]),
            totals,
        )
        return totals[:, idle.CAUSES], totals[:, : idle.CAUSES]


def explain_gaps(piece: Slice, keys: Keys) -> Rows:
    """The gaps that reach into the slice, lane by lane.

    Each has the `EDGES` (whole), `before` and `after` (places in the slice's ops),
    the launching `thread`, and the `wait_id` (name) and `wait_start` of any wait that it began in.
    Its `length` is clipped to the window, and it is `counted` in the first slice that it reaches.
    The `CAUSES`, their sum `idle_ns`, `idle_sync_ns`, `idle_alloc_ns` and `recoverable_ns` are
    clipped to the slice, and its host part lies from `host_start` to `host_end` on its clock.
    """
    return piece.once(("gaps", lane_columns(keys)), partial(_explain_gaps, piece, keys))


def _explain_gaps(piece: Slice, keys: Keys) -> Rows:
    blocking_call = f"{conventions.WAITING_CALL}|{conventions.ALLOCATING_CALL}"
    blocking = piece.names.named(piece.calls, blocking_call)
    lanes = []
    for ops in piece.lanes(keys):
        gaps = _gaps_of_lane(piece, ops)
        _add_host_calls(piece, gaps, blocking)
        lanes.append(gaps)
    return Rows.concat(lanes) if lanes else Rows(0)


def _gaps_of_lane(piece: Slice, ops: Rows) -> Rows:
    if ops is piece.ops:
        found = gaps_of_all_ops(piece)
    else:
        found = find_explained_gaps(piece.process.faults, ops)
    edges, before, after = (array[1:-1] for array in found)
    after = after.astype(np.intp)  # Or NumPy would do so for each column.
    in_window = piece.window.clock(edges)
    in_slice = piece.stopped_outside(in_window)
    gaps = Rows.of(
        **dict(zip(EDGES, edges.T, strict=True)),
        before=ops["place"][before],
        after=ops["place"][after],
        thread=_threads(ops, after),
        ends_in_launched_op=ops["launch_start"][after] != NULL,
        length=in_window[:, -1] - in_window[:, 0],
        counted=in_window[:, 0] >= piece.edges[0],
        has_host_time=in_window[:, 1] > in_window[:, 0],
        host_start=in_slice[:, 0],
        host_end=in_slice[:, 1],
        idle_ns=in_slice[:, -1] - in_slice[:, 0],
    )
    for edge, cause in enumerate(CAUSES):
        gaps[cause] = in_slice[:, edge + 1] - in_slice[:, edge]
    return gaps.where(gaps["idle_ns"] > 0)


def _add_host_calls(piece: Slice, gaps: Rows, blocking: Rows) -> None:
    """`blocking` has the waiting and allocating calls."""
    gaps["place"] = np.arange(len(gaps))
    gaps["idle_sync_ns"] = np.zeros(len(gaps), np.int64)
    gaps["idle_alloc_ns"] = np.zeros(len(gaps), np.int64)
    gaps["recoverable_ns"] = np.zeros(len(gaps), np.int64)
    gaps["wait_id"] = np.full(len(gaps), -1, np.int32)
    gaps["wait_start"] = np.full(len(gaps), NULL)
    for own, calls in _by_thread(gaps.where(gaps["has_host_time"]), blocking):
        waits = piece.names.named(calls, conventions.WAITING_CALL)
        waiting = _time_inside(piece, own, waits)
        gaps["idle_sync_ns"][own["place"]] = waiting
        # An allocation that waits inside counts as waiting.
        gaps["idle_alloc_ns"][own["place"]] = _time_inside(piece, own, calls) - waiting
        order = np.arange(len(waits), dtype=np.int32)
        found = innermost_open(waits, order, np.ascontiguousarray(own["start"]))
        gaps["wait_id"][own["place"]] = take_or(waits["name_id"], found, -1)
        gaps["wait_start"][own["place"]] = take_or(waits["start"], found, NULL)
        hidden = _hidden_launch(piece, own, take_or(waits["start"], found, FAR))
        # A migration would come no sooner without the wait.
        recoverable = np.where(own["ends_in_launched_op"], waiting + hidden, 0)
        gaps["recoverable_ns"][own["place"]] = recoverable


def waiting_for_other_gpus(piece: Slice) -> int:
    """The part of the devices' `idle_sync_ns` in which another of the process was busy."""
    whole = piece.on_all_devices()
    if len(whole.devices) < 2 or not (gaps := explain_gaps(piece, ())):
        return 0
    waits = piece.names.named(piece.calls, conventions.WAITING_CALL)
    total = 0
    for own, calls in _by_thread(gaps.where(gaps["idle_sync_ns"] > 0), waits):
        waiting = Window.of_events(calls).inside(whole.busy_time)
        starts = np.minimum(own["start"] + _RETURN_NS, own["launch_start"])
        total += int(waiting.overlap(starts, own["launch_start"]).sum())
    return total


def host_time_inside(piece: Slice, gaps: Rows, events: Rows) -> int:
    """The part of the gaps' `idle_host_ns` that their threads spend in these events."""
    pairs = _by_thread(gaps, events)
    return sum(int(_time_inside(piece, own, of_thread).sum()) for own, of_thread in pairs)


def _by_thread(gaps: Rows, calls: Rows) -> Iterator[tuple[Rows, Rows]]:
    if not gaps or not calls:
        return
    launching, calling = join_threads(OnThreads.of(gaps), OnThreads.of(calls))
    calls_of = calls.split_by(calling)
    for thread, own in gaps.split_by(launching).items():
        if thread in calls_of:
            yield own, calls_of[thread]


def _hidden_launch(piece: Slice, gaps: Rows, wait_starts: Array) -> Array:
    """Without the wait, the next launch would have been made while the GPU was still at work."""
    waited = np.maximum(0, gaps["start"] - wait_starts)
    hidden = np.minimum(gaps["launch_end"] - gaps["launch_start"], waited)
    lengths: Array = piece.clock(gaps["launch_start"] + hidden) - gaps["host_end"]
    return lengths


def _time_inside(piece: Slice, gaps: Rows, calls: Rows) -> Array:
    inside = Window.union(piece.clock(calls["start"]), piece.clock(calls["end"]))
    return inside.overlap(gaps["host_start"], gaps["host_end"])
