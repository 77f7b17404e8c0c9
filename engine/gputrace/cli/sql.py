"""`gputrace sql`."""

from typing import Annotated

from typer import Argument

import gputrace
from gputrace.cli import flags
from gputrace.cli.console import progress_display, show_notes, width_for
from gputrace.cli.flags import Format
from gputrace.cli.output import TABULAR, Destination
from gputrace.errors import UsageError

_TABLE_ROWS = 100


def sql(
    inputs: flags.Inputs,
    query: Annotated[str, Argument(metavar="QUERY", help="DuckDB SQL.")],
    format: flags.OutputFormat = None,
    output: flags.Output = None,
    top: flags.Top = None,
    salvage: flags.Salvage = False,
    skip_bad: flags.SkipBad = False,
    decimal: flags.DecimalMark = None,
    store: flags.StoreFolder = None,
    threads: flags.Threads = None,
    memory_limit: flags.MemoryLimit = None,
) -> None:
    """Query the views ops, calls, regions, operators, metrics and notes."""
    from gputrace.model.options import Options
    from gputrace.render import cells, data, grid, markdown, text

    Options(top=top)
    destination = Destination.choose(format, output, inputs)
    if destination.format == Format.HTML:
        raise UsageError("-f html is for aggregate and diff")
    with (
        progress_display() as progress,
        gputrace.open(inputs, progress=progress, **flags.reading(locals())) as trace,
    ):
        whole = trace.sql(query)
    destination.protect(source["path"] for source in trace.sources)
    table = whole[: top or (_TABLE_ROWS if destination.format == Format.TABLE else None)]
    columns = cells.exact_columns(table.schema)
    if destination.format in TABULAR:
        destination.write_tables({"sql": table})
    else:
        with destination.text() as stream:
            if destination.format == Format.JSON:
                data.write_json(
                    data.json_document(trace.sources, {"sql": table}, trace.notes), stream
                )
            elif destination.format == Format.MARKDOWN:
                stream.write(markdown.markdown_table(columns, table.to_pylist()))
            else:
                lines = grid.grid(columns, table.to_pylist(), width_for(stream), keep_all=True)
                more = f"{len(whole) - len(table):,} more rows not shown; see --top."
                text.show(lines + [[(more, "dim")]] * (len(whole) > len(table)), stream)
    show_notes(trace.notes)
