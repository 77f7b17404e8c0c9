"""A process's run, ready to be replayed: its graph, what its ops are, and its steps."""

import re
from dataclasses import dataclass

import numpy as np

from gputrace.model.arrays import NULL, Array, order_by
from gputrace.model.group_by import take_or
from gputrace.model.scales import Scale
from gputrace.model.tables import Kind
from gputrace.runtime.threads import lazy
from gputrace.timeline.context import context_texts
from gputrace.timeline.dependencies.edges import Dependency
from gputrace.timeline.dependencies.graph import Graph
from gputrace.timeline.op_labels import COMMUNICATION, COMPUTE, MEMORY, classes_of, styled_names
from gputrace.timeline.rows import Rows
from gputrace.timeline.scope import Owners
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.texts import Texts


@dataclass(eq=False)
class Run:
    source_index: int
    selection: Selection
    graph: Graph
    rank: int | None

    @lazy
    def classes(self) -> Array:
        return classes_of(self.graph.ops, self.graph.process.names, self.selection.options)

    @lazy
    def names(self) -> Texts:
        return styled_names(self.graph.ops, self.graph.process.names, self.selection.options)

    @lazy
    def compute_times(self) -> Array:
        """Each op's time in the run if it is compute, and else 0."""
        graph = self.graph
        times = graph.run.overlap(graph.begins[: len(graph.ops)], graph.ops["end"])
        return np.where(self.classes == COMPUTE, times, 0)

    @lazy
    def host_time(self) -> int:
        """What its threads do between their moments, without waiting for the GPU."""
        graph = self.graph
        return graph.loader_ns + sum(
            int(graph.run.overlap(graph.finishes[part.sources], part.ready).clip(0).sum())
            for part in graph.parts
            if part.kind in (Dependency.ORDER, Dependency.HAND_OVER)
            and graph.first_moment <= part.targets[0] < graph.end
        )

    @lazy
    def categories(self) -> Texts:
        found = list(self.selection.sweep(_categories, [self.graph.process]))
        places = self.places_of(np.concatenate([ids for ids, _ in found]))
        texts = Texts.concat([texts for _, texts in found])
        codes = np.full(len(self.graph.ops) + 1, -1, np.int32)
        codes[places] = texts.codes
        return Texts(codes[:-1], texts.dictionary)

    def places_of(self, op_ids: Array) -> Array:
        """-1 for an op that is not in the graph."""
        ids = self.graph.ops["id"]
        order = order_by(ids)
        places = take_or(order, ids[order].searchsorted(op_ids, "right") - 1, -1)
        return np.where(take_or(ids, places, NULL) == op_ids, places, -1)

    def scaled_ops(self, scale: Scale) -> Array:
        """Whether a scale applies to each op. The host's applies to none."""
        match scale.target:
            case "kernel":
                is_kernel = self.graph.ops["kind"] == Kind.KERNEL
                return np.where(is_kernel, _matching(self.names, re.compile(scale.name)), False)
            case "category":
                pattern = re.compile(f"^{re.escape(scale.name)}$", re.IGNORECASE)
                return _matching(self.categories, pattern)
            case "region":
                return self._owned_by(scale.name)
            case "rank" if self.rank == int(scale.name):
                return self._of_class(COMPUTE)
            case "communication":
                return self._of_class(COMMUNICATION)
            case "memory":
                return self._of_class(MEMORY)
            case _:  # The host, or another rank.
                return np.zeros(len(self.graph.ops), np.bool_)

    def _of_class(self, op_class: int) -> Array:
        chosen: Array = self.classes == op_class
        return chosen

    def _owned_by(self, region: str) -> Array:
        process, ops = self.graph.process, self.graph.ops
        is_owned = np.zeros(len(ops), np.bool_)
        if instances := self.selection.find_region(region).get(process):
            placed = Rows(len(ops), ops.peek)
            placed["place"] = np.arange(len(ops))
            owners = Owners(process, instances, self.selection.options.attribute)
            is_owned[owners.ops(placed)["place"]] = True
        return is_owned


def _categories(piece: Slice) -> tuple[Array, Texts]:
    places = np.flatnonzero(piece.own_time.touches(piece.ops["start"], piece.ops["end"]))
    return piece.ops["id"][places], context_texts(piece, "category")[places]


def _matching(texts: Texts, pattern: re.Pattern[str]) -> Array:
    texts = texts.trimmed()
    by_code = [pattern.search(text) is not None for text in texts.dictionary.to_pylist()]
    by_code.append(False)  # For nulls, whose code is -1.
    found: Array = np.array(by_code, np.bool_)[texts.codes]
    return found
