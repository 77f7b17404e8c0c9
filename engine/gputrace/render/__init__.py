"""Renderers: a result in, text or bytes out. They know a report only by its description."""

from typing import TYPE_CHECKING, Any, Literal, overload

from gputrace.errors import UsageError
from gputrace.model.formats import Format

if TYPE_CHECKING:
    from gputrace.model.results import Result

WIDTH = 100
"""In a pipe or a file."""


@overload
def render(
    result: "Result | dict[str, Any]",
    format: Literal[Format.TABLE, Format.MARKDOWN, Format.HTML],
    *,
    default_rows: int | None = None,
) -> str: ...


@overload
def render(
    result: "Result | dict[str, Any]",
    format: Format,
    *,
    width: int = WIDTH,
    on_terminal: bool = False,
) -> str | bytes: ...


def render(
    result: "Result | dict[str, Any]",
    format: Format,
    *,
    width: int = WIDTH,
    on_terminal: bool = False,
    default_rows: int | None = None,
) -> str | bytes:
    """`result` is that of a run, of a comparison, or of `explain`. Only Parquet gives bytes.

    `width` is for a table, and `default_rows` limits Markdown where `top` does not.
    `on_terminal` colours a table, and spells out control characters in every format.
    """
    # Imported here, so that the command line's help does not wait for Arrow.
    from gputrace.model.results import Page
    from gputrace.render import data, nanoseconds, terminal, text

    if format != Format.PARQUET and not isinstance(result, dict):
        result = nanoseconds.with_nanoseconds_as_text(result)
    if format == Format.JSON:
        return data.as_json(result)  # It is printable ASCII.
    if isinstance(result, dict):
        from gputrace.render.explanation import explanation_lines

        return text.styled(explanation_lines(result, width), colour=on_terminal)
    match format:
        case Format.CSV:
            return data.as_delimited(result, ",", on_terminal)
        case Format.TSV:
            return data.as_delimited(result, "\t", on_terminal)
        case Format.PARQUET:
            if on_terminal:
                raise UsageError("-f parquet cannot go to a terminal: give -o a file or a folder")
            return data.as_parquet(result)
        case Format.MARKDOWN:
            from gputrace.render.markdown import as_markdown

            document = as_markdown(result, default_rows)
        case Format.HTML if isinstance(result, Page):
            document = result.html
        case Format.HTML:
            from gputrace.render.html.page import as_html

            document = as_html(result)
        case _:
            return text.styled(terminal.result_lines(result, width), colour=on_terminal)
    return text.printable_lines(document) if on_terminal else document
