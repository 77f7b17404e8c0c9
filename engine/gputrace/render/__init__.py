"""Renderers: a result in, text out. They know a report only by its description.

They are imported late, so that the command line's help does not wait for Arrow.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gputrace.model.formats import Format

if TYPE_CHECKING:
    from gputrace.model.results import Result

WIDTH = 100
"""In a pipe or a file."""


def render(result: "Result | dict[str, Any]", format: Format, **settings: Any) -> str:
    """The `pieces` as one text."""
    return "".join(pieces(result, format, **settings))


def pieces(
    result: "Result | dict[str, Any]",
    format: Format,
    *,
    width: int = WIDTH,
    on_terminal: bool = False,
    default_rows: int | None = None,
    threads: int = 1,
) -> Iterator[str]:
    """`result` is that of a run, of a comparison, or of `explain`. Parquet has `write_parquet`.

    `width` is for a table, and `default_rows` limits Markdown where `top` does not.
    `on_terminal` colours a table, and spells out control characters in every format.
    """
    from gputrace.render import delimited, json_text, query_times, text
    from gputrace.runtime.threads import Workers

    if not isinstance(result, dict):
        result = query_times.with_nanoseconds_as_text(result)
    with Workers(threads) as workers, query_times.explaining_far_dates(result):
        if format == Format.JSON:
            yield from json_text.json_pieces(result, workers)
        elif isinstance(result, dict):
            from gputrace.render.explanation import explanation_lines

            yield text.styled(explanation_lines(result, width), colour=on_terminal)
        elif format in (Format.CSV, Format.TSV):
            delimiter = "," if format == Format.CSV else "\t"
            yield from delimited.delimited_pieces(result, delimiter, on_terminal, workers)
        else:
            yield _for_people(result, format, width, on_terminal, default_rows)


def _for_people(
    result: "Result", format: Format, width: int, on_terminal: bool, default_rows: int | None
) -> str:
    from gputrace.model.results import Page
    from gputrace.render import terminal, text

    match format:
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
