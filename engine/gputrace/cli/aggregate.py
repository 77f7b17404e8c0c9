"""`gputrace aggregate`."""

from typing import Any

from typer import Typer
from typer.core import TyperCommand

import gputrace
from gputrace.cli import flags
from gputrace.cli.console import progress_display, show_notes
from gputrace.cli.output import Destination
from gputrace.model.formats import Format
from gputrace.model.options import ReadOptions, ReportOptions
from gputrace.runtime.allocator import add_arenas_if_small


def add_to(app: Typer) -> None:
    app.command(cls=AggregateCommand)(flags.with_flags(aggregate))


class AggregateCommand(TyperCommand):
    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        from gputrace.reports.catalogue import REPORTS_OF_QUESTION

        formatter.write_paragraph()
        formatter.write_text("Reports for -r. `gputrace explain NAME` describes their columns.")
        for question, reports in REPORTS_OF_QUESTION.items():
            formatter.write(f"\n{question}\n")
            with formatter.indentation():
                formatter.write_dl([(name, report.summary) for name, report in reports.items()])


def aggregate(
    inputs: flags.Inputs,
    report: flags.Reports = None,
    format: flags.OutputFormat = None,
    output: flags.Output = None,
    *,
    reporting: ReportOptions,
    reading: ReadOptions,
) -> None:
    """Say where the time went in one or more traces."""
    add_arenas_if_small(inputs)
    from gputrace.trace import results_to_render

    destination = Destination.choose(format, output, inputs)
    reports = _reports(report or [], destination.format, reporting)
    with (
        progress_display() as progress,
        gputrace.open(inputs, progress=progress, **vars(reading)) as trace,
    ):
        results = results_to_render(trace, reports, destination.format, **vars(reporting))
    destination.write(results, reading)
    show_notes(results.notes)


def _reports(names: list[str], format: Format, options: ReportOptions) -> list[str]:
    """A wrong name is told before a long conversion, not after."""
    from gputrace.reports.catalogue import find_report

    reports = list(map(find_report, names))
    if options.match and format == Format.TABLE:
        return [*names, *(report.explained_by for report in reports if report.explained_by)]
    return names
