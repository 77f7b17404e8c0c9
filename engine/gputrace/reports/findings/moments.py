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
from gputrace.timeline.profiler_work import held_by_profiler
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
    places = _candidate_places(events, times, [texts.codes for texts in names.values()])
    row_keys: dict[str, Array | Texts | int] = {
        "process": piece.process.key,
        "device": events["device"][places],
        "start_ns": events["start"][places] - piece.zero_ns,
        "end_ns": events["end"][places] - piece.zero_ns,
        **{name: texts[places] for name, texts in names.items()},
    }
    yield Tally.of(row_keys, {"time_ns": times[places]})


def _candidate_places(events: Rows, times: Array, codes: list[Array]) -> Array:
    is_cut = events["is_cut"]
    groups, firsts = number_rows(codes, len(events))
    most = np.zeros(len(firsts), np.int64)
    np.maximum.at(most, groups, times)
    has_time = times > 0
    leading = np.flatnonzero((times == most.take(groups)) & has_time & ~is_cut)
    if len(leading) > 1:
        leading = leading[order_by(events["start"][leading], events["device"][leading])]
        _, earliest = number_rows([groups[leading]], len(leading))
        leading = leading[earliest]
    return np.concatenate([leading, np.flatnonzero(is_cut & has_time)])


def gap_places(piece: Slice, gaps: Rows) -> Rows:
    """As `candidates` takes them."""
    devices = piece.ops["device"][gaps["after"]]
    return _marking_cuts(piece, Rows.of(device=devices, start=gaps["start"], end=gaps["end"]))


def _marking_cuts(piece: Slice, events: Rows) -> Rows:
    marked = events.shallow_copy()
    marked["is_cut"] = (events["start"] < piece.start) | (events["end"] > piece.end)
    return marked


def _worst_gaps(piece: Slice, keys: Keys) -> Iterator[Tally]:
    gaps = explain_gaps(piece, ())
    if not gaps:
        return
    places = gap_places(piece, gaps)
    measures = (*CAUSES, "idle_alloc_ns", "idle_ns")
    times = {measure: gaps[measure] for measure in measures}
    times["profiler_ns"] = held_by_profiler(piece, gaps, "start", "end")
    yield from _by_measure(piece, places, times)
    if np.count_nonzero(gaps["recoverable_ns"]):
        labels = {
            "measure": Texts.repeat("recoverable_ns", len(gaps)),
            "name": Texts(gaps["wait_id"], piece.names.texts),
        }
        yield from candidates(piece, places, gaps["recoverable_ns"], labels)


def _worst_ops(piece: Slice, keys: Keys) -> Iterator[Tally]:
    for ops in piece.devices:
        yield from _worst_of_device(piece, ops)


def _worst_of_device(piece: Slice, ops: Rows) -> Iterator[Tally]:
    classes = piece.classes.take(ops["place"])
    if communicating := ops.where(classes == COMMUNICATION):
        times = {"exposed_comm_ns": _exposed(piece, communicating, ops.where(classes == COMPUTE))}
        yield from _by_measure(piece, _marking_cuts(piece, communicating), times)
    if moving := ops.where(classes == MEMORY):
        exposed = _exposed(piece, moving, ops.where(classes != MEMORY))
        is_pageable = (moving["pageable"] == 1) & (moving["kind"] == Kind.COPY)
        times = {"exposed_memory_ns": exposed, "pageable_ns": exposed * is_pageable}
        yield from _by_measure(piece, _marking_cuts(piece, moving), times)


def _by_measure(piece: Slice, events: Rows, times: Mapping[str, Array]) -> Iterator[Tally]:
    """The `candidates` for each of several times that the same events have."""
    table = np.array(list(times.values()))
    may_lead = (table == table.max(axis=1, keepdims=True)) | events["is_cut"]
    measures, places = np.divmod(np.flatnonzero(may_lead & (table > 0)), len(events))
    if len(places):
        labels = {
            "measure": Texts.choices(tuple(times), measures),
            "name": Texts.nulls(len(places)),
        }
        yield from candidates(piece, events.take(places), table[measures, places], labels)


def _exposed(piece: Slice, ops: Rows, hiding: Rows) -> Array:
    """The time of each op in the slice, with none of `hiding` beside it."""
    starts, ends = piece.op_clocks
    hidden = Window.union(starts[hiding["place"]], ends[hiding["place"]])
    starts, ends = starts[ops["place"]], ends[ops["place"]]
    times: Array = ends - starts - hidden.overlap(starts, ends)
    return times


WORST_OPS = Sweep("worst_ops", _worst_ops, (*PLACE, "time_ns"), ("measure", "name"), grouped=False)
WORST_GAPS = replace(WORST_OPS, name="worst_gaps", measure=_worst_gaps)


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
