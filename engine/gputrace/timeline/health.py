"""What a capture cannot support, as its events show it."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from gputrace.model import conventions
from gputrace.model.arrays import NULL, Array
from gputrace.model.group_by import number_rows
from gputrace.model.tables import FIRST_UNIFIED_DIRECTION
from gputrace.timeline.process import Process, joined
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.window import Window
from gputrace_kernels.launches import find_leaders

ROUNDING_NS = 1000
"""Profilers that round to microseconds make neighbours overlap by up to this much."""

DOMINATED_OPS = 10
"""An op that covers this many later ones of its stream is not believable."""


@dataclass
class _Launches:
    """The launches of a stretch of time that have no work on record, and are not of graphs.

    The work of the last ones may not have run before the capture stopped, and those that a graph
    captures run nothing, so whether they count is known only at the end of their process.
    """

    before_work: int = 0
    after_all_work: int = 0
    any_work: bool = False
    captures_graphs: bool = False

    def extend(self, later: "_Launches") -> None:
        if later.any_work:
            self.before_work += self.after_all_work + later.before_work
            self.after_all_work = 0
        self.after_all_work += later.after_all_work
        self.captures_graphs |= later.captures_graphs


@dataclass
class Symptoms:
    """What one slice shows."""

    process: int | None
    counts: Counter[str] = field(default_factory=Counter)
    launches: _Launches = field(default_factory=_Launches)
    covered_ops: Counter[int] = field(default_factory=Counter)
    """By the id of an op that crosses an edge of the slice: how many later ops it covers."""


class HealthCheck:
    """Takes the symptoms of a source's slices, in order."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._covered_ops: Counter[int] = Counter()
        self._launches: dict[int | None, _Launches] = {}

    def add(self, symptoms: Symptoms) -> None:
        self._counts.update(symptoms.counts)
        self._covered_ops.update(symptoms.covered_ops)
        self._launches.setdefault(symptoms.process, _Launches()).extend(symptoms.launches)

    def counts(self) -> Counter[str]:
        """By note code."""
        counts = self._counts.copy()
        counts["dominant_event"] += sum(n >= DOMINATED_OPS for n in self._covered_ops.values())
        for launches in self._launches.values():
            if not launches.captures_graphs:
                counts["launches_without_work"] += launches.before_work
        return counts


def find_symptoms(piece: Slice) -> Symptoms:
    """Of a slice that no option narrows."""
    ops = piece.ops
    symptoms = Symptoms(piece.process.id)
    unlinked = (ops["launch_start"] == NULL) & (ops["direction"] < FIRST_UNIFIED_DIRECTION)
    early = ops["start"] + ROUNDING_NS < ops["launch_start"]
    symptoms.counts["unlinked_ops"] = _count(unlinked & piece.counted)
    symptoms.counts["clock_skew"] = _count(early & piece.counted)
    _check_streams(piece, symptoms)
    _check_launches(piece, symptoms)
    return symptoms


def _check_streams(piece: Slice, symptoms: Symptoms) -> None:
    ops = piece.ops
    starts, ends = ops["start"], ops["end"]
    streams, firsts = number_rows([ops["device"], ops["stream"]], len(ops))
    leaders = np.empty(len(ops), np.int32)
    find_leaders(starts, ends, streams, np.full(len(firsts), -1, np.int32), leaders)
    # With no stream on record, overlap is no surprise.
    judged = (leaders >= 0) & piece.counted & (ops["stream"] != NULL)
    leader_ends = ends[leaders]
    symptoms.counts["stream_overlap"] = _count(judged & (starts + ROUNDING_NS < leader_ends))
    covered = np.bincount(leaders[judged & (ends <= leader_ends)])
    covering = np.flatnonzero(covered)
    crosses = (starts[covering] < piece.start) | (ends[covering] > piece.end)
    symptoms.counts["dominant_event"] = _count(covered[covering[~crosses]] >= DOMINATED_OPS)
    for place in covering[crosses]:
        symptoms.covered_ops[int(ops["id"][place])] = int(covered[place])


def _check_launches(piece: Slice, symptoms: Symptoms) -> None:
    """Finds graph launches that own no op, and other launches that have no excuse for that."""
    process, names = piece.process, piece.names
    calls = piece.calls.where(piece.holds(piece.calls["start"]))
    launches = names.named(calls, conventions.LAUNCHING_CALL)
    worked = _have_work(process, launches)
    found = symptoms.launches
    found.captures_graphs = bool(names.match(calls["name_id"], conventions.GRAPH_CAPTURE).any())
    found.any_work = bool(worked.any())
    if worked.all():
        return
    idle = _apart_from_work(process, launches.where(~worked))
    is_graph = names.match(idle["name_id"], conventions.GRAPH_LAUNCH)
    is_early = idle["start"] < launches["start"][worked].max(initial=NULL)
    symptoms.counts["launches_without_work"] = _count(is_graph)
    found.before_work = _count(is_early & ~is_graph)
    found.after_all_work = _count(~is_early & ~is_graph)


def _apart_from_work(process: Process, idle: Rows) -> Rows:
    """A runtime call and the driver call inside it may have different ids, and one op between
    them."""
    nearby = joined("calls", process.touching("calls", Window.union(idle["start"], idle["end"])))
    launches = process.names.named(nearby, conventions.LAUNCHING_CALL)
    working = launches.where(_have_work(process, launches))
    nested = Window.union(working["start"], working["end"]).overlap(idle["start"], idle["end"])
    return idle.where(nested == 0)


def _have_work(process: Process, launches: Rows) -> Array:
    (starts,) = process.find("ops", launches["correlation"], ["start"])
    have_work: Array = starts != NULL
    return have_work


def _count(mask: Array) -> int:
    return int(np.count_nonzero(mask))
