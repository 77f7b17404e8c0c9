"""What ranges own, and where the rest of their time went."""

from functools import partial

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.group_by import order_by_group, sort_within, sum_by, take_or
from gputrace.model.record import record
from gputrace.model.tables import Kind
from gputrace.runtime.threads import lazy
from gputrace.timeline.gaps import CAUSES, IdleTime, gaps_of_all_ops
from gputrace.timeline.nesting import by_thread, innermost_open, nesting_order
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.thread_ids import ANY_THREAD, OnThreads, join_threads, threads_of
from gputrace.timeline.window import Window
from gputrace_kernels import ownership, range_unions
from gputrace_kernels.arrays import FAR

MAX_VISITS_PER_OP = 64
"""Past this depth of nesting, owned time is found without visiting each op for each owner."""

ELAPSED = ("elapsed_ns", "elapsed_gap_ns", "elapsed_idle_ns")
MEASURED = ("count", "ops", "host_ns", "region_ns", "kernel_ns", "data_ns", *CAUSES, *ELAPSED)


@record
class _Layout:
    """The lanes of launches, end to end; see `gputrace_kernels.ownership`."""

    offsets: Array
    times: Array
    ops: Array
    hulls: Array


@record
class _Claims:
    """The joined claims of each group, and when the ops of each range start and end."""

    offsets: Array
    lows: Array
    highs: Array
    positions: int
    firsts: Array
    lasts: Array


