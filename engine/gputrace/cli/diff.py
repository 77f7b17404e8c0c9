"""`gputrace diff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import gputrace
from gputrace.cli import flags
from gputrace.cli.console import progress_display, show_notes
from gputrace.cli.output import Destination
from gputrace.cli.status import GateTripped
from gputrace.model.options import ReadOptions, ReportOptions

_INPUT = "A file, store, folder or glob."
FailOn = Annotated[
    list[str] | None,
    Option(
        "--fail-on",
        metavar="[WHAT=]LIMIT",
        help="Exit with 1 if the span grew by more than LIMIT, such as 5% or 2ms. WHAT picks "
        "something else: a column of devices such as idle_ns, kernel:REGEX, category:NAME, "
        "operator:REGEX, module:REGEX, region:REGEX or metric:NAME. Repeatable.",
    ),
]
Pair = Annotated[
    list[str] | None,
    Option(
        "--pair",
        metavar="BEFORE=AFTER",
        help="Compare these two kernels as one. Each is a name, or a regular expression that "
        "matches one kernel. Repeatable.",
    ),
]
PerStep = Annotated[
    bool | None,
    Option(
        "--per-step/--no-per-step",
        help="Divide by the number of steps. By default, only if those numbers differ.",
    ),
]


def add_to(app: Typer) -> None:
    app.command()(flags.with_flags(diff, lambda option: option != "by"))


def diff(
    before: Annotated[Path, Argument(metavar="BEFORE", readable=False, help=_INPUT)],
    after: Annotated[Path, Argument(metavar="AFTER", readable=False, help=_INPUT)],
    fail_on: FailOn = None,
    per_step: PerStep = None,
    pair: Pair = None,
    format: flags.OutputFormat = None,
    output: flags.Output = None,
    *,
    reporting: ReportOptions,
    reading: ReadOptions,
) -> None:
    """Say what changed between two captures, and fail if it got worse."""
    destination = Destination.choose(format, output, [before, after])
    options = vars(reporting) | vars(reading)
    with progress_display() as progress:
        comparison = gputrace.diff(
            before,
            after,
            fail_on=fail_on,
            per_step=per_step,
            pair=pair,
            progress=progress,
            **options,
        )
    destination.write(comparison, reading)
    show_notes(comparison.notes)
    if comparison.failed:
        raise GateTripped
