"""`gputrace aggregate`."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

from typer.core import TyperCommand

import gputrace
from gputrace.cli import flags
from gputrace.cli.console import progress_display, show_notes, width_for
from gputrace.cli.flags import Format
from gputrace.cli.output import TABULAR, Destination
from gputrace.model.options import Options

if TYPE_CHECKING:
    from gputrace.results import Results


class AggregateCommand(TyperCommand):
    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        from gputrace.reports.catalogue import REPORTS

        with formatter.section("Reports (`gputrace explain NAME` describes their columns)"):
            formatter.write_dl([(name, report.summary) for name, report in REPORTS.items()])


def aggregate(
    inputs: flags.Inputs,
    report: flags.Reports = None,
    format: flags.OutputFormat = None,
    output: flags.Output = None,
    top: flags.Top = None,
    by: flags.By = None,
    names: flags.Names = "demangled",
    device: flags.Device = None,
    match: flags.Match = None,
    start: flags.Start = None,
    end: flags.End = None,
    within: flags.Within = None,
    attribute: flags.Attribute = "auto",
    raw_names: flags.RawNames = False,
    merge_numbered: flags.MergeNumbered = False,
    step: flags.Step = None,
    communication: flags.Communication = None,
    salvage: flags.Salvage = False,
    skip_bad: flags.SkipBad = False,
    decimal: flags.DecimalMark = None,
    store: flags.StoreFolder = None,
    threads: flags.Threads = None,
    memory_limit: flags.MemoryLimit = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Say where the time went in one or more traces."""
    given = locals()
    options = {field.name: given[field.name] for field in fields(Options)}
    Options.parse(**options)  # A mistake is told before a long conversion, not after.

    from gputrace.reports.catalogue import find_report

    reports = [find_report(name).name for name in report or ()]
    destination = Destination.choose(format, output, inputs)
    if (
        match
        and destination.format == Format.TABLE
        and {"kernels", "combined", "tree"} & set(reports)
    ):
        reports.append("shares")
    if destination.format == Format.HTML and not reports:
        from gputrace.render.html import PAGE_REPORTS

        reports = list(PAGE_REPORTS)
    with (
        progress_display() as progress,
        gputrace.open(inputs, progress=progress, **flags.reading(locals())) as trace,
    ):
        results = trace.aggregate(reports, **options)
    destination.protect(source["path"] for source in results.sources)
    write_results(results, destination)


def write_results(results: "Results", destination: Destination) -> None:
    from gputrace.render import data, markdown, terminal, text

    if destination.format in TABULAR:
        destination.write_tables(results.reports)
    else:
        with destination.text() as stream:
            if destination.format == Format.JSON:
                document = data.json_document(results.sources, results.reports, results.notes)
                data.write_json(document, stream)
            elif destination.format == Format.MARKDOWN:
                stream.write(markdown.as_markdown(results))
            elif destination.format == Format.HTML:
                from gputrace.render.html import as_html

                stream.write(as_html(results))
            else:
                text.show(terminal.report_lines(results, width_for(stream)), stream)
    show_notes(results.notes)
