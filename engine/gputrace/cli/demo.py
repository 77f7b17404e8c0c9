"""`gputrace demo`."""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

from typer import Typer

from gputrace.cli.aggregate import aggregate
from gputrace.cli.generate import Events, generate
from gputrace.model.options import ReadOptions, ReportOptions


def add_to(app: Typer) -> None:
    app.command()(demo)


def demo(events: Events = 1_000_000) -> None:
    """Generate a trace in a temporary folder, then aggregate it."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        generate(Path("demo.sqlite"), events=events)
        started = time.perf_counter()
        aggregate(
            [Path("demo.sqlite")],
            reporting=ReportOptions(),
            reading=ReadOptions(store=Path(folder)),
        )
    print(
        f"\nConverted and aggregated in {time.perf_counter() - started:.1f} s. To try the commands "
        "above, first run: gputrace generate demo.sqlite",
        file=sys.stderr,
    )
