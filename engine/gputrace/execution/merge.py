"""The second step of a run: the partial tables of all sources into reports."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa

import gputrace.reports
from gputrace.execution.invocation import Invocation
from gputrace.execution.kept import KeptReports
from gputrace.execution.missing_context import missing_context, missing_tables
from gputrace.execution.plan import Plan, Wanted
from gputrace.execution.reduce import PartialKey, with_source
from gputrace.execution.revisit import Make
from gputrace.model.groupings import Grouping, keys_of
from gputrace.model.notes import Note, make_note
from gputrace.model.options import ReportOptions
from gputrace.model.record import record
from gputrace.model.tables import Content
from gputrace.reports.catalogue import RUNNABLE
from gputrace.reports.exact_statistics import exact_statistics
from gputrace.reports.spec import Change, Made, Partial, Report, Sweep
from gputrace.runtime import spill
from gputrace.runtime.database import Relation
from gputrace.runtime.machine import Machine
from gputrace.runtime.processes import most_children
from gputrace.runtime.spill import Spill
from gputrace.runtime.sql import Macro, Sql, sql_file
from gputrace.runtime.threads import Workers
from gputrace.store.manifest import Manifest
from gputrace.store.views import process_ranks_table, sources_table
from gputrace.timeline.selection import Selection

_MACROS = ("percent", "joined_share")
_SMALL_BYTES = 1 << 20
_MEMORY_PARTS = 25
"""The partials of all sources together may hold one of this many parts of the memory."""
_ROOM = 8
"""Where memory allows, a report or a partial is held up to this many times the usual size of a
`Spill`. One that waits in files is read back for each use, and such a report is not kept."""


@record
class Merged:
    rows: Spill
    """Every row, in the report's `held_schema`."""
    notes: list[Note]


