"""`gputrace convert`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import gputrace
from gputrace.cli import flags
from gputrace.cli.console import progress_display, show_notes
from gputrace.render.text import printable


def convert(
    inputs: flags.Inputs,
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="DIR",
            help="The store; for several inputs, a folder of stores.",
        ),
    ] = None,
    salvage: flags.Salvage = False,
    skip_bad: flags.SkipBad = False,
    decimal: flags.DecimalMark = None,
    threads: flags.Threads = None,
    memory_limit: flags.MemoryLimit = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Write a trace's Parquet store, and print where it is."""
    with (
        progress_display() as progress,
        gputrace.convert(inputs, output, progress=progress, **flags.reading(locals())) as trace,
    ):
        stores, notes = trace.stores, trace.notes
    for store in stores:
        print(printable(str(store)))
    show_notes(notes)
