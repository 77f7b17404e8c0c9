"""An open trace: the library's main object."""

import shlex
import threading
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from gputrace.errors import UsageError
from gputrace.execution.runners import Runner, reduce_task
from gputrace.model.notes import Note, make_note, merge_notes
from gputrace.model.options import Options
from gputrace.model.rows import matching_rows, top_rows
from gputrace.reports import hardware
from gputrace.reports.catalogue import DEFAULT_REPORTS, REPORTS, find_report
from gputrace.reports.kept import kept_reports
from gputrace.reports.merging import Merge
from gputrace.reports.partials import Partials
from gputrace.reports.reducing import Plan, grouping_of
from gputrace.reports.spec import Report
from gputrace.results import Results
from gputrace.runtime.database import Database
from gputrace.runtime.limits import Resources
from gputrace.runtime.progress import Progress, reporting_compilation
from gputrace.runtime.scratch import Scratch
from gputrace.store.store import Store
from gputrace.store.views import PUBLIC_VIEWS, relations
from gputrace.timeline.source import Source

_MOST_INPUTS_QUOTED = 4
_OF_METRICS = frozenset(report.name for report in hardware.REPORTS)


@dataclass
class Opened:
    """What a trace is made of."""

    names: list[str]
    """The inputs, as the user gave them."""
    resources: Resources
    runner: Runner
    scratch: Scratch
    progress: Progress
    stores: list[Store] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    lone: Source | None = None
    """A single local source keeps its arrays between reports."""


