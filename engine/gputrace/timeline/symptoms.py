"""Signs in one slice that a capture is faulty. `gputrace.timeline.health` weighs them."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from gputrace.model import conventions
from gputrace.model.arrays import NULL, Array
from gputrace.model.group_by import number_rows, take_or
from gputrace.timeline import untraced
from gputrace.timeline.blocking import count_blocked
from gputrace.timeline.migrations import is_migration
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.window import Window
from gputrace_kernels.arrays import FAR
from gputrace_kernels.launches import find_leaders

ROUNDING_NS = 1000
"""Profilers that round to microseconds make neighbours overlap by up to this much."""

DOMINATED_OPS = 10
"""An op that covers this many later ones of its stream is not believable."""

_MOST_PCT_INSIDE = 10


@dataclass
class Extremes:
    least: int = FAR
    most: int = -FAR

    @classmethod
    def of(cls, values: Array) -> "Extremes":
        return cls(int(values.min(initial=FAR)), int(values.max(initial=-FAR)))

    def add(self, other: "Extremes") -> None:
        self.least = min(self.least, other.least)
        self.most = max(self.most, other.most)


@dataclass
class Symptoms:
    """Of a slice, or of several of one process."""

    counts: Counter[str] = field(default_factory=Counter)
    covered_ops: Counter[int] = field(default_factory=Counter)
    """By the id of an op that crosses an edge of a slice: how many later ops it covers."""
    longest_op: tuple[int, str] = (0, "")
    """Its duration and name."""
    linked_launches: Extremes = field(default_factory=Extremes)
    """Of the starts of the calls that have an op."""
    delays: Extremes = field(default_factory=Extremes)
    """From the end of a launch to the start of its op."""
    linked_starts: Extremes = field(default_factory=Extremes)
    unlinked_starts: Extremes = field(default_factory=Extremes)
    lost_kernels: list[Array] = field(default_factory=list)
    """The starts of launches with no op."""
    lost_graphs: list[Array] = field(default_factory=list)
    paused_operators: list[Array] = field(default_factory=list)
    """The starts of those that ran while the GPU was not recorded."""

    def add(self, other: "Symptoms") -> None:
        self.counts.update(other.counts)
        self.covered_ops.update(other.covered_ops)
        self.longest_op = max(self.longest_op, other.longest_op)
        self.linked_launches.add(other.linked_launches)
        self.delays.add(other.delays)
        self.linked_starts.add(other.linked_starts)
        self.unlinked_starts.add(other.unlinked_starts)
        # Empty arrays would pile up, one for each slice; see `MOST_SMALL_RESULTS`.
        self.lost_kernels += filter(len, other.lost_kernels)
        self.lost_graphs += filter(len, other.lost_graphs)
        self.paused_operators += filter(len, other.paused_operators)


def find_symptoms(piece: Slice) -> Symptoms:
    """Of a slice that no option narrows."""
    symptoms = Symptoms()
    ops = piece.ops.where(piece.counted)
    _check_links(ops, symptoms)
    _check_durations(piece, ops, symptoms)
    symptoms.counts["blocked"], symptoms.counts["long_kernels"] = count_blocked(ops)
    _check_streams(piece, symptoms)
    _check_launches(piece, symptoms)
    _check_operators(piece, symptoms)
    return symptoms


def _check_links(ops: Rows, symptoms: Symptoms) -> None:
    is_linked = ops["launch_start"] != NULL
    linked = ops.where(is_linked)
    unlinked = ops.where(~is_linked & ~is_migration(ops))
    symptoms.counts["linked"] = len(linked)
    symptoms.counts["unlinked"] = len(unlinked)
    symptoms.counts["early"] = _count(linked["start"] + ROUNDING_NS < linked["launch_start"])
    symptoms.linked_launches = Extremes.of(linked["launch_start"])
    symptoms.delays = Extremes.of(linked["start"] - linked["launch_end"])
    symptoms.linked_starts = Extremes.of(linked["start"])
    symptoms.unlinked_starts = Extremes.of(unlinked["start"])


def _check_durations(piece: Slice, ops: Rows, symptoms: Symptoms) -> None:
    if not ops:
        return
    durations = ops["end"] - ops["start"]
    longest = durations.argmax()
    name = piece.names.texts[ops["name_id"][longest]].as_py()
    symptoms.counts["ops"] = len(ops)
    symptoms.counts["summed_ns"] = int(durations.sum())
    symptoms.longest_op = int(durations[longest]), name


def _check_streams(piece: Slice, symptoms: Symptoms) -> None:
    ops = piece.ops
    starts, ends = ops["start"], ops["end"]
    streams, firsts = number_rows([ops["device"], ops["stream"]], len(ops))
    leaders, leader_ends, overlapping = find_overlaps(ops, streams, len(firsts))
    # With no stream on record, overlap is no surprise. Migrations are given one, but are in none.
    judged = (leaders >= 0) & piece.counted & (ops["stream"] != NULL) & ~is_migration(ops)
    overlapping = overlapping[judged[overlapping]]
    overlaps = np.minimum(ends[overlapping], leader_ends[overlapping]) - starts[overlapping]
    symptoms.counts["overlapping"] = len(overlapping)
    symptoms.counts["inside"] = _count(ends[overlapping] < leader_ends[overlapping])
    symptoms.counts["overlap_ns"] = int(overlaps.sum())
    covered = np.bincount(leaders[judged & (ends <= leader_ends)])
    covering = np.flatnonzero(covered)
    crosses = (starts[covering] < piece.start) | (ends[covering] > piece.end)
    symptoms.counts["covering"] = _count(covered[covering[~crosses]] >= DOMINATED_OPS)
    for place in covering[crosses]:
        symptoms.covered_ops[int(ops["id"][place])] = int(covered[place])


def find_overlaps(ops: Rows, streams: Array, stream_count: int) -> tuple[Array, Array, Array]:
    """For each op, the earlier one of its stream that ends last, or -1, and that one's end. Also
    the ops that start before that end, by more than rounding."""
    leaders = np.empty(len(ops), np.int32)
    find_leaders(ops["start"], ops["end"], streams, np.full(stream_count, -1, np.int32), leaders)
    leader_ends = take_or(ops["end"], leaders, -FAR)
    return leaders, leader_ends, np.flatnonzero(ops["start"] + ROUNDING_NS < leader_ends)


def are_branches(inside: Array | int, overlapping: Array | int) -> Array:
    """Whether the ops that overlap on a stream ran side by side, by how many end inside another.
    One that was only let in early ends after the op that it waits for."""
    return np.asarray(100 * inside > _MOST_PCT_INSIDE * overlapping)


def _check_launches(piece: Slice, symptoms: Symptoms) -> None:
    process, names = piece.process, piece.names
    calls = piece.calls.where(piece.holds(piece.calls["start"]))
    launches = names.named(calls, conventions.LAUNCHING_CALL)
    symptoms.counts["launches"] = len(launches)
    symptoms.counts["captures"] = _count(names.match(calls["name_id"], conventions.GRAPH_CAPTURE))
    lost = launches_without_work(process, launches)
    if not lost:
        return
    is_graph = names.match(lost["name_id"], conventions.GRAPH_LAUNCH)
    symptoms.lost_graphs.append(lost["start"][is_graph])
    if process.runs["ops"]:
        symptoms.lost_kernels.append(lost["start"][~is_graph])


def _check_operators(piece: Slice, symptoms: Symptoms) -> None:
    if untraced.has_both_records(piece.process):
        symptoms.counts["late_operators"] = untraced.count_after_last_call(piece)
        symptoms.paused_operators.append(untraced.starts_in_pauses(piece))


def launches_without_work(process: Process, launches: Rows) -> Rows:
    """Those of the calls that have no op on record."""
    lost = launches.where(~process.has_ops(launches["correlation"]))
    return _apart_from_work(process, lost) if lost else lost


def _apart_from_work(process: Process, lost: Rows) -> Rows:
    """A runtime call and the driver call inside it may have different ids, and one op between
    them."""
    nearby = process.events_in("calls", Window.of_events(lost))
    launches = process.names.named(nearby, conventions.LAUNCHING_CALL)
    working = launches.where(process.has_ops(launches["correlation"]))
    nested = Window.of_events(working).overlap(lost["start"], lost["end"])
    return lost.where(nested == 0)


def _count(mask: Array) -> int:
    return int(np.count_nonzero(mask))
