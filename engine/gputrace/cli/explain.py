"""`gputrace explain`."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Exit, Option

import gputrace
from gputrace.cli.output import show
from gputrace.cli.status import Status
from gputrace.model.formats import Format


class ExplainFormat(StrEnum):
    TABLE = "table"
    JSON = "json"


def explain(
    name: Annotated[
        str, Argument(metavar="NAME", help="A column, report, note code, hardware metric or term.")
    ],
    format: Annotated[
        ExplainFormat, Option("-f", "--format", help="For people, or for programs.")
    ] = ExplainFormat.TABLE,
) -> None:
    """Say what a column, report, note or hardware metric means."""
    answer = gputrace.explain(name)
    show(answer, Format(format))
    if answer["kind"] == "unknown":
        raise Exit(Status.WRONG_USAGE)
