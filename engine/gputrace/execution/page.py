"""The run behind a page: the default reports, and those that only a page adds to them."""

from collections.abc import Sequence
from dataclasses import replace

from gputrace.errors import UsageError
from gputrace.execution.close_ups import close_ups
from gputrace.execution.session import Session
from gputrace.model.notes import Note
from gputrace.model.options import ReportOptions
from gputrace.model.results import Section
from gputrace.reports.catalogue import (
    DEFAULT_REPORTS,
    PAGE_REPORTS,
    PAGE_REPORTS_OF_WHOLE_RUNS,
    REPORTS,
)
from gputrace.reports.devices.activity import ACTIVITY
from gputrace.reports.devices.allocations import ALLOCATIONS
from gputrace.reports.devices.memory_levels import MEMORY_LEVELS
from gputrace.reports.spec import Report

_NO_TIMELINE = "This needs a timeline, and the input has no timestamps."


def aggregate_for_page(
    session: Session, asked: Sequence[Report], options: ReportOptions
) -> tuple[list[Section], list[Note]]:
    """With none asked for, all that a page can show."""
    if options.scale and not asked:
        return session.aggregate(asked, options)
    reports = list(asked) or [REPORTS[name] for name in PAGE_REPORTS]
    if ALLOCATIONS in reports:
        reports.append(MEMORY_LEVELS)
    sections, notes = session.aggregate(reports, options)
    if not asked:
        notes = _without_added_notes(notes, sections)
        for name in PAGE_REPORTS_OF_WHOLE_RUNS:
            sections.append(_attempt(session, REPORTS[name], options))
        if "timeline" not in session.contents:
            sections = [
                each if each.row_count else replace(each, missing_because=_NO_TIMELINE)
                for each in sections
            ]
    if ACTIVITY in reports:
        sections.append(close_ups(session, sections, options))
    return sections, notes


def _without_added_notes(notes: Sequence[Note], sections: Sequence[Section]) -> list[Note]:
    """Those that only an added report gave stand beside it, and not on the first screen."""
    added = {note for each in sections if each.name not in DEFAULT_REPORTS for note in each.notes}
    added -= {note for each in sections if each.name in DEFAULT_REPORTS for note in each.notes}
    return [note for note in notes if note not in added]


def _attempt(session: Session, report: Report, options: ReportOptions) -> Section:
    """Nobody asked for it, so the page says why it is missing, and is written all the same."""
    try:
        (section,), notes = session.aggregate([report], options.grouped_by(()))
    except UsageError as error:
        return Section(report, report.table([]), report.table([]), missing_because=str(error))
    return replace(section, notes=tuple(notes))
