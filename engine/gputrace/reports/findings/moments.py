"""The worst instance of what a rule is about: the longest gap of a cause, or the costliest op."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from gputrace.model.arrays import Array, order_by
from gputrace.model.group_by import number_rows
from gputrace.model.groupings import Keys
from gputrace.model.tables import Kind
from gputrace.reports.finding import Moment
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.spec import Sweep
from gputrace.timeline.gaps import CAUSES, explain_gaps
from gputrace.timeline.op_labels import COMMUNICATION, COMPUTE, MEMORY
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import Texts
from gputrace.timeline.window import Window

PLACE = ("process", "device", "start_ns", "end_ns")


def candidates(
    piece: Slice, events: Rows, times: Array, names: Mapping[str, Texts]
) -> Iterator[Tally]:
    """Of the events with equal `names`, those that may have the most time over all slices: the one
    with most in this slice, and any that reach into another. They come from `gap_places`."""
    places = _candidate_places(events, times, list(names.values()))
    labels = {name: texts[places] for name, texts in names.items()}
    yield _tally(piece, events, times, places, labels)


def _candidate_places(events: Rows, times: Array, names: list[Texts]) -> Array:
    is_cut = events["is_cut"]
    if names:
        groups, firsts = number_rows([texts.codes for texts in names], len(events))
        most_of_group = np.zeros(len(firsts), np.int64)
        np.maximum.at(most_of_group, groups, times)
        most = most_of_group[groups]
    else:
        most = times.max(initial=0)
    has_time = times > 0
    leading = np.flatnonzero((times == most) & has_time & ~is_cut)
    if len(leading) > 1:
        leading = leading[order_by(events["start"][leading], events["device"][leading])]
        _, earliest = number_rows([texts.codes[leading] for texts in names], len(leading))
        leading = leading[earliest]
    return np.concatenate([leading, np.flatnonzero(is_cut & has_time)])


def _tally(
    piece: Slice, events: Rows, times: Array, places: Array, labels: Mapping[str, Texts]
) -> Tally:
    row_keys: dict[str, Array | Texts | int] = {
        "process": piece.process.key,
        "device": events["device"][places],
        "start_ns": events["start"][places] - piece.zero_ns,
        "end_ns": events["end"][places] - piece.zero_ns,
    }
    return Tally.of({**row_keys, **labels}, {"time_ns": times[places]})


def gap_places(piece: Slice, gaps: Rows) -> Rows:
    """As `candidates` takes them."""
    devices = piece.ops["device"][gaps["after"]]
    return _marking_cuts(piece, Rows.of(device=devices, start=gaps["start"], end=gaps["end"]))


def _marking_cuts(piece: Slice, events: Rows) -> Rows:
    marked = events.shallow_copy()
    marked["is_cut"] = (events["start"] < piece.start) | (events["end"] > piece.end)
    return marked


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    for measure, events, times, names in (*_gap_times(piece), *_op_times(piece)):
        if not np.count_nonzero(times):
            continue
        places = _candidate_places(events, times, [] if names is None else [names])
        labels = {"measure": Texts.repeat(measure, len(places))}
        labels["name"] = Texts.nulls(len(places)) if names is None else names[places]
        yield _tally(piece, events, times, places, labels)


def _gap_times(piece: Slice) -> Iterator[tuple[str, Rows, Array, Texts | None]]:
    gaps = explain_gaps(piece, ())
    if not gaps:
        return
    places = gap_places(piece, gaps)
    for measure in (*CAUSES, "idle_alloc_ns", "idle_ns"):
        yield measure, places, gaps[measure], None
    waits = Texts(gaps["wait_id"], piece.names.texts)
    yield "recoverable_ns", places, gaps["recoverable_ns"], waits


def _op_times(piece: Slice) -> Iterator[tuple[str, Rows, Array, Texts | None]]:
    for ops in piece.devices:
        classes = piece.classes[ops["place"]]
        if communicating := ops.where(classes == COMMUNICATION):
            times = _exposed(piece, communicating, ops.where(classes == COMPUTE))
            yield "exposed_comm_ns", _marking_cuts(piece, communicating), times, None
        if moving := ops.where(classes == MEMORY):
            times = _exposed(piece, moving, ops.where(classes != MEMORY))
            moving = _marking_cuts(piece, moving)
            yield "exposed_memory_ns", moving, times, None
            is_pageable = (moving["pageable"] == 1) & (moving["kind"] == Kind.COPY)
            yield "pageable_ns", moving, np.where(is_pageable, times, 0), None


def _exposed(piece: Slice, ops: Rows, hiding: Rows) -> Array:
    """The time of each op in the slice, with none of `hiding` beside it."""
    starts, ends = piece.op_clocks
    hidden = Window.union(starts[hiding["place"]], ends[hiding["place"]])
    starts, ends = starts[ops["place"]], ends[ops["place"]]
    times: Array = ends - starts - hidden.overlap(starts, ends)
    return times


WORST = Sweep("worst", _measure, (*PLACE, "time_ns"), ("measure", "name"), grouped=False)


def worst_of(evidence: Evidence, measure: str, name: str | None = None) -> Moment | None:
    """The gap or op that adds most to a column of `devices` or `memory`, or a row of `waits`."""
    return first_moment(evidence, "worst", measure=measure, name=name)


def longest_wait(evidence: Evidence, late_rank: str) -> Moment | None:
    """The collective in which ranks waited longest, for this one. It is placed on that rank,
    and starts when the first came."""
    members = evidence.merger.relation("members")
    return first_moment(evidence, "longest_wait", members=members, late_rank=late_rank)


def first_moment(evidence: Evidence, query: str, **values: object) -> Moment | None:
    """The first row of a query that gives the fields of a `Moment`."""
    rows = evidence.query(query, **values)
    return Moment(**rows[0]) if rows else None


def on_all_ranks(evidence: Evidence, moment: Moment) -> Moment:
    """Widened to hold the same time on every aligned rank, each of which has a zero of its own."""
    ranks = evidence.rank_zeros
    own = [
        rank["zero_ns"]
        for rank in ranks
        if (rank["source_index"], rank["process"]) == (moment.source_index, moment.process)
    ]
    if not own:
        return moment
    shifts = [own[0] - rank["zero_ns"] for rank in ranks]
    return replace(
        moment, start_ns=moment.start_ns + min(shifts), end_ns=moment.end_ns + max(shifts)
    )
