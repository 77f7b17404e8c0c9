"""Reducing several small sources at once.

Their time is Python's, and depends little on their size. So each step is taken for all of them
while its code is in the CPU's caches, and a sweep's tallies make one table between them.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa

from gputrace.execution.kept import keep_health
from gputrace.execution.measuring import symptoms_of, tallies_of
from gputrace.execution.reduce import (
    PartialKey,
    Reduced,
    ReduceTask,
    extracted,
    with_source,
    with_sources,
)
from gputrace.model.groupings import Grouping, keys_of
from gputrace.model.options import ReportOptions
from gputrace.model.record import record
from gputrace.reports.spec import Extract, Partial, Search, Sweep
from gputrace.runtime.machine import Machine
from gputrace.runtime.spill import Spill
from gputrace.runtime.threads import Workers
from gputrace.store.migration import in_current_format
from gputrace.timeline.health import Health, HealthCheck
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally


@record
class _Source:
    index: int
    health: Health
    selection: Selection
    slices: list[Slice]
    """They keep what one sweep works out for the next."""

    def measure(self, sweep: Sweep | Search, grouping: Grouping) -> list[Tally]:
        if not sweep.is_needed(self.selection):
            return []
        return [tally for tally in tallies_of(sweep, grouping, self.slices) if tally.length]


def reduce_together(tasks: Sequence[ReduceTask], machine: Machine) -> Reduced:
    """The tasks have one plan."""
    sources = [_open(task, machine) for task in tasks]
    partials: dict[PartialKey, Spill] = {}
    for each, grouping in tasks[0].plan.partials:
        rows = Spill(machine.scratch)
        for table in _tables(each, grouping, sources):
            rows.add(table)
        if rows:
            rows.compact()
            partials[each.name, grouping] = rows
    return Reduced(partials, [source.health for source in sources])


def _open(task: ReduceTask, machine: Machine) -> _Source:
    options = task.plan.options
    workers = Workers(1)
    store = in_current_format(task.store, machine.scratch, workers)
    select = partial(Selection, store, machine=machine, workers=workers)
    health = task.health
    if health is None:
        whole = select(ReportOptions() if options.narrowed else options, faults={})
        slices = _slices(whole)
        health = _check(whole, slices)
        if not options.narrowed and not health.faults:
            return _Source(task.source_index, health, whole, slices)
    selection = select(options, faults=health.faults)
    return _Source(task.source_index, health, selection, _slices(selection))


def _slices(selection: Selection) -> list[Slice]:
    return list(filter(selection.selects, selection.slices(selection.all_processes)))


def _check(selection: Selection, slices: Sequence[Slice]) -> Health:
    check = HealthCheck(selection.store)
    for process, symptoms in symptoms_of(slices):
        check.add(process, symptoms)
    health = check.finish()
    keep_health(selection.store, health)
    return health


def _tables(each: Partial, grouping: Grouping, sources: Sequence[_Source]) -> Iterator[pa.Table]:
    if isinstance(each, Sweep):
        yield from _swept(each, grouping, sources)
        return
    for source in sources:
        for rows in _of_one(each, grouping, source):
            yield with_source(rows, source.index, grouping)


def _swept(sweep: Sweep, grouping: Grouping, sources: Sequence[_Source]) -> Iterator[pa.Table]:
    tallies = [
        tally.with_key("source_index", source.index)
        for source in sources
        for tally in source.measure(sweep, grouping)
    ]
    if tallies:
        columns = Tally.total(tallies).columns()
        indexes = columns.pop("source_index")
        rows = pa.table(columns, schema=sweep.schema(keys_of(grouping)))
        yield with_sources(rows, indexes.cast(pa.int32()), grouping)


def _of_one(each: Search | Extract, grouping: Grouping, source: _Source) -> Iterator[pa.Table]:
    if isinstance(each, Extract):
        yield from extracted(each, grouping, source.selection)
    elif tallies := source.measure(each, grouping):
        yield each.finish(source.selection.grouped_by(grouping), Tally.total(tallies))
