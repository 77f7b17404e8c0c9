"""`gputrace export`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

import gputrace
from gputrace.cli import flags
from gputrace.cli.console import progress_display, show_notes
from gputrace.model.options import EXPORT_OPTIONS, ReadOptions, ReportOptions


def add_to(app: Typer) -> None:
    offered = {*EXPORT_OPTIONS, *ReadOptions.flags()}
    app.command()(flags.with_flags(export, lambda option: option in offered))


def export(
    inputs: flags.Inputs,
    output: Annotated[
        Path,
        Option("-o", "--output", metavar="FILE", help="NAME.json.gz, or NAME.json for plain text."),
    ],
    *,
    reporting: ReportOptions,
    reading: ReadOptions,
) -> None:
    """Write a timeline, or a window of it, for Perfetto.

    The file is Chrome trace JSON, with launch arrows, idle time by cause and the critical path.
    Open it at ui.perfetto.dev.
    """
    with (
        progress_display() as progress,
        gputrace.open(inputs, progress=progress, **vars(reading)) as trace,
    ):
        notes = trace.export(output, **vars(reporting))
    show_notes(notes)
