"""`gputrace convert`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

import gputrace
from gputrace.cli import flags
from gputrace.cli.console import progress_display, show_notes
from gputrace.model.options import ReadOptions
from gputrace.render.text import printable


def add_to(app: Typer) -> None:
    app.command()(flags.with_flags(convert, lambda option: option != "store"))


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
    *,
    reading: ReadOptions,
) -> None:
    """Write a trace's Parquet store, and print where it is."""
    options = {name: value for name, value in vars(reading).items() if name != "store"}
    with (
        progress_display() as progress,
        gputrace.convert(inputs, output, progress=progress, **options) as trace,
    ):
        stores, notes = trace.stores, trace.notes
    for store in stores:
        print(printable(str(store)), flush=True)
    show_notes(notes)
