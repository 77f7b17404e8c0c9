"""A terminal only names a default report that another sums up, so it needs only know of rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from gputrace.model.notes import Note
from gputrace.model.options import ReportOptions
from gputrace.model.results import Section, names_summed_up
from gputrace.reports.spec import Report

_Outcome = tuple[list[Section], list[Note]]
_Aggregate = Callable[[Sequence[Report]], _Outcome]


def with_least_work(
    aggregate: _Aggregate, reports: Sequence[Report], options: ReportOptions
) -> _Outcome:
    """What `aggregate` gives, as far as a terminal shows it."""
    if options.match:
        return aggregate(reports)
    if "launch" in options.by:
        reports = _ungrouped_if_named(aggregate, reports)
    implied = [report for report in reports if report.has_rows_if_summed_up]
    sections, notes = aggregate([report for report in reports if report not in implied])
    if not names_summed_up(sections).issuperset(report.name for report in implied):
        return aggregate(reports)
    sections += map(_stand_in, implied)
    names = [report.name for report in reports]
    return sorted(sections, key=lambda section: names.index(section.name)), notes


def _ungrouped_if_named(aggregate: _Aggregate, reports: Sequence[Report]) -> Sequence[Report]:
    """By launch a report may have millions of rows, which is worth a pass to find out."""
    summaries = [report for report in reports if report.sums_up]
    if not summaries:
        return reports
    sections, _ = aggregate(summaries)
    named = names_summed_up(sections)
    return [replace(report, by=()) if report.name in named else report for report in reports]


def _stand_in(report: Report) -> Section:
    no_rows = report.held_schema(()).empty_table()
    return Section(report, no_rows, no_rows, has_unmade_rows=True)
