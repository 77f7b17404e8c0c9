"""`gputrace explain`."""

import sys
from enum import StrEnum
from typing import Annotated

from typer import Argument, Exit, Option

import gputrace
from gputrace.cli import WRONG_USAGE
from gputrace.cli.console import width_for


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
    from gputrace.render import data, explanation, text

    answer = gputrace.explain(name)
    if format == ExplainFormat.JSON:
        data.write_json(answer, sys.stdout)
    else:
        text.show(explanation.explanation_lines(answer, width_for(sys.stdout)), sys.stdout)
    if answer["kind"] == "unknown":
        raise Exit(WRONG_USAGE)
