"""What ranges own, and where the rest of their time went."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.tables import Kind
from gputrace.runtime.threads import lazy
from gputrace.timeline.events import Rows
from gputrace.timeline.gaps import CAUSES, find_gaps
from gputrace.timeline.nesting import by_thread, innermost_open, nesting_order
from gputrace.timeline.ranges import (
    ANY_THREAD,
    Ranges,
    from_autograd,
    launches_by_thread,
    launches_in_order,
)
from gputrace.timeline.view import View
from gputrace.timeline.window import Window
from gputrace_kernels import idle, ownership, range_unions
from gputrace_kernels.arrays import FAR

MAX_VISITS_PER_OP = 64
"""Past this depth of nesting, owned time is found without visiting each op for each owner."""


@dataclass(frozen=True)
class Claims:
    """The joined claims of each group; see `gputrace_kernels.ownership`."""

    offsets: Array
    lows: Array
    highs: Array
    held: int


class Ownership:
    """The launches of a view, laid out for one set of ranges. Their `group` column says which row
    each counts towards, or is -1."""

    def __init__(self, view: View, ranges: Ranges) -> None:
        self._view, self._ranges, self._space = view, ranges, view.space
        space, ops = view.space, view.ops
        if view.options.attribute == "process":
            ranges["thread"].fill(ANY_THREAD)
        self._lanes = {} if view.options.attribute == "process" else launches_by_thread(ops)
        self._autograd: Rows | None = None
        if view.options.attribute == "auto":
            marked = from_autograd(view, self._lanes, **{ranges.table: ranges})
            self._autograd = launches_in_order(ops, marked) if marked.any() else None
        if space.compute(lambda threads: threads == ANY_THREAD, ranges["thread"]).any():
            linked = space.compute(lambda calls: calls >= 0, ops["launch"])
            self._lanes[ANY_THREAD] = launches_in_order(ops, linked)

    def innermost(self) -> Array:
        """For each op, the range that starts last of those that own it, or -1. Ranges of other
        threads count only for autograd launches that have none on their own."""
        ranges, space = self._ranges, self._space
        owners = space.full(len(self._view.ops), -1, np.int32)
        for thread, order in by_thread(ranges):
            if launches := self._lanes.get(thread):
                found = innermost_open(ranges, order, launches["start"])
                rivals = space.take(owners, launches["op"])
                starts = (space.take(ranges["start"], which, -FAR) for which in (found, rivals))
                later = space.compute(np.greater, *starts)
                owners[launches["op"]] = space.compute(np.where, later, found, rivals)
        if self._autograd:
            found = innermost_open(ranges, nesting_order(ranges), self._autograd["start"])
            own = space.take(owners, self._autograd["op"])
            chosen = space.compute(lambda own, found: np.where(own < 0, found, own), own, found)
            owners[self._autograd["op"]] = chosen
        return owners

    def extents(self) -> Window:
        """The union of the extents. This uses the ranges up."""
        self._claim(1)
        ranges = self._ranges.where(self._ranges["group"] >= 0)
        order = self._space.positions(len(ranges))
        self._space.sort(ranges["start"], order)
        return Window(self._space, ranges["start"], self._space.take(ranges["end"], order))

    def measure(self, groups: int) -> dict[str, Array]:
        """The columns of the `regions` report, for each group. This uses the ranges up."""
        space, ranges, window = self._space, self._ranges, self._view.window
        host = space.full((groups, 2), 0)
        counted = window.holds(ranges["start"]).view(np.uint8)
        ownership.tally(ranges["group"], ranges["start"], ranges["end"], counted, host)
        claims, idle_time = space.together(partial(self._claim, groups), self._find_idle_time)
        owned, extents = space.together(
            partial(self._measure_owned, claims), partial(self._measure_extents, groups, *idle_time)
        )
        kernel, work = owned[:, ownership.KERNEL_TIME], owned[:, ownership.OP_TIME]
        return {
            "count": host[:, 0],
            "host_ns": host[:, 1],
            "ops": owned[:, ownership.OPS],
            "region_ns": extents[:, idle.CAUSES],
            "kernel_ns": kernel,
            "data_ns": work - kernel,
            **{cause: extents[:, column] for column, cause in enumerate(CAUSES)},
        }

    @lazy
    def _layout(self) -> tuple[Array, Array, tuple[Array, Array, Array, Array]]:
        """The offsets of the lanes end to end, the launch time at each position, and what hulls
        are found with: the op at each position, the ops' starts and ends, and a tree."""
        lanes = [self._lanes[thread] for thread in sorted(self._lanes)]
        lanes += [self._autograd] if self._autograd else []
        offsets = np.cumsum([0, *map(len, lanes)])
        places, times = self._space.empty(offsets[-1], np.int32), self._space.empty(offsets[-1])
        for lane, start, stop in zip(lanes, offsets, offsets[1:], strict=False):
            places[start:stop], times[start:stop] = lane["op"], lane["start"]
        tree = self._space.empty((2 * (len(places) // ownership.HULL_BLOCK), 2))
        hulls = places, self._view.ops["start"], self._view.ops["end"], tree
        ownership.build_hulls(*hulls)
        return offsets, times, hulls

    def _claim(self, groups: int) -> Claims:
        """Widen the ranges to their extents, and find what each group owns."""
        space, ranges = self._space, self._ranges
        lane_offsets, times, hulls = self._layout
        room = len(ranges) * (2 if self._autograd else 1)
        owners, highs = space.empty(room, np.int32), space.empty(room, np.int32)
        lows = space.empty(room)
        common_lane = len(self._lanes) if self._autograd else -1
        arguments = (
            *(ranges["start"], ranges["end"], ranges["thread"], ranges["group"]),
            *(np.array(sorted(self._lanes), np.int64), lane_offsets, common_lane, times, *hulls),
            *(lane_offsets.copy(), owners, lows, highs),
        )
        count = ownership.claim_launches(*arguments)
        order, offsets = space.group(owners[:count], groups)
        lows, highs = space.take(lows, order), space.take(highs, order)
        space.sort(lows, highs, offsets)
        held = ownership.join_claims(offsets, lows, highs)
        return Claims(offsets, lows[: offsets[-1]], highs[: offsets[-1]], held)

    def _measure_owned(self, claims: Claims) -> Array:
        space, ops, window = self._space, self._view.ops, self._view.window
        places = self._layout[2][0]
        starts, ends = window.clock(ops["start"]), window.clock(ops["end"])
        flags = space.compute(_flags, window.holds(ops["start"]), ops["kind"])
        totals = space.full((len(claims.offsets) - 1, 3), 0)
        to_visit = space.full(len(totals), 1, np.uint8)
        if claims.held > MAX_VISITS_PER_OP * len(places):
            to_visit -= self._measure_separable(claims, starts, ends, flags, totals)
        scratch = [space.empty(len(places), dtype) for dtype in (np.int64, np.int32) * 2]
        ownership.measure_owned(
            *(claims.offsets, claims.lows, claims.highs, to_visit),
            *(places, starts, ends, flags, *scratch, totals),
        )
        return totals

    def _measure_separable(
        self, claims: Claims, starts: Array, ends: Array, flags: Array, totals: Array
    ) -> Array:
        """Fill the totals of the groups whose claims add up, and say which those are."""
        lane_offsets, _, hulls = self._layout
        places = hulls[0]
        # The lane of all launches and that of autograd repeat ops of the threads' lanes.
        repeats = ANY_THREAD in self._lanes and len(self._lanes) > 1
        distinct = 0 if repeats else int(lane_offsets[len(self._lanes)])
        separable = np.empty(len(totals), np.uint8)
        range_unions.find_separable(
            claims.offsets, claims.lows, claims.highs, distinct, *hulls, separable
        )
        owners = np.repeat(np.arange(len(totals)), np.diff(claims.offsets))
        chosen = np.flatnonzero(separable[owners])
        chosen = chosen[np.argsort(claims.highs[chosen])]
        owners, lows, highs = owners[chosen], claims.lows[chosen], claims.highs[chosen].astype(int)
        starts, ends, flags = starts[places], ends[places], flags[places]
        counted = np.append(0, np.cumsum(flags & ownership.COUNTED, dtype=np.int64))
        np.add.at(totals[:, ownership.OPS], owners, counted[highs] - counted[lows])
        times, codes = np.unique(np.append(starts, ends), return_inverse=True)
        firsts, lasts = np.split(codes, 2)
        kernel_lasts = np.where(flags & ownership.IS_KERNEL, lasts, firsts)
        for column, stops in ((ownership.OP_TIME, lasts), (ownership.KERNEL_TIME, kernel_lasts)):
            painters = self._space.full(4 * len(times), -1, np.int32)
            credits, lengths = self._space.full(len(places) + 1, 0), np.empty_like(lows)
            stack = np.empty(400, np.int64)
            range_unions.union_lengths(
                firsts, stops, times, lows, highs, painters, credits, stack, lengths
            )
            np.add.at(totals[:, column], owners, lengths)
        return separable

    def _find_idle_time(self) -> tuple[Array, Array]:
        edges = self._view.window.clock(find_gaps(self._view.ops)[0])
        sums = self._space.empty((len(edges) + 1, idle.CAUSES))
        idle.sum_causes(edges, sums)
        return edges, sums

    def _measure_extents(self, groups: int, edges: Array, sums: Array) -> Array:
        space, ranges, clock = self._space, self._ranges, self._view.window.clock
        order = space.positions(len(ranges))
        space.sort(ranges["start"], order)
        totals = space.full((groups, idle.CAUSES + 1), 0)
        idle.measure_extents(
            *(clock(ranges["start"]), order, clock(ranges["end"]), ranges["group"]),
            *(edges.reshape(-1), sums, space.full(groups, -FAR), totals),
        )
        return totals


def _flags(counted: Array, kinds: Array) -> Array:
    flags: Array = counted * ownership.COUNTED + (kinds == Kind.KERNEL) * ownership.IS_KERNEL
    return flags.astype(np.uint8)