class Ownership:
    """The launches of a slice, laid out for one set of ranges.

    Where a method takes `groups`, they say which row each range counts towards, or are -1.
    """

    def __init__(self, piece: Slice, ranges: Rows) -> None:
        self._slice = piece
        self._ranges = ranges
        self._lanes: dict[int, Rows] = {}
        self._autograd: Rows | None = None
        launches = piece.launches
        if piece.options.attribute == "process":
            self._threads = np.full(len(ranges), ANY_THREAD)
        else:
            launching, self._threads = join_threads(
                OnThreads.starts_of(launches), OnThreads.of(ranges, threads_of(ranges))
            )
            self._lanes = launches.split_by(launching)
        if piece.options.attribute == "auto":
            self._autograd = launches.where(piece.from_autograd)
        if (self._threads == ANY_THREAD).any():
            self._lanes[ANY_THREAD] = launches

    def innermost(self) -> Array:
        """For each op, the range that starts last of those that own it, or -1. Ranges of other
        threads count only for autograd launches that have none on their own."""
        ranges = self._ranges
        owners = np.full(len(self._slice.ops), -1, np.int32)
        for thread, order in sorted(by_thread(ranges, self._threads).items()):
            if launches := self._lanes.get(thread):
                found = innermost_open(ranges, order, launches["start"])
                rivals = owners[launches["op"]]
                found_starts = take_or(ranges["start"], found, -FAR)
                later = found_starts > take_or(ranges["start"], rivals, -FAR)
                owners[launches["op"]] = np.where(later, found, rivals)
        if self._autograd:
            found = innermost_open(ranges, nesting_order(ranges), self._autograd["start"])
            own = owners[self._autograd["op"]]
            owners[self._autograd["op"]] = np.where(own < 0, found, own)
        return owners

    def extents(self) -> Window:
        """The union of the extents of all the ranges, as far as it lies in the slice."""
        claims = self._claim(np.zeros(len(self._ranges), np.int32), 1, self._ranges["end"])
        return Window.union(*self._extents(claims)).cut(self._slice.start, self._slice.end)

    def stretches(self) -> Window:
        """The same, of their stretches on the completion clock."""
        return Window.union(*self._stretches).cut(self._slice.start, self._slice.end)

    def measure(self, groups: Array, count: int) -> dict[str, Array]:
        """The `MEASURED` columns, for each of `count` groups."""
        piece, ranges = self._slice, self._ranges
        counted = np.where(piece.holds(ranges["start"]), groups, np.int32(-1))
        claims = self._claim(groups, count, ranges["end"])
        owned = self._measure_owned(claims)
        starts, ends = self._extents(claims)
        idle = piece.once("idle time", partial(_idle_time, piece))
        region, causes = idle.within(
            piece.window.clock(starts), piece.window.clock(ends), groups, count, piece.edges
        )
        starts, ends = self._stretches
        elapsed = piece.own_time.overlap_by_group(starts, ends, groups, count)
        busy = piece.busy_time.overlap_by_group(starts, ends, groups, count)
        own_elapsed = owned[:, ownership.OP_TIME] - self._run_early(claims, groups, count)
        return {
            "count": np.bincount(counted + 1, minlength=count + 1)[1:],
            "ops": owned[:, ownership.OPS],
            "host_ns": sum_by(counted, ranges["end"] - ranges["start"], count),
            "region_ns": region,
            "kernel_ns": owned[:, ownership.KERNEL_TIME],
            "data_ns": owned[:, ownership.OP_TIME] - owned[:, ownership.KERNEL_TIME],
            **{cause: causes[:, column] for column, cause in enumerate(CAUSES)},
            "elapsed_ns": elapsed,
            "elapsed_gap_ns": elapsed - own_elapsed,
            "elapsed_idle_ns": elapsed - busy,
        }

    def _extents(self, claims: _Claims) -> tuple[Array, Array]:
        starts = np.minimum(self._ranges["start"], claims.firsts)
        return starts, np.maximum(self._ranges["end"], claims.lasts)

    @lazy
    def _stretches(self) -> tuple[Array, Array]:
        return self._slice.done(self._ranges["start"]), self._slice.done(self._ranges["end"])

    def _run_early(self, claims: _Claims, groups: Array, count: int) -> Array:
        """The time in which each group's ops ran outside its stretches.

        An op ends within its owner's stretch, but may start before it, beside earlier work. Such an
        op was also launched before the stretch, give or take the clocks' skew, so few are visited.
        """
        piece = self._slice
        starts, ends = self._stretches
        lengths = np.zeros(count, np.int64)
        is_early = claims.firsts < starts
        if not is_early.any():
            return lengths
        launches = piece.launches
        skew = (launches["start"] - piece.ops["start"][launches["op"]]).max(initial=0)
        last_launches = starts + np.minimum(self._ranges["end"] - starts, skew)
        early = self._claim(np.where(is_early, groups, np.int32(-1)), count, last_launches)
        has_early = take_or(np.diff(early.offsets), groups, 0) > 0
        order, offsets = order_by_group(np.where(has_early, groups, np.int32(-1)), count)
        ownership.measure_outside(
            early.offsets,
            early.lows,
            early.highs,
            self._layout.ops,
            *piece.op_clocks,
            offsets,
            piece.clock(starts[order]),
            piece.clock(ends[order]),
            *self._work_arrays(),
            lengths,
        )
        return lengths

    def _work_arrays(self) -> tuple[Array, Array, Array, Array]:
        owned, spare_keys = np.empty((2, len(self._layout.ops)), np.int64)
        unused, spare_payload = np.empty((2, len(self._layout.ops)), np.int32)
        return owned, unused, spare_keys, spare_payload

    @lazy
    def _layout(self) -> _Layout:
        lanes = [self._lanes[thread] for thread in sorted(self._lanes)]
        if self._autograd:
            lanes.append(self._autograd)
        offsets = np.cumsum([0, *map(len, lanes)], dtype=np.int64)
        times = np.concatenate([np.empty(0, np.int64), *(lane["start"] for lane in lanes)])
        ops = [np.empty(0, np.int32), *(lane["op"] for lane in lanes)]
        places = np.concatenate(ops, dtype=np.int32)
        hulls = np.empty((2 * (len(places) // ownership.HULL_BLOCK), 2), np.int64)
        ownership.build_hulls(places, self._slice.ops["start"], self._slice.ops["end"], hulls)
        return _Layout(offsets, times, places, hulls)

    def _claim(self, groups: Array, count: int, ends: Array) -> _Claims:
        """Of the launches from each range's start until `ends`."""
        layout, ops = self._layout, self._slice.ops
        starts = self._ranges["start"]
        firsts, lasts = np.empty((2, len(starts)), np.int64)
        room = len(starts) * (2 if self._autograd else 1)
        owners, highs = np.empty((2, room), np.int32)
        lows = np.empty(room, np.int64)
        claimed = ownership.claim_launches(
            starts,
            ends,
            self._threads,
            groups,
            np.array(sorted(self._lanes), np.int64),
            layout.offsets,
            len(self._lanes) if self._autograd else -1,
            layout.times,
            layout.ops,
            ops["start"],
            ops["end"],
            layout.hulls,
            layout.offsets.copy(),
            firsts,
            lasts,
            owners,
            lows,
            highs,
        )
        order, offsets = order_by_group(owners[:claimed], count)
        lows, highs = lows.take(order), highs.take(order)
        sort_within(offsets, lows, highs)
        positions = ownership.join_claims(offsets, lows, highs)
        return _Claims(offsets, lows[: offsets[-1]], highs[: offsets[-1]], positions, firsts, lasts)

    @lazy
    def _flags(self) -> Array:
        is_kernel = self._slice.ops["kind"] == Kind.KERNEL
        flags: Array = self._slice.counted * np.uint8(ownership.COUNTED)
        flags |= is_kernel * np.uint8(ownership.IS_KERNEL)
        return flags

    def _measure_owned(self, claims: _Claims) -> Array:
        places = self._layout.ops
        totals = np.zeros((len(claims.offsets) - 1, 3), np.int64)
        to_visit = np.ones(len(totals), np.uint8)
        if claims.positions > MAX_VISITS_PER_OP * len(places):
            to_visit -= self._measure_separable(claims, totals)
        starts, ends = self._slice.op_clocks
        ownership.measure_owned(
            claims.offsets,
            claims.lows,
            claims.highs,
            to_visit,
            places,
            starts,
            ends,
            self._flags,
            *self._work_arrays(),
            totals,
        )
        return totals

    def _measure_separable(self, claims: _Claims, totals: Array) -> Array:
        """Fill the totals of the groups whose claims add up, and say which those are."""
        separable = self._find_separable(claims)
        owners = np.repeat(np.arange(len(totals)), np.diff(claims.offsets))
        chosen = np.flatnonzero(separable[owners])
        chosen = chosen[np.argsort(claims.highs[chosen])]
        owners = owners[chosen]
        lows = claims.lows[chosen]
        highs = claims.highs[chosen].astype(np.int64)
        places = self._layout.ops
        flags = self._flags[places]
        counted = np.append(0, np.cumsum(flags & ownership.COUNTED, dtype=np.int64))
        np.add.at(totals[:, ownership.OPS], owners, counted[highs] - counted[lows])
        starts, ends = self._slice.op_clocks
        times, codes = np.unique(np.append(starts[places], ends[places]), return_inverse=True)
        firsts, lasts = np.split(codes, 2)
        kernel_lasts = np.where(flags & ownership.IS_KERNEL, lasts, firsts)
        for column, stops in ((ownership.OP_TIME, lasts), (ownership.KERNEL_TIME, kernel_lasts)):
            painters = np.full(4 * len(times), -1, np.int32)
            credits = np.zeros(len(places) + 1, np.int64)
            stack = np.empty(400, np.int64)
            lengths = np.empty_like(lows)
            range_unions.union_lengths(
                firsts, stops, times, lows, highs, painters, credits, stack, lengths
            )
            np.add.at(totals[:, column], owners, lengths)
        return separable

    def _find_separable(self, claims: _Claims) -> Array:
        layout, ops = self._layout, self._slice.ops
        # The lane of all launches and that of autograd repeat ops of the threads' lanes.
        repeats = ANY_THREAD in self._lanes and len(self._lanes) > 1
        distinct = 0 if repeats else int(layout.offsets[len(self._lanes)])
        separable = np.empty(len(claims.offsets) - 1, np.uint8)
        range_unions.find_separable(
            claims.offsets,
            claims.lows,
            claims.highs,
            distinct,
            layout.ops,
            ops["start"],
            ops["end"],
            layout.hulls,
            separable,
        )
        return separable


def _idle_time(piece: Slice) -> IdleTime:
    edges, _, _ = gaps_of_all_ops(piece)
    return IdleTime(piece.clock(edges))
