"""`gputrace sql`."""

from typing import Annotated

from typer import Argument, Typer

import gputrace
from gputrace.cli import flags
from gputrace.cli.console import progress_display, show_notes
from gputrace.cli.output import Destination
from gputrace.errors import UsageError
from gputrace.model.formats import Format
from gputrace.model.options import SQL_OPTIONS, ReadOptions, ReportOptions


def add_to(app: Typer) -> None:
    offered = {*SQL_OPTIONS, *ReadOptions.flags()}
    app.command()(flags.with_flags(sql, lambda option: option in offered))


def sql(
    inputs: flags.Inputs,
    query: Annotated[str, Argument(metavar="QUERY", help="DuckDB SQL.")],
    format: flags.OutputFormat = None,
    output: flags.Output = None,
    *,
    reporting: ReportOptions,
    reading: ReadOptions,
) -> None:
    """Query the events, and any report, with SQL.

    The views are ops, calls, regions, operators, metrics, notes and more, and report_NAME for each
    report. `describe ops` lists a view's columns.
    """
    from gputrace.trace import query_to_render

    destination = Destination.choose(format, output, inputs)
    if destination.format == Format.HTML:
        raise UsageError("-f html is for aggregate and diff")
    with (
        progress_display() as progress,
        gputrace.open(inputs, progress=progress, **vars(reading)) as trace,
    ):
        result = query_to_render(trace, query, destination.format, **vars(reporting))
    destination.write(result, reading)
    show_notes(result.notes)
