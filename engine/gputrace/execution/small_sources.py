"""Reducing several small sources at once.

Their time is Python's, and depends little on their size. So each step is taken for all of them
while its code is in the CPU's caches, and a sweep's tallies make one table between them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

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
from gputrace.model.tables import TIMELINE_TABLES
from gputrace.reports.spec import Extract, Partial, Search, Sweep
from gputrace.runtime.machine import Machine
from gputrace.runtime.spill import Spill
from gputrace.runtime.threads import Workers
from gputrace.store.migration import in_current_format
from gputrace.timeline.faults import Faults
from gputrace.timeline.health import Health, HealthCheck
from gputrace.timeline.process import Process
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally

_FIRST_READS: tuple[Callable[[Process], object], ...] = (
    lambda process: [rows["end"] for table in TIMELINE_TABLES for rows in process.scan(table)],
    lambda process: process.names.texts,
    lambda process: process.names.details,
    lambda process: process.names.threads_of(process.id),
    lambda process: process.names.plain,
    lambda process: process.names.folded,
    lambda process: process.names.families,
)
"""What the default reports need of any process. Amid a sweep, each takes twice as long."""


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
    unchecked = [task for task in tasks if task.health is None]
    checked = {source.index: source for source in _check(unchecked, machine)}
    sources = [_open(task, checked.get(task.source_index), machine) for task in tasks]
    partials: dict[PartialKey, Spill] = {}
    for each, grouping in tasks[0].plan.partials:
        rows = Spill(machine.scratch)
        for table in _tables(each, grouping, sources):
            rows.add(table)
        if rows:
            rows.compact()
            partials[each.name, grouping] = rows
    return Reduced(partials, [source.health for source in sources])


def _check(tasks: Sequence[ReduceTask], machine: Machine) -> Iterator[_Source]:
    """Each as a whole, and as if it had no faults."""
    wholes = []
    for task in tasks:
        options = task.plan.options
        wholes.append(_select(task, ReportOptions() if options.narrowed else options, {}, machine))
    _read_ahead([process for whole in wholes for process in whole.processes])
    slices = list(map(_slices, wholes))
    healths = list(map(_health, wholes, slices))
    for task, health, whole, own in zip(tasks, healths, wholes, slices, strict=True):
        keep_health(whole.store, health)
        yield _Source(task.source_index, health, whole, own)


def _read_ahead(processes: Sequence[Process]) -> None:
    for read in _FIRST_READS:
        for process in processes:
            read(process)


def _open(task: ReduceTask, checked: _Source | None, machine: Machine) -> _Source:
    options = task.plan.options
    if checked and not options.narrowed and not checked.health.faults:
        return checked
    health = checked.health if checked else task.health
    assert health
    selection = _select(task, options, health.faults, machine)
    return _Source(task.source_index, health, selection, _slices(selection))


def _select(
    task: ReduceTask, options: ReportOptions, faults: Mapping[int | None, Faults], machine: Machine
) -> Selection:
    workers = Workers(1)
    store = in_current_format(task.store, machine.scratch, workers)
    return Selection(store, options, machine, workers, faults)


def _slices(selection: Selection) -> list[Slice]:
    return list(filter(selection.selects, selection.slices(selection.all_processes)))


def _health(selection: Selection, slices: Sequence[Slice]) -> Health:
    check = HealthCheck(selection.store)
    for process, symptoms in symptoms_of(slices):
        check.add(process, symptoms)
    return check.finish()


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
