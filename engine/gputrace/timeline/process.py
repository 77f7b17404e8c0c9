"""The stored events of one process, found by time or by correlation id."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar, cast

import numpy as np

from gputrace.model.arrays import NULL, Array, is_ascending, order_by
from gputrace.model.group_by import number_rows, order_by_group
from gputrace.model.tables import EVIDENCE_TABLES
from gputrace.runtime.threads import lazy
from gputrace.store.manifest import Part, Run
from gputrace.timeline.faults import Faults
from gputrace.timeline.names import Names
from gputrace.timeline.rows import Rows
from gputrace.timeline.stored import PartCache, StoredRun, no_rows
from gputrace.timeline.window import Window
from gputrace_kernels.arrays import FAR
from gputrace_kernels.grouping import take_found
from gputrace_kernels.launches import chain_calls, link, link_launches

Value = TypeVar("Value")

LAUNCH_COLUMNS = {"launch_start": "start", "launch_end": "end", "launch_thread": "thread"}
"""What an op takes from its launch, or `NULL` if it has none."""

_FEW_RUNS = 6
_FEW_ROWS = 4096
"""Testing these costs less than asking first whether their run is needed."""


class Runs:
    """The runs of one table, in order of time."""

    def __init__(self, cache: PartCache) -> None:
        self.listed: list[tuple[Part, Run]] = []
        self._cache = cache

    def __len__(self) -> int:
        return len(self.listed)

    def __getitem__(self, number: int) -> StoredRun:
        return self._cache.rows(*self.listed[number])

    @property
    def first_start(self) -> int:
        """There is at least one run."""
        return min(run.first_start_ns for _, run in self.listed)

    @property
    def last_end(self) -> int:
        """Likewise."""
        return max(run.last_end_ns for _, run in self.listed)

    @lazy
    def facts(self) -> Rows:
        """What the manifest says of each, under the names of `Run`."""
        runs = [run for _, run in self.listed]

        def column(name: str) -> Array:
            return np.array([getattr(run, name) for run in runs], np.int64)

        return Rows(len(runs), column)


@dataclass(eq=False)
class Process:
    id: int | None
    names: Names
    runs: dict[str, Runs]
    faults: Faults = field(default_factory=Faults)
    _worked_out: dict[str, object] = field(default_factory=dict)

    def once(self, name: str, compute: Callable[["Process"], Value]) -> Value:
        """Something small that every slice needs. Threads that ask at once may each work it out."""
        if name not in self._worked_out:
            self._worked_out[name] = compute(self)
        return cast(Value, self._worked_out[name])

    @property
    def key(self) -> int:
        """Its id, as an array holds it."""
        return NULL if self.id is None else self.id

    @lazy
    def size(self) -> int:
        """The number of its events."""
        return sum(run.rows for runs in self.runs.values() for _, run in runs.listed)

    @property
    def has_timeline(self) -> bool:
        """False for one that left only evidence, such as a shell's OS calls."""
        return any(runs for table, runs in self.runs.items() if table not in EVIDENCE_TABLES)

    def extent(self, without: Collection[str] = ()) -> tuple[int, int]:
        """The first start and last end of its events, but for those of these tables."""
        tables = [runs for table, runs in self.runs.items() if runs and table not in without]
        first = min(runs.first_start for runs in tables)
        last = max(runs.last_end for runs in tables)
        return first, last

    def scan(self, table: str) -> Iterator[Rows]:
        """Every event, a run at a time."""
        runs = self.runs[table]
        return (runs[number] for number in range(len(runs)))

    def touching(self, table: str, window: Window) -> Iterator[Rows]:
        """The events that have an instant in `window`, a run at a time."""
        if window.is_everything:
            yield from self.scan(table)
            return
        runs = self.runs[table]
        if not runs or not window:
            return
        if len(runs) == 1 and runs.listed[0][1].rows <= _FEW_ROWS:
            yield runs[0].where(window.touches(runs[0]["start"], runs[0]["end"]))
            return
        firsts = runs.facts["first_start_ns"]
        lasts = runs.facts["last_end_ns"] + 1
        overlaps = window.overlap(firsts, lasts)
        for number in np.flatnonzero(overlaps).tolist():
            events = runs[number]
            if overlaps[number] == lasts[number] - firsts[number]:
                yield events
            else:
                yield events.where(window.touches(events["start"], events["end"]))

    def events_in(self, table: str, window: Window) -> Rows:
        """All that `touching` gives, by start."""
        return joined(table, self.touching(table, window))

    def copy_events(
        self,
        table: str,
        window: Window,
        columns: Sequence[str],
        is_wanted: Callable[[str], bool] | None = None,
    ) -> Rows:
        """Like `events_in`, of the names that are wanted. The runs need not stay in memory."""
        copies = []
        for events in self.touching(table, window):
            if is_wanted:
                events = events.where(self.names.satisfy(events["name_id"], is_wanted))
            copies.append(events.copy(columns))
        return joined(table, copies)

    def ops_of_run(self, number: int) -> Rows:
        """With the `LAUNCH_COLUMNS`."""
        ops = self.runs["ops"][number]
        ops.once("linked", self._link)
        return ops

    def has_ops(self, correlations: Array) -> Array:
        """Whether any op has each correlation id."""
        have = np.zeros(len(correlations), np.bool_)
        places = np.empty(len(correlations), np.int32)
        for number in self.runs_with_ids("ops", correlations):
            by_id = self.runs["ops"][number].once("by correlation", _by_correlation)
            link(correlations, *by_id, places)
            have |= places >= 0
        return have

    def ops_with_ids(self, correlations: Array, columns: Sequence[str]) -> Rows:
        """These columns of all the ops with these correlation ids, of which there must be one."""
        runs = map(self.ops_of_run, self.runs_with_ids("ops", correlations))
        return Rows.concat(
            [run.where(np.isin(run["correlation"], correlations)).copy(columns) for run in runs]
        )

    def places_in_launch(self, ops: Rows) -> tuple[Array, Array]:
        """For ops that have a launch: how many ops it has, and each one's place among them."""
        if not ops:
            return np.ones(0, np.int64), np.zeros(0, np.int64)
        related = self.ops_with_ids(ops["correlation"], ("id", "correlation", "launch_start"))
        related = related.take(order_by(related["id"]))
        keys = [related["correlation"], related["launch_start"]]
        launches, firsts = number_rows(keys, len(related))
        order, offsets = order_by_group(launches, len(firsts))
        places = np.empty(len(related), np.int64)
        places[order] = np.arange(len(related)) - offsets[launches[order]]
        own = related["id"].searchsorted(ops["id"])
        return np.diff(offsets)[launches[own]], places[own]

    def launch_name_ids(self, ops: Rows) -> Array:
        """-1 for an op with no launch. Few runs need them, so `ops_of_run` leaves them out."""
        ids = np.full(len(ops), -1, np.int32)
        for run, places in self._launch_places(ops):
            by_correlation = run["name_id"].take(order_by(run["correlation"]))
            np.copyto(ids, by_correlation.take(places), where=places >= 0)
        return ids

    def _link(self, ops: StoredRun) -> None:
        found = {name: np.full(len(ops), NULL) for name in LAUNCH_COLUMNS}
        for run, places in self._launch_places(ops):
            calls = run.once("chained", _chained)
            for name, column in LAUNCH_COLUMNS.items():
                take_found(calls[column], places, found[name])
        for name, values in found.items():
            ops[name] = values

    def _launch_places(self, ops: Rows) -> Iterator[tuple[StoredRun, Array]]:
        """Runs of calls, with the place by correlation id of each op's launch in them, or -1. A
        later run's place overrules an earlier one's."""
        reaches = np.full(len(ops), NULL)
        places = np.empty(len(ops), np.int32)
        for number in self.runs_with_ids("calls", ops["correlation"]):
            run = self.runs["calls"][number]
            calls = run.once("chained", _chained)
            link_launches(
                ops["correlation"],
                ops["start"],
                calls["correlation"],
                calls["start"],
                calls["head"],
                calls["reach"],
                reaches,
                places,
            )
            yield run, places

    def runs_with_ids(self, table: str, correlations: Array) -> Sequence[int]:
        """Ids rise with time in real traces, so few runs can hold any one."""
        runs = self.runs[table]
        if len(runs) <= 1:
            return range(len(runs))
        least, greatest = runs.facts["least_correlation"], runs.facts["greatest_correlation"]
        ids = correlations[(correlations != NULL) & (correlations != 0)]
        candidates = (least <= ids.max(initial=NULL)) & (greatest >= ids.min(initial=FAR))
        if np.count_nonzero(candidates) > _FEW_RUNS:  # One stray id must not make us read them all.
            ids.sort()
            candidates = ids.searchsorted(least) < ids.searchsorted(greatest, "right")
        return list(np.flatnonzero(candidates))


