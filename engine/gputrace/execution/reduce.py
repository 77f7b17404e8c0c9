"""The first step of a run: one source into partial tables, on any machine."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from gputrace.execution.kept import keep_health
from gputrace.execution.plan import Plan
from gputrace.model.arrays import to_arrow
from gputrace.model.groupings import SOURCE, Grouping, keys_of
from gputrace.model.options import ReportOptions
from gputrace.reports.spec import Extract, Sweep
from gputrace.runtime.machine import Machine
from gputrace.runtime.spill import Spill
from gputrace.runtime.threads import Workers
from gputrace.store.migration import in_current_format
from gputrace.store.store import Store
from gputrace.timeline.health import HealthCheck, Symptoms, find_symptoms
from gputrace.timeline.selection import WORTH_A_THREAD, Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import RunningTotal, Tally

PartialKey = tuple[str, Grouping]


@dataclass(frozen=True)
class ReduceTask:
    store: Store
    source_index: int
    plan: Plan
    checks_health: bool

    @property
    def is_small(self) -> bool:
        runs = [run for part in self.store.manifest.parts for run in part.runs]
        return bool(runs) and sum(run.rows for run in runs) < WORTH_A_THREAD


@dataclass
class Reduced:
    partials: dict[PartialKey, Spill] = field(default_factory=dict)
    found_within: bool = False
    health: Counter[str] | None = None
    """Counts by note code, if the task was to check."""


def reduce_source(task: ReduceTask, machine: Machine) -> Reduced:
    with Workers(machine.resources.threads) as workers:
        store = in_current_format(task.store, machine.scratch, workers)
        reduction = _Reduction(task, machine.scratch)
        selection = Selection(store, task.plan.options, machine, workers)
        health = HealthCheck() if task.checks_health else None
        if health and task.plan.options.narrowed:  # It is of the whole capture.
            reduction.sweep(Selection(store, ReportOptions(), machine, workers), [], health)
            reduction.sweep(selection, reduction.sweeps, None)
        else:
            reduction.sweep(selection, reduction.sweeps, health)
        reduction.extract(selection)
    reduced = reduction.reduced
    reduced.found_within = bool(selection.processes_within)
    if health:
        reduced.health = health.counts()
        if "timeline" in store.manifest.contents and not store.parts("ops"):
            reduced.health["no_gpu_work"] = 1
        keep_health(store, reduced.health)
    return reduced


def with_source(rows: pa.Table, source_index: int, grouping: Grouping) -> pa.Table:
    """The two columns lead, so that keys sort by source first."""
    indexes = to_arrow(np.full(len(rows), source_index, np.int32))
    by_source = indexes if SOURCE in keys_of(grouping) else pa.nulls(len(rows), pa.int32())
    names = ["source_index", "by_source", *rows.column_names]
    return pa.table([indexes, by_source, *rows.columns], names=names)


class _Reduction:
    def __init__(self, task: ReduceTask, scratch: Path) -> None:
        self.reduced = Reduced()
        self.sweeps = [(p, by) for p, by in task.plan.partials if isinstance(p, Sweep)]
        self._task = task
        self._scratch = scratch

    def sweep(
        self, selection: Selection, sweeps: list[tuple[Sweep, Grouping]], health: HealthCheck | None
    ) -> None:
        if not sweeps and not health:
            return
        totals = [RunningTotal() for _ in sweeps]
        for tallies, symptoms in selection.sweep(partial(_measure, sweeps, health is not None)):
            if health and symptoms:
                health.add(symptoms)
            for (sweep, grouping), total, of_slice in zip(sweeps, totals, tallies, strict=True):
                for tally in total.add(of_slice):
                    self._add_tally(sweep, grouping, tally)
        for (sweep, grouping), total in zip(sweeps, totals, strict=True):
            for tally in total.finish():
                self._add_tally(sweep, grouping, tally)

    def extract(self, selection: Selection) -> None:
        for each, grouping in self._task.plan.partials:
            if isinstance(each, Extract) and each.reads in selection.store.manifest.contents:
                self._add(each.name, grouping, each.make(selection.grouped_by(grouping)))

    def _add_tally(self, sweep: Sweep, grouping: Grouping, tally: Tally) -> None:
        if tally.length:
            rows = pa.table(tally.columns(), schema=sweep.schema(keys_of(grouping)))
            self._add(sweep.name, grouping, rows)

    def _add(self, name: str, grouping: Grouping, rows: pa.Table) -> None:
        spill = self.reduced.partials.setdefault((name, grouping), Spill(self._scratch))
        spill.add(with_source(rows, self._task.source_index, grouping))


def _measure(
    sweeps: list[tuple[Sweep, Grouping]], checks_health: bool, piece: Slice
) -> tuple[list[list[Tally]], Symptoms | None]:
    tallies = [list(sweep.measure(piece, keys_of(grouping))) for sweep, grouping in sweeps]
    return tallies, find_symptoms(piece) if checks_health else None