@dataclass
class Merging:
    options: ReportOptions
    manifests: Sequence[Manifest]
    contents: frozenset[Content]
    invocation: Invocation
    machine: Machine
    kept: KeptReports
    open_selections: Callable[[ReportOptions], AbstractContextManager[Iterator[Selection]]]
    revisit: Callable[[ReportOptions, Make[Any], Mapping[int, Any]], dict[int, Any]]
    partials: dict[PartialKey, Spill] = field(default_factory=dict)
    done: dict[Wanted, Merged] = field(default_factory=dict)
    derived: list[Spill] = field(default_factory=list)
    """What merges have made of the partials."""
    source_notes: Sequence[Note] = ()
    workers: Workers = field(default_factory=lambda: Workers(1))
    """Those of the merges that are under way."""

    def take_kept(self, wanted: Wanted) -> bool:
        """Says whether the report was kept."""
        found = self.kept.find(wanted)
        if found is None:
            return False
        table, notes = found
        rows = Spill(self.machine.scratch)
        rows.add(table)
        self.done[wanted] = Merged(rows, notes)
        return True

    def add_partials(self, partials: dict[PartialKey, Spill]) -> None:
        for key, rows in partials.items():
            self.partials.setdefault(key, self._roomy_spill()).take_over(rows)
        spills = self.partials.values()
        while sum(rows.bytes_in_memory for rows in spills) > self._most_bytes:
            max(spills, key=lambda rows: rows.bytes_in_memory).write_out()
            pa.default_memory_pool().release_unused()

    def run(self, plan: Plan, source_notes: Sequence[Note]) -> None:
        """Planning a small query takes longer than running it, and uses one thread."""
        self.source_notes = source_notes
        is_large = any(rows.files for rows in self.partials.values())
        with Workers(1 if is_large else self.machine.resources.threads) as workers:
            self.workers = workers
            list(workers.map(Spill.compact, self.partials.values()))
            pa.default_memory_pool().release_unused()  # DuckDB has an allocator of its own.
            for stage in plan.stages():
                alone = [wanted for wanted in stage if RUNNABLE[wanted.report].merges_alone]
                together = [wanted for wanted in stage if wanted not in alone]
                # Long merges then run beside the others, and not after them.
                together.sort(key=lambda wanted: (-plan.uses_of(wanted), -self._input_rows(wanted)))
                self.side_by_side([partial(self.report, wanted) for wanted in together])
                for wanted in alone:
                    self.report(wanted)
        self.workers = Workers(1)

    def side_by_side(self, tasks: Sequence[Callable[[], Made]]) -> list[Made]:
        futures = [self.workers.submit(operator.call, task) for task in tasks]
        return [future.result() for future in futures]

    @property
    def _most_bytes(self) -> int:
        return self.machine.resources.memory // _MEMORY_PARTS

    def _roomy_spill(self) -> Spill:
        return Spill(self.machine.scratch, min(_ROOM * spill.HELD_BYTES, self._most_bytes))

    def _input_rows(self, wanted: Wanted) -> int:
        keys = [(each.name, wanted.grouping) for each in RUNNABLE[wanted.report].partials]
        spills = [self.partials[key] for key in keys if key in self.partials]
        return sum(len(rows) for each in spills for rows in each.in_memory)

    @property
    def is_small(self) -> bool:
        """Whether no query of the partials has work for a second thread."""
        spills = self.partials.values()
        return not any(rows.files or rows.bytes_in_memory > _SMALL_BYTES for rows in spills)

    def report(self, wanted: Wanted) -> Merged:
        """A default report that is planned as another (`default_with`) may also have been kept."""
        if wanted not in self.done and not self.take_kept(wanted):
            self.done[wanted] = self._merge(wanted)
        return self.done[wanted]

    def suits_default(self, report: Report) -> bool:
        if not report.default_with:
            return True
        return any(map(len, self.report(Wanted(report.default_with)).rows))

    def discard(self) -> None:
        for rows in (*self.partials.values(), *self.derived):
            rows.discard()
        for merged in self.done.values():
            merged.rows.discard()

    def _merge(self, wanted: Wanted) -> Merged:
        report = RUNNABLE[wanted.report]
        schema = report.held_schema(keys_of(wanted.grouping))
        merged = Merged(self._roomy_spill(), [])
        if not self.contents.intersection(report.reads):
            merged.rows.add(schema.empty_table())
            return merged
        batches = report.merge(_Merger(self, report, wanted.grouping, merged.notes))
        for rows in [batches] if isinstance(batches, pa.Table) else batches:
            merged.rows.add(self._conform(rows, schema))
        merged.notes.extend(missing_tables(report.optional_tables, self.manifests))
        columns = {key.name: key.name for key in keys_of(wanted.grouping)}
        columns |= dict(report.context_columns)
        merged.notes.extend(missing_context(columns, merged.rows, self.manifests))
        if not merged.rows.files:
            self.kept.keep(wanted, pa.concat_tables(merged.rows), merged.notes)
        return merged

    def _conform(self, rows: pa.Table, schema: pa.Schema) -> pa.Table:
        present = set(rows.column_names)
        columns = []
        for wanted in schema:
            if wanted.name in present:
                column = rows[wanted.name]
            elif wanted.name == "source":
                indexes = rows["source_index" if "source_index" in present else "by_source"]
                column = sources_table(self.manifests)["source"].take(indexes)
            else:
                column = rows[f"by_{wanted.name}"]
            columns.append(column if column.type == wanted.type else column.cast(wanted.type))
        return pa.table(columns, schema=schema)


