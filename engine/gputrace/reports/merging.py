"""The second step of a run: partial tables into reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from gputrace.model.columns import schema_of
from gputrace.model.notes import Note, make_note
from gputrace.model.options import Options
from gputrace.reports.catalogue import REPORTS
from gputrace.reports.partials import Partials
from gputrace.reports.reducing import Grouping, Wanted
from gputrace.reports.spec import Report
from gputrace.runtime.database import Database
from gputrace.runtime.sql import sql_file
from gputrace.runtime.threads import Workers
from gputrace.store.manifest import Manifest
from gputrace.store.views import sources_table


@dataclass
class Merge:
    """Implements `gputrace.reports.spec.Merger`, under the grouping in `options`."""

    options: Options
    manifests: Sequence[Manifest]
    contents: frozenset[str]
    invocation: str
    partials: Partials
    database: Database
    done: dict[Wanted, pa.Table] = field(default_factory=dict)
    notes: dict[str, list[Note]] = field(default_factory=dict)
    """By the report that made them."""
    _report: str = ""

    def run_together(self, wanted: Sequence[Wanted], threads: int) -> None:
        """Planning a small query takes longer than running it, and uses one thread."""
        independent = [(name, by) for name, by in wanted if not REPORTS[name].builds_on]
        with Workers(min(threads, len(independent))) as workers:
            futures = [
                workers.submit(lambda r: self.run(REPORTS[r[0]], r[1]), r) for r in independent
            ]
            for future in futures:
                future.result()

    def run(self, report: Report, grouping: Grouping) -> pa.Table:
        """Every row, with exactly the report's columns."""
        if (report.name, grouping) not in self.done:
            merge = replace(self, options=self.options.grouped_by(grouping), _report=report.name)
            self.notes[report.name] = []
            schema = schema_of(report.columns_by(merge.options.keys))
            readable = self.contents.intersection(report.reads)
            rows = self._conform(report.merge(merge), schema) if readable else schema.empty_table()
            self.done[report.name, grouping] = rows
        return self.done[report.name, grouping]

    def report(self, name: str) -> pa.Table:
        return self.run(REPORTS[name], ())

    def query(self, sql: str, /, **values: Any) -> pa.Table:
        relations = self.partials.relations(self.options.by) | {
            "macros": sql_file(__file__, "statistics"),
            "sources": lambda: sources_table(self.manifests),
        }
        return self.database.query(sql, relations, self.options.parameters | values)

    def note(self, code: str, count: int, detail: str = "") -> None:
        self.notes[self._report].append(make_note(code, count, detail))

    def _conform(self, rows: pa.Table, schema: pa.Schema) -> pa.Table:
        present = set(rows.column_names)
        columns = []
        for wanted in schema:
            if wanted.name in present:
                column = rows[wanted.name]
            elif wanted.name == "source":
                paths = [self.manifests[index].path for index in rows["by_source"].to_pylist()]
                column = pa.array(paths, pa.string())
            else:
                column = rows[f"by_{wanted.name}"]
            columns.append(column if column.type == wanted.type else column.cast(wanted.type))
        return pa.table(columns, schema=schema)
