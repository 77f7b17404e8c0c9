"""What threads were doing in given stretches of time.

Each instant goes to the innermost event of the most specific evidence that covers it:

    stretch    |----------------------------|
    call           ###
    operator     ########
    region     ######################
    samples                 '   '       '
    evidence   rroocccooorrrrrrrrrrrrnnnnnnnn      the samples then share out the r and the n

`measure_activity` gives tallies that add up, however the stretches are cut. Samples can only be
judged all together, so `share_out` turns their total into the answer.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, pairwise

import numpy as np

from gputrace.model.arrays import NULL, Array, distinct_values
from gputrace.model.group_by import expand_ranges, number_rows, sum_by
from gputrace.model.options import ReportOptions
from gputrace.model.record import record
from gputrace.timeline.cuts import even_cuts
from gputrace.timeline.host_evidence import HostEvidence, evidence_in, is_recorded
from gputrace.timeline.nesting import by_thread, innermost_open
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import Texts
from gputrace.timeline.thread_ids import ANY_THREAD, OnThreads, join_threads
from gputrace.timeline.window import ALL_TIME, Window
from gputrace_kernels.arrays import FAR

NO_THREAD = NULL + 2
NOT_RECORDED = "(not recorded)"

MOST_OVERLAP = 2
"""How many times the pieces that are searched together may cover the time of all."""

_PIECE = ("start", "end", "stretch")
_NO_EVENTS = np.empty(0, np.int32)

_Edges = tuple[int, int]
_Map = Callable[[Callable[[_Edges], list[Tally]], Iterable[_Edges]], Iterable[list[Tally]]]


@record
class Stretches:
    """They may overlap, and come in any order."""

    starts: Array
    ends: Array
    threads: Array
    helpers: Array
    """A thread that works for its own, or `NO_THREAD`. Its calls and operators come first."""
    shares_regions: Array
    """Whether the regions of other threads count, where its own thread is in none."""


def measure_activity(
    process: Process,
    options: ReportOptions,
    stretches: Stretches,
    keys: Mapping[str, Array | Texts],
    window: Window = ALL_TIME,
    map_parts: _Map = map,
) -> Iterator[Tally]:
    """Of the parts of `stretches` in `window`, by the `keys` that each has. It reads a bounded
    number of events at a time, however long they are. `map_parts` may share that among threads."""
    needed = Window.union(stretches.starts, stretches.ends).inside(window)
    if not needed:
        return
    first, last = int(needed.starts[0]), int(needed.ends[-1])
    cuts = [time for time in process.once("even cuts", even_cuts) if first < time < last]
    numbers = np.arange(len(stretches.ends))
    whole = Rows.of(start=stretches.starts, end=stretches.ends, stretch=numbers)
    search = _Search(process, options, stretches)

    def measure_part(edges: _Edges) -> list[Tally]:
        pieces = _inside(whole, needed.cut(*edges))
        activities = chain.from_iterable(map(search.activities, _in_turns(pieces)))
        return [_tally_of(found, keys) for found in activities if len(found.stretch)]

    for tallies in map_parts(measure_part, pairwise([first, *cuts, last])):
        yield from tallies


def _in_turns(pieces: Rows) -> Iterator[Rows]:
    """Each piece is cut at every event in it, and all GPUs of a thread may be idle at once."""
    if not pieces:
        return
    lengths = _lengths(pieces) / Window.of_events(pieces).length
    turns = (np.cumsum(lengths) - lengths / 2) // MOST_OVERLAP
    for turn in distinct_values(turns):
        yield pieces.where(turns == turn)


def _tally_of(found: "_Activities", keys: Mapping[str, Array | Texts]) -> Tally:
    row_keys: dict[str, Array | Texts | int] = {
        **{name: values[found.stretch] for name, values in keys.items()},
        "evidence": found.evidence.value,
        "name": found.names,
    }
    return Tally.of(row_keys, {"time_ns": found.time, "sampled_ns": found.sampled})


def share_out(measured: Tally) -> Tally:
    """From the total of `measure_activity`: `time_ns` by its keys, `evidence` and `name`.

    Rows with the same keys add up to the length of their stretches. The samples take the time of
    `region` and `none`, but no more than they stand for. The rest stays where samples are lacking.
    """
    evidence = measured.integers("evidence")
    times = measured.sums["time_ns"].copy()
    weights = measured.sums["sampled_ns"]
    for rows in _open_to_samples(measured):
        samples = [row for row in rows if evidence[row] == HostEvidence.SAMPLE]
        others = [row for row in rows if evidence[row] != HostEvidence.SAMPLE]
        unexplained = int(times[others].sum())
        sampled = min(unexplained, int(weights[samples].sum()))
        lacking = np.maximum(0, times[others] - weights[others])
        times[samples] = _apportion(sampled, weights[samples].tolist())
        times[others] = _apportion(unexplained - sampled, lacking.tolist())
    shared = Tally(measured.length, measured.keys, {"time_ns": times})
    return shared.take(np.flatnonzero(times))


def _open_to_samples(measured: Tally) -> list[list[int]]:
    """For each value of the keys, the rows of `sample`, `region` and `none`. They are in order of
    name, so that rounding does not depend on the order in which they were found."""
    if not measured.sums["sampled_ns"].any():
        return []
    keys = [key for name, key in measured.keys.items() if name not in ("evidence", "name")]
    codes = [key.codes if isinstance(key, Texts) else key for key in keys]
    groups, _ = number_rows(codes, measured.length)
    evidence = measured.integers("evidence").tolist()
    names = measured.texts("name").to_list()
    rows_by_group = defaultdict(list)
    for row in sorted(range(measured.length), key=lambda row: (evidence[row], names[row])):
        if evidence[row] >= HostEvidence.SAMPLE:
            rows_by_group[groups[row]].append(row)
    return list(rows_by_group.values())


def _apportion(total: int, weights: Sequence[int]) -> list[int]:
    """Whole numbers that add up to `total`."""
    whole = max(1, sum(weights))
    edges = [total * reached // whole for reached in accumulate(weights, initial=0)]
    return [end - start for start, end in pairwise(edges)]


@record
class _Activities:
    evidence: HostEvidence
    stretch: Array
    """The number of the one that each lies in."""
    names: Texts
    time: Array
    sampled: Array
    """The time that the samples in it stand for."""


@record
class _Search:
    """Works on *pieces*, which have a `start`, an `end` and their `stretch`. What one kind of
    evidence does not cover is passed on to the next."""

    process: Process
    options: ReportOptions
    stretches: Stretches

    def activities(self, pieces: Rows) -> Iterator[_Activities]:
        for evidence, threads in self._exact_evidence():
            if not is_recorded(self.process, evidence):
                continue
            asking = pieces.where(threads[pieces["stretch"]] != NO_THREAD)
            if not asking:
                continue
            needed = Window.of_events(asking)
            events, names = evidence_in(self.process, self.options, evidence, needed)
            covered, pieces = _cover(pieces, threads, events)
            own_names = names[covered["event"]]
            no_samples = np.zeros(len(covered), np.int64)
            yield _Activities(
                evidence, covered["stretch"], own_names, _lengths(covered), no_samples
            )
        if not pieces:
            return
        window = Window.of_events(pieces)
        samples = evidence_in(self.process, self.options, HostEvidence.SAMPLE, window)
        regions, names = evidence_in(self.process, self.options, HostEvidence.REGION, window)
        for threads, ranges in self._region_threads(regions):
            if not pieces or not regions:
                break
            covered, pieces = _cover(pieces, threads, ranges)
            own_names = names[covered["event"]]
            yield from self._with_samples(HostEvidence.REGION, covered, own_names, *samples)
        no_names = Texts.repeat(NOT_RECORDED, len(pieces))
        yield from self._with_samples(HostEvidence.NONE, pieces, no_names, *samples)

    def _exact_evidence(self) -> Iterator[tuple[HostEvidence, Array]]:
        """In the order in which it is tried, with the thread to look at for each stretch."""
        yield HostEvidence.CALL, self.stretches.helpers
        yield HostEvidence.OPERATOR, self.stretches.helpers
        for evidence in HostEvidence:
            if evidence < HostEvidence.SAMPLE:
                yield evidence, self.stretches.threads

    def _region_threads(self, regions: Rows) -> Iterator[tuple[Array, Rows]]:
        """The thread to look at for each stretch, and the regions with their threads."""
        yield self.stretches.threads, regions
        yield np.full(len(self.stretches.threads), ANY_THREAD), regions
        shared = regions.shallow_copy()
        shared["thread"] = np.full(len(regions), ANY_THREAD)
        yield np.where(self.stretches.shares_regions, ANY_THREAD, NO_THREAD), shared

    def _with_samples(
        self, evidence: HostEvidence, pieces: Rows, names: Texts, samples: Rows, sample_names: Texts
    ) -> Iterator[_Activities]:
        """Only samples in these very pieces count. One taken in a call, or while the GPU was at
        work, says nothing of them."""
        sampling, threads = join_threads(
            OnThreads.starts_of(samples), _on_threads(pieces, self.stretches.threads)
        )
        sampled = np.zeros(len(pieces), np.int64)
        for thread, own in by_thread(samples, sampling).items():
            places = np.flatnonzero(threads == thread)
            firsts = samples["start"][own].searchsorted(pieces["start"][places])
            stops = samples["start"][own].searchsorted(pieces["end"][places])
            numbers, found = expand_ranges(firsts, stops)
            holders = places[numbers].astype(np.int32)
            weights = samples["weight_ns"][own[found]]
            sampled += sum_by(holders, weights, len(pieces))
            no_time = np.zeros(len(found), np.int64)
            found_names = sample_names[own[found]]
            yield _Activities(
                HostEvidence.SAMPLE, pieces["stretch"][holders], found_names, no_time, weights
            )
        yield _Activities(evidence, pieces["stretch"], names, _lengths(pieces), sampled)


def _cover(pieces: Rows, threads_of_stretches: Array, events: Rows) -> tuple[Rows, Rows]:
    """The parts that lie in an `event` of their thread, and the other parts."""
    asking, threads = join_threads(_on_threads(pieces, threads_of_stretches), OnThreads.of(events))
    orders = by_thread(events, threads)
    covered = []
    others = []
    for thread, own in pieces.split_by(asking).items():
        parts = _cut_at_events(own, events, orders.get(thread, _NO_EVENTS))
        # Copies, or the parts of every kind of evidence would stay in memory until the last.
        covered.append(parts.where(parts["event"] >= 0).copy((*_PIECE, "event")))
        others.append(parts.where(parts["event"] < 0).copy(_PIECE))
    return Rows.concat(covered), Rows.concat(others)


def _on_threads(pieces: Rows, threads_of_stretches: Array) -> OnThreads:
    return OnThreads.of(pieces, threads_of_stretches[pieces["stretch"]])


def _lengths(pieces: Rows) -> Array:
    lengths: Array = pieces["end"] - pieces["start"]
    return lengths


def _inside(pieces: Rows, window: Window) -> Rows:
    overlaps = window.overlap(pieces["start"], pieces["end"])
    is_cut = (overlaps > 0) & (overlaps < _lengths(pieces))
    pieces = pieces.where(overlaps > 0)
    if not np.count_nonzero(is_cut):
        return pieces
    intervals = Rows.of(start=window.starts, end=window.ends)
    parts = _cut_at_events(pieces, intervals, np.arange(len(intervals), dtype=np.int32))
    return parts.where(parts["event"] >= 0)


def _cut_at_events(pieces: Rows, events: Rows, order: Array) -> Rows:
    """Cut wherever one of the events in `order` starts or ends. A part's `event` is the innermost
    that covers it, or -1."""
    edges = distinct_values(
        np.concatenate([[-FAR, FAR], events["start"][order], events["end"][order]])
    )
    firsts = edges.searchsorted(pieces["start"], "right") - 1
    numbers, places = expand_ranges(firsts, edges.searchsorted(pieces["end"]))
    return Rows.of(
        start=np.maximum(pieces["start"][numbers], edges[places]),
        end=np.minimum(pieces["end"][numbers], edges[places + 1]),
        stretch=pieces["stretch"][numbers],
        event=innermost_open(events, order, edges)[places],
    )