@record
class _Merger:
    """Implements `gputrace.reports.spec.Merger` for one report."""

    merging: Merging
    merged_report: Report
    grouping: Grouping
    notes: list[Note]

    @property
    def options(self) -> ReportOptions:
        return self.merging.options.grouped_by(self.grouping)

    @property
    def contents(self) -> frozenset[Content]:
        return self.merging.contents

    @property
    def invocation(self) -> str:
        return self.merging.invocation.aggregate

    @property
    def export_invocation(self) -> str:
        return self.merging.invocation.export

    @property
    def source_notes(self) -> Sequence[Note]:
        return self.merging.source_notes

    @property
    def children(self) -> int:
        assert self.merged_report.forks
        return most_children(self.merging.machine.resources)

    def batches(self, sql: Sql, /, **values: Any) -> Iterator[pa.Table]:
        relations: dict[str, Relation] = {
            "sources": partial(sources_table, self.merging.manifests),
            "process_ranks": partial(process_ranks_table, self.merging.manifests),
        }
        for name in _MACROS:
            relations[name] = Macro(sql_file(gputrace.reports.__file__, name))
        for each in self.merged_report.partials:
            relations[each.name] = partial(self._relation, each)
            if isinstance(each, Sweep) and each.histogram_by:
                name = each.name.removesuffix("_partials") + "_statistics"
                relations[name] = partial(self.statistics, each)
        database = self.merging.machine.database
        return database.batches(sql, relations, self.options.parameters | values)

    def query(self, sql: Sql, /, **values: Any) -> pa.Table:
        return pa.concat_tables(self.batches(sql, **values))

    def statistics(self, sweep: Sweep, change: Change | None = None) -> Relation:
        rows = self._rows_of(sweep)
        if change:
            rows = self._derived(map(change, rows))
        columns = self._no_rows(sweep).column_names
        keys = [name for name in columns if name.startswith("by_") or name in sweep.histogram_by]
        sums = [name for name in sweep.integers if name not in keys]
        machine = self.merging.machine
        return machine.database.spilled(self._derived(exact_statistics(rows, keys, sums, machine)))

    def report(self, name: str, where: Callable[[pa.Table], pa.Array] | None = None) -> pa.Table:
        batches = self._built_on(name).rows
        return pa.concat_tables(rows.filter(where(rows)) if where else rows for rows in batches)

    def relation(self, name: str) -> Relation:
        return partial(self.merging.machine.database.spilled, self._built_on(name).rows)

    def selections(self) -> AbstractContextManager[Iterator[Selection]]:
        assert self.merged_report.revisits_sources
        return self.merging.open_selections(self.options)

    def has_rows(self, name: str) -> bool:
        return any(map(len, self._built_on(name).rows))

    def has_partial(self, name: str) -> bool:
        return bool(self.merging.partials.get((name, self.grouping)))

    def totals(self, sweep: Sweep) -> dict[str, int]:
        assert any(each.name == sweep.name for each in self.merged_report.partials), sweep.name
        totals = dict.fromkeys(sweep.integers, 0)
        for rows in self.merging.partials.get((sweep.name, self.grouping), ()):
            for name in totals:
                totals[name] += sum(rows[name].to_pylist())
        return totals

    def source_name(self, index: int) -> str:
        return self.merging.manifests[index].path

    def notes_of(self, name: str) -> Sequence[Note]:
        return self._built_on(name).notes

    def pass_on_notes(self, name: str) -> None:
        self.notes.extend(self.notes_of(name))

    def revisit(self, make: Make[Made], given: Mapping[int, Any]) -> dict[int, Made]:
        assert self.merged_report.revisits_sources
        return self.merging.revisit(self.options, make, given)

    def side_by_side(self, tasks: Sequence[Callable[[], Made]]) -> list[Made]:
        return self.merging.side_by_side(tasks)

    def note(self, code: str, count: int, detail: str = "") -> None:
        self.notes.append(make_note(code, count, detail))

    def _built_on(self, name: str) -> Merged:
        # Any other would have no partials, and so pass for empty.
        assert name in self.merged_report.builds_on, name
        return self.merging.report(Wanted(name))

    def _relation(self, each: Partial) -> Relation:
        return self.merging.machine.database.spilled(self._rows_of(each))

    def _derived(self, tables: Iterable[pa.Table]) -> Spill:
        rows = Spill(self.merging.machine.scratch)
        self.merging.derived.append(rows)
        for table in tables:
            rows.add(table)
        return rows

    def _rows_of(self, each: Partial) -> Spill:
        """At least one table."""
        if rows := self.merging.partials.get((each.name, self.grouping)):
            return rows
        return self._derived([self._no_rows(each)])

    def _no_rows(self, each: Partial) -> pa.Table:
        assert each.schema, f"no source gave {each.name}, which has no schema"
        return with_source(each.schema(keys_of(self.grouping)).empty_table(), 0, self.grouping)
