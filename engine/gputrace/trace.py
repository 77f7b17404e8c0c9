"""An open trace, and what it returns."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from gputrace.errors import TraceError, UsageError
from gputrace.execution.session import Session
from gputrace.model.formats import Format
from gputrace.model.notes import Note
from gputrace.model.options import EXPORT_OPTIONS, SQL_OPTIONS, ReportOptions
from gputrace.model.results import ComparisonResult, Page, Result, Section, tables_of
from gputrace.render import render
from gputrace.reports.catalogue import find_report
from gputrace.reports.spec import Report
from gputrace.runtime.forking import after_fork
from gputrace.runtime.progress import reporting_compilation

_NOTEBOOK_ROWS = 10

_Run = Callable[[Session, Sequence[Report], ReportOptions], tuple[list[Section], list[Note]]]


class Results(Result):
    """Several reports over the same sources: `sources`, `reports` and `notes`."""

    def __str__(self) -> str:
        return render(self, Format.TABLE)

    def _repr_markdown_(self) -> str:
        return render(self, Format.MARKDOWN, default_rows=_NOTEBOOK_ROWS)


class Comparison(ComparisonResult, Results):
    """Made by `gputrace.diff`. It also has `per_step` and `failed`, and each source a `side`."""


class Trace:
    """Made by `gputrace.open` or `gputrace.from_arrow`. Several threads may share one."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._closed = False
        self._notes: list[Note] | None = None
        self._lock = threading.RLock()  # One run at a time: each uses every thread and its memory.
        after_fork(self, Trace._renew_lock)

    @property
    def sources(self) -> list[dict[str, str]]:
        """The `path` and `format` of each source."""
        manifests = (store.manifest for store in self._session.stores)
        return [{"path": each.path, "format": each.source_format} for each in manifests]

    @property
    def stores(self) -> list[Path]:
        """The folder of each source's store."""
        return [store.folder for store in self._session.stores if store.folder]

    @property
    def notes(self) -> list[Note]:
        """What the captures cannot support: one note per code, with its count over all sources."""
        if self._notes is None:
            with self._running() as session:
                self._notes = session.notes()
        return list(self._notes)

    def report(self, name: str, **options: Any) -> pa.Table:
        """One report. Options are those of `gputrace aggregate`, such as `by=["device"]`."""
        (table,) = self.aggregate([name], **options).reports.values()
        return table

    def aggregate(self, reports: str | Iterable[str] | None = None, **options: Any) -> Results:
        """Several reports in one pass over the sources; by default, those that the input suits."""
        results = self._aggregate(Session.aggregate, reports, options)
        return replace(results, reports=tables_of(results.sections))

    def sql(self, query: str, **options: Any) -> pa.Table:
        """Run DuckDB SQL over the views of events and of reports. Options are those of
        `gputrace sql`, such as `step="iteration"`."""
        (table,) = self.query(query, **options).reports.values()
        return table

    def query(self, query: str, **options: Any) -> Results:
        """Like `sql`, with the notes of the sources and of the reports that the query reads."""
        results = self._query(query, options)
        return replace(results, reports=tables_of(results.sections))

    def export(self, path: str | Path, **options: Any) -> list[Note]:
        """Write Chrome trace JSON for Perfetto, compressed if `path` ends in `.gz`. Options are
        those of `gputrace export`, such as `within="ProfilerStep/3"`. Returns the notes."""
        from gputrace.export.exporting import export

        parsed = ReportOptions.parse(**options)
        parsed.check_only(EXPORT_OPTIONS, "an export")
        with self._running() as session:
            return export(session, Path(path), parsed)

    def close(self) -> None:
        """Free its files and memory. Tables already returned stay valid, and so do its notes."""
        with self._lock:
            try:
                with suppress(TraceError):  # Asking for the notes later will give an error.
                    self._notes = self.notes
            finally:
                self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self.close()
        else:
            self._release()

    def __repr__(self) -> str:
        first, *others = self.sources
        more = f" and {len(others)} more" if others else ""
        state = ", closed" if self._closed else ""
        return f"<gputrace.Trace {first['path']} ({first['format']}){more}{state}>"

    def _aggregate(
        self, run: _Run, reports: str | Iterable[str] | None, options: dict[str, Any]
    ) -> Results:
        """With `sections`, but no `reports`."""
        parsed = ReportOptions.parse(**options)
        names = [reports] if isinstance(reports, str) else reports or ()
        asked = {report.name: report for report in map(find_report, names)}
        with self._running() as session:
            sections, notes = run(session, list(asked.values()), parsed)
        return Results(self.sources, {}, notes, sections, by_default=not asked, options=parsed)

    def _query(self, query: str, options: dict[str, Any], format: Format | None = None) -> Results:
        """With `sections`, but no `reports`."""
        from gputrace.execution.sql_views import run_sql

        parsed = ReportOptions.parse(**options)
        parsed.check_only(SQL_OPTIONS, "SQL")
        with self._running() as session:
            section, notes = run_sql(session, query, parsed, format)
        return Results(self.sources, {}, notes, [section])

    @contextmanager
    def _running(self) -> Iterator[Session]:
        with self._lock, reporting_compilation(self._session.machine.progress):
            if self._closed:
                raise UsageError("the trace is closed")
            yield self._session

    def _release(self) -> None:
        with self._lock:
            if self._session.knows_health:
                self._notes = self._session.notes()
            self._closed = True
            self._session.close()

    def _renew_lock(self) -> None:
        self._lock = threading.RLock()


def results_to_render(
    trace: Trace, reports: Sequence[str], format: Format, **options: Any
) -> Result:
    """Like `Trace.aggregate`, holding only what the format needs. It is no part of the public
    library."""
    if format == Format.HTML:
        return page_of(trace, reports, **options)
    return trace._aggregate(partial(Session.aggregate, format=format), reports, options)


def query_to_render(trace: Trace, query: str, format: Format, **options: Any) -> Result:
    """The same for `Trace.query`."""
    return trace._query(query, options, format)


def page_results(trace: Trace, reports: Iterable[str] = (), **options: Any) -> Results:
    """With `sections` only, and among them what only a page draws."""
    from gputrace.execution.page import aggregate_for_page

    return trace._aggregate(aggregate_for_page, reports, options)


def page_of(trace: Trace, reports: Sequence[str] = (), **options: Any) -> Page:
    """`page_results`, drawn and kept with the store."""
    from gputrace.render.html.plotly_script import plotly_size_and_time

    with trace._running() as session:
        kept = session.kept(ReportOptions.parse(**options))
        # A page lacks the reports that do not fit in memory.
        memory = session.machine.resources.memory
        key = (list(reports), session.input_notes, memory, plotly_size_and_time())
        if found := kept.find_page(key):
            html, notes = found
        else:
            results = page_results(trace, reports, **options)
            html = render(results, Format.HTML)
            notes = results.notes
            kept.keep_page(key, html, notes)
    return Page(trace.sources, {}, notes, html=html)
