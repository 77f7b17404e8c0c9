"""Replays graphs with changed durations.

A replay works out each node's *shift*: how much later than recorded it finishes. So ranks need no
shared clock, and with no change every shift is 0.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.group_by import order_by_group
from gputrace.model.record import record
from gputrace.timeline.dependencies.edges import Dependency, Edges, Latest
from gputrace.timeline.dependencies.graph import Graph
from gputrace.timeline.rows import Rows
from gputrace.timeline.window import ALL_TIME
from gputrace_kernels import graphs as kernels

_NO_KIND = -1
_COLUMNS = ("source", "target", "slack", "work", "kind")


@record
class Collectives:
    members: Rows
    """Each has its `graph`, its `op` there, its `collective`, its `wait_ns` and `transfer_ns`."""
    lacks_last: Array
    """By collective, whether the member that came last is in no graph."""

    @staticmethod
    def none() -> "Collectives":
        columns = ("graph", "op", "collective", "wait_ns", "transfer_ns")
        members = Rows.of(**{name: np.empty(0, np.int64) for name in columns})
        return Collectives(members, np.empty(0, np.bool_))


class Replay:
    def __init__(self, graphs: Sequence[Graph], collectives: Collectives) -> None:
        """A collective is one more node, at which all its members end. The last node is fixed."""
        self._firsts = np.cumsum([0, *map(len, graphs)])
        members = collectives.members
        self._members = (self._firsts[members["graph"]] + members["op"]).astype(np.int32)
        self._joins = (self._firsts[-1] + members["collective"]).astype(np.int32)
        self._nodes = int(self._firsts[-1]) + len(collectives.lacks_last) + 1
        self._edges, within_graphs = self._all_edges(graphs, collectives)
        if members:
            self._end_members_together(within_graphs)
        self._by_target, self._offsets = order_by_group(self._edges["target"], self._nodes)
        self._order = np.empty(self._nodes, np.int32)
        stack = np.empty(self._nodes, np.int32)
        cursors = np.empty(self._nodes, np.int32)
        self.circles = kernels.order_nodes(
            self._offsets,
            self._by_target,
            self._edges["source"],
            np.zeros(self._nodes, np.uint8),
            stack,
            cursors,
            self._order,
        )
        """The dependencies that contradict the others. Each keeps its recorded time."""

    def shifts(self, factors: Sequence[Array], dropped: Dependency | None = None) -> list[Array]:
        """For each graph, by node, as `factors` are. A collective takes its members' greatest."""
        all_factors = np.concatenate([*factors, np.zeros(self._nodes - self._firsts[-1])])
        np.maximum.at(all_factors, self._joins, all_factors[self._members])
        shifts = np.zeros(self._nodes)
        edges = self._edges
        kernels.replay(
            self._order,
            self._offsets,
            self._by_target,
            edges["source"],
            edges["slack"],
            edges["work"],
            edges["kind"],
            _NO_KIND if dropped is None else dropped,
            all_factors,
            shifts,
        )
        shifts[self._members] = shifts[self._joins]
        return np.split(shifts, self._firsts[1:])[:-1]

    def _all_edges(self, graphs: Sequence[Graph], collectives: Collectives) -> tuple[Rows, int]:
        """Those within the graphs come first. Also gives their number."""
        parts: list[Rows] = []
        for graph, first in zip(graphs, self._firsts[:-1], strict=True):
            parts += _edges(graph, first)
        within_graphs = sum(map(len, parts))
        parts.append(self._leading_in(graphs))
        parts += self._joining(graphs, collectives)
        columns = {name: np.concatenate([part.peek(name) for part in parts]) for name in _COLUMNS}
        return Rows.of(**columns), within_graphs

    def _leading_in(self, graphs: Sequence[Graph]) -> Rows:
        origins = self._firsts[:-1] + [graph.origin for graph in graphs]
        works = np.array([graph.lead_in_ns for graph in graphs], np.int64)
        return _rows(np.full(len(graphs), self._nodes - 1), origins, np.zeros_like(works), works)

    def _joining(self, graphs: Sequence[Graph], collectives: Collectives) -> list[Rows]:
        members = collectives.members
        transfers = np.zeros(len(members), np.int64)
        for number, graph in enumerate(graphs):
            own = np.flatnonzero(members["graph"] == number)
            ops = members["op"][own]
            ends = graph.finishes[ops]
            starts = np.maximum(ends - members["transfer_ns"][own], graph.begins[ops])
            transfers[own] = graph.run.overlap(starts, ends)
        absent = np.flatnonzero(collectives.lacks_last)
        longest = np.zeros(len(collectives.lacks_last), np.int64)
        np.maximum.at(longest, members["collective"], transfers)
        return [
            _rows(self._members, self._joins, members["wait_ns"], longest[members["collective"]]),
            _rows(
                np.full(len(absent), self._nodes - 1),
                self._firsts[-1] + absent,
                np.zeros(len(absent), np.int64),
                longest[absent],
            ),
        ]

    def _end_members_together(self, count: int) -> None:
        """A member's own node now stands for its start. `count` edges lie within the graphs."""
        stand_ins = np.arange(self._nodes, dtype=np.int32)
        stand_ins[self._members] = self._joins
        sources, targets = self._edges["source"][:count], self._edges["target"][:count]
        sources[:] = stand_ins[sources]
        self._edges["work"][:count][stand_ins[targets] != targets] = 0


def _rows(
    sources: Array, targets: Array, slacks: Array, works: Array, kind: int = Dependency.ORDER
) -> Rows:
    return Rows.of(
        source=sources.astype(np.int32, copy=False),
        target=targets.astype(np.int32, copy=False),
        slack=slacks,
        work=works,
        kind=np.full(len(sources), kind, np.uint8),
    )


def _edges(graph: Graph, first: int) -> Iterator[Rows]:
    """Time that a node took beyond the usual latency stays its own, whichever edge comes last."""
    readies = [_ready(part, graph.begins[part.targets]) for part in graph.parts]
    latest = Latest(len(graph))
    for part, ready in zip(graph.parts, readies, strict=True):
        latest.add(part.targets, ready)
    holds_all = graph.run.length == graph.finishes[graph.end] - graph.finishes[graph.origin]
    window = ALL_TIME if holds_all and graph.finishes.max() <= graph.run.ends[-1] else graph.run
    for part, ready in zip(graph.parts, readies, strict=True):
        slacks = latest.times[part.targets] - ready
        finishes = graph.finishes[part.targets]
        if part.targets[0] >= graph.first_moment:
            works = window.overlap(graph.finishes[part.sources], finishes - slacks).clip(0)
        else:
            works = window.overlap(graph.begins[part.targets], finishes)
        yield _rows(part.sources + int(first), part.targets + int(first), slacks, works, part.kind)


def _ready(part: Edges, begins: Array) -> Array:
    """A launch's latency varies. Up to twice the usual is the launch's, and so vanishes once the op
    is queued behind another."""
    ready: Array = np.minimum(part.ready, begins)
    if part.kind == Dependency.LAUNCH:
        return np.where(begins - ready <= part.latency, begins, ready)
    return ready