class Trace:
    """Made by `gputrace.open` or `gputrace.from_arrow`. Several threads may share one."""

    def __init__(self, opened: Opened) -> None:
        self._opened = opened
        self._manifests = [store.manifest for store in opened.stores]
        self._contents = frozenset().union(*(manifest.contents for manifest in self._manifests))
        self._database = Database(opened.resources, opened.scratch)
        self._closed = False
        self._lock = threading.RLock()  # One run at a time: each uses every thread and its memory.

    @property
    def sources(self) -> list[dict[str, str]]:
        """The `path` and `format` of each source."""
        return [{"path": m.path, "format": m.source_format} for m in self._manifests]

    @property
    def stores(self) -> list[Path]:
        """The folder of each source's store."""
        return [store.folder for store in self._opened.stores if store.folder]

    @property
    def notes(self) -> list[Note]:
        """What the captures cannot support: one note per code, with its count over all sources."""
        notes = [
            Note(note.code, note.count, f"{note.message} First in {manifest.path}.")
            if len(self._manifests) > 1
            else note
            for manifest in self._manifests
            for note in manifest.notes
        ]
        return merge_notes([*notes, *self._opened.notes])

    def report(self, name: str, **options: Any) -> pa.Table:
        """One report. Options are those of `gputrace aggregate`, such as `by=["device"]`."""
        (table,) = self.aggregate([name], **options).reports.values()
        return table

    def aggregate(self, reports: str | Iterable[str] | None = None, **options: Any) -> Results:
        """Several reports in one pass over the sources; by default, those that the input suits."""
        parsed = Options.parse(**options)
        names = [reports] if isinstance(reports, str) else list(reports or ())
        asked = list({report.name: report for report in map(find_report, names)}.values())
        chosen = asked or self._default(parsed)
        _check_groupings(chosen, parsed)
        if parsed.windowed and "timeline" not in self._contents:
            raise UsageError("the input has no timestamps, so no window can be picked")
        with self._lock, reporting_compilation(self._opened.progress):
            self._check_open()
            whole, notes = self._run(chosen, parsed)
        if not asked:  # Of the metrics reports, only those that the counters support.
            whole = {
                name: rows for name, rows in whole.items() if len(rows) or name not in _OF_METRICS
            }
        return _results(self.sources, whole, self.notes + notes, parsed)

    def sql(self, query: str) -> pa.Table:
        """Run DuckDB SQL over the views `ops`, `calls`, `regions`, `operators`, `metrics`, ..."""
        with self._lock:
            self._check_open()
            return self._database.user_query(query, relations(self._opened.stores), PUBLIC_VIEWS)

    def close(self) -> None:
        """Free its files and memory. Tables already returned stay valid."""
        with self._lock:
            self._closed = True
            self._database.close()
            self._opened.runner.close()
            self._opened.scratch.close()
            self._opened.lone, self._opened.stores = None, []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        first, *others = self._manifests
        more = f" and {len(others)} more" if others else ""
        state = ", closed" if self._closed else ""
        return f"<gputrace.Trace {first.path} ({first.source_format}){more}{state}>"

    def _check_open(self) -> None:
        if self._closed:
            raise UsageError("the trace is closed")

    def _default(self, options: Options) -> list[Report]:
        reports = [r for r in DEFAULT_REPORTS if self._contents.intersection(r.reads)]
        if options.match is not None and "timeline" in self._contents:
            reports.insert(reports.index(REPORTS["kernels"]) + 1, REPORTS["shares"])
        return reports

    def _run(
        self, reports: list[Report], options: Options
    ) -> tuple[dict[str, pa.Table], list[Note]]:
        lone = self._opened.lone
        ready = kept_reports(lone.store, options) if lone else {}
        plan = Plan.of(reports, options, self._contents, ready)
        with closing(Partials()) as partials:
            self._reduce(plan, partials)
            invocation = self._invocation(options)
            merge = Merge(
                options,
                self._manifests,
                self._contents,
                invocation,
                partials,
                self._database,
                ready,
            )
            merge.run_together(plan.wanted, self._opened.resources.threads)
            tables = {r.name: merge.run(r, grouping_of(r, options)) for r in reports}
        return tables, [note for name in tables for note in merge.notes.get(name, ())]

    def _reduce(self, plan: Plan, partials: Partials) -> None:
        opened = self._opened
        if opened.lone:
            opened.progress("aggregating", 0, 0)
            partials.add(0, plan.reduce(opened.lone, self._database))
        else:
            stores = [(store.manifest, store.folder) for store in opened.stores if store.folder]
            for done, result in enumerate(opened.runner.map(reduce_task(plan), stores), 1):
                partials.add(*result)
                opened.progress("aggregating", done, len(stores))
        if plan.options.within is not None and plan.steps and not partials.found_within:
            raise UsageError(
                f"--within: no region is named {plan.options.within!r}. See -r regions for names; "
                "an index counts from 0."
            )

    def _invocation(self, options: Options) -> str:
        names = self._opened.names
        inputs = names if 0 < len(names) <= _MOST_INPUTS_QUOTED else ["INPUT..."]
        salvage = ["--salvage"] * any(manifest.salvaged for manifest in self._manifests)
        return shlex.join(["gputrace", "aggregate", *inputs, *salvage, *options.selecting_flags])


def _check_groupings(reports: Sequence[Report], options: Options) -> None:
    for grouping in options.by:
        keys = Options(by=(grouping,)).keys
        if not any(grouping in r.by or keys <= {c.name for c in r.columns} for r in reports):
            able = ", ".join(report.name for report in REPORTS.values() if grouping in report.by)
            names = ", ".join(report.name for report in reports)
            raise UsageError(f"--by {grouping} does not apply to {names}; it does to {able}")


def _results(
    sources: list[dict[str, str]], whole: dict[str, pa.Table], notes: list[Note], options: Options
) -> Results:
    narrowed = options.windowed or options.device is not None
    if narrowed and not any(map(len, whole.values())):
        notes = [*notes, make_note("empty_selection", 1)]
    matched = dict(whole)
    for name, rows in whole.items():
        if options.match is not None and REPORTS[name].matched:
            matched[name] = matching_rows(rows, REPORTS[name].matched, options.match)
    picked = {name: top_rows(t, options.top) if options.top else t for name, t in matched.items()}
    return Results(
        sources, picked, notes, {name: REPORTS[name] for name in whole}, matched, options.top
    )
