"""The first step of a run: one source into partial tables, on any machine."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

import numpy as np
import pyarrow as pa

from gputrace.execution.kept import keep_health
from gputrace.execution.measuring import Measuring, Sweeps
from gputrace.execution.plan import Plan
from gputrace.model.arrays import known_to_arrow
from gputrace.model.groupings import SOURCE, Grouping, keys_of
from gputrace.model.options import ReportOptions
from gputrace.model.record import record
from gputrace.reports.spec import Extract, Search, Sweep
from gputrace.runtime.machine import Machine
from gputrace.runtime.spill import Spill
from gputrace.runtime.threads import Workers
from gputrace.store.migration import in_current_format
from gputrace.store.store import Store
from gputrace.timeline.health import Health, HealthCheck
from gputrace.timeline.selection import WORTH_A_THREAD, Selection
from gputrace.timeline.tally import RunningTotal, Tally

PartialKey = tuple[str, Grouping]

_FEW_METRIC_BYTES = 256 << 10


@record
class StoreTask:
    """What a `Runner` needs to know of work on one store."""

    store: Store
    source_index: int

    sources: ClassVar[int] = 1

    @property
    def events(self) -> int:
        return sum(run.rows for part in self.store.manifest.parts for run in part.runs)

    @property
    def is_small(self) -> bool:
        """Many hardware metrics are DuckDB's work, which threads can share."""
        metric_bytes = sum(part.size for part in self.store.parts("metrics"))
        return self.events < WORTH_A_THREAD and metric_bytes < _FEW_METRIC_BYTES


@record
class ReduceTask(StoreTask):
    plan: Plan
    health: Health | None
    """None if it is not known yet."""
    is_only_source: bool


@record
class Reduced:
    partials: dict[PartialKey, Spill]
    healths: list[Health]
    """Of each source in turn."""


def reduce_source(task: ReduceTask, machine: Machine) -> Reduced:
    options = task.plan.options
    health = task.health
    with Workers(machine.resources.sweep_threads) as workers:
        store = in_current_format(task.store, machine.scratch, workers)
        reduction = _Reduction(task, machine)
        select = partial(Selection, is_only_source=task.is_only_source)
        if health is None:
            # The check is of the whole capture. Faults are rare, so where it can, it shares its
            # pass with sweeps that assume none.
            shares_pass = not options.narrowed
            checking = options if shares_pass else ReportOptions()
            selection = select(store, checking, machine, workers, {})
            check = HealthCheck(store)
            reduction.sweep(selection, reduction.sweeps if shares_pass else [], check)
            health = check.finish()
            keep_health(store, health)
            if shares_pass and not health.faults:
                reduction.extract(selection)
                return Reduced(reduction.partials, [health])
            reduction.discard()
        selection = select(store, options, machine, workers, health.faults)
        reduction.sweep(selection, reduction.sweeps, None)
        reduction.extract(selection)
    return Reduced(reduction.partials, [health])


def with_source(rows: pa.Table, source_index: int, grouping: Grouping) -> pa.Table:
    indexes = known_to_arrow(np.full(len(rows), source_index, np.int32))
    return with_sources(rows, indexes, grouping)


def with_sources(rows: pa.Table, indexes: pa.Array, grouping: Grouping) -> pa.Table:
    """The two columns lead, so that keys sort by source first."""
    by_source = indexes if SOURCE in keys_of(grouping) else pa.nulls(len(rows), pa.int32())
    return rows.add_column(0, "by_source", by_source).add_column(0, "source_index", indexes)


def extracted(each: Extract, grouping: Grouping, selection: Selection) -> Iterator[pa.Table]:
    if each.reads in selection.store.manifest.contents:
        made = each.make(selection.grouped_by(grouping))
        yield from [made] if isinstance(made, pa.Table) else made


class _Reduction:
    def __init__(self, task: ReduceTask, machine: Machine) -> None:
        self.partials: dict[PartialKey, Spill] = {}
        self.sweeps = [
            (each, grouping)
            for each, grouping in task.plan.partials
            if not isinstance(each, Extract)
        ]
        self._task = task
        self._machine = machine

    def sweep(self, selection: Selection, sweeps: Sweeps, check: HealthCheck | None) -> None:
        sweeps = [(sweep, grouping) for sweep, grouping in sweeps if sweep.is_needed(selection)]
        if not sweeps and not check:
            return
        totals = [RunningTotal(in_one_piece=isinstance(sweep, Search)) for sweep, _ in sweeps]
        for measured in Measuring(selection, sweeps, check is not None).run(self._machine):
            for process, symptoms in measured.symptoms:
                assert check
                check.add(process, symptoms)
            with_tallies = zip(sweeps, totals, measured.tallies, strict=True)
            for (sweep, grouping), total, of_slice in with_tallies:
                for tally in total.add(of_slice):
                    self._add_tally(selection, sweep, grouping, tally)
        for (sweep, grouping), total in zip(sweeps, totals, strict=True):
            for tally in total.finish():
                self._add_tally(selection, sweep, grouping, tally)

    def extract(self, selection: Selection) -> None:
        for each, grouping in self._task.plan.partials:
            if isinstance(each, Extract):
                for rows in extracted(each, grouping, selection):
                    self._add(each.name, grouping, rows)

    def discard(self) -> None:
        while self.partials:
            _, rows = self.partials.popitem()
            rows.discard()

    def _add_tally(
        self, selection: Selection, sweep: Sweep | Search, grouping: Grouping, tally: Tally
    ) -> None:
        if not tally.length:
            return
        if isinstance(sweep, Search):
            rows = sweep.finish(selection.grouped_by(grouping), tally)
        else:
            rows = pa.table(tally.columns(), schema=sweep.schema(keys_of(grouping)))
        self._add(sweep.name, grouping, rows)

    def _add(self, name: str, grouping: Grouping, rows: pa.Table) -> None:
        spill = self.partials.setdefault((name, grouping), Spill(self._machine.scratch))
        spill.add(with_source(rows, self._task.source_index, grouping))