def joined(table: str, parts: Iterator[Rows] | Sequence[Rows]) -> Rows:
    return Rows.concat(list(parts) or [no_rows(table)])


def issue_times(ops: Rows) -> Array:
    """When each op was asked for. One with no launch counts as launched at its own start."""
    return np.where(ops["launch_start"] == NULL, ops["start"], ops["launch_start"])


def launches_of(ops: Rows) -> Rows:
    """By `start`, with `thread` and `op` (its place), for each op that has a launch."""
    order = order_by(ops["launch_start"])
    order = order[ops["launch_start"][order] != NULL]
    return Rows.of(start=ops["launch_start"][order], thread=ops["launch_thread"][order], op=order)


def _chained(calls: Rows) -> Rows:
    """By correlation id, with the `head` and `reach` of `chain_calls`."""
    if not is_ascending(calls["correlation"]):
        calls = calls.take(order_by(calls["correlation"]))
    chained = Rows.of(**{name: calls[name] for name in ("correlation", *LAUNCH_COLUMNS.values())})
    chained["head"] = np.empty(len(calls), np.int32)
    chained["reach"] = np.empty(len(calls), np.int64)
    chain_calls(
        chained["correlation"], chained["start"], chained["end"], chained["head"], chained["reach"]
    )
    return chained


def _by_correlation(events: Rows) -> tuple[Array, Array]:
    order = order_by(events["correlation"])
    return events["correlation"][order], order.astype(np.int32)
