"""`gputrace explain`."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import gputrace
from gputrace.cli.output import show
from gputrace.cli.status import Status
from gputrace.model.formats import Format


def add_to(app: Typer) -> None:
    app.command()(explain)


class ExplainFormat(StrEnum):
    TABLE = "table"
    JSON = "json"


def explain(
    name: Annotated[
        list[str],
        Argument(
            metavar="NAME",
            help="One of our columns, reports, notes or rules; a hardware metric or term; or a "
            "profiler's label, section or heading. It may be several words.",
        ),
    ],
    format: Annotated[
        ExplainFormat, Option("-f", "--format", help="For people, or for programs.")
    ] = ExplainFormat.TABLE,
) -> None:
    """Say what a metric, a term, or a word in our output or a profiler's means."""
    answer = gputrace.explain(" ".join(name))
    show(answer, Format(format))
    if answer["kind"] == "unknown":
        raise Exit(Status.WRONG_USAGE)
