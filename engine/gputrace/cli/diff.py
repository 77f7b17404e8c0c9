"""`gputrace diff`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import gputrace
from gputrace.cli import flags
from gputrace.cli.console import progress_display, show_notes, width_for
from gputrace.cli.flags import Format
from gputrace.cli.output import TABULAR, Destination

if TYPE_CHECKING:
    from gputrace.comparison import Comparison

GATE_TRIPPED = 1

_INPUT = "A file, store, folder or glob."
FailOn = Annotated[
    list[str] | None,
    Option(
        "--fail-on",
        metavar="[WHAT=]LIMIT",
        help="Exit with 1 if the span grew by more than LIMIT, such as 5% or 2ms. WHAT picks "
        "something else: a column of devices such as idle_ns, kernel:REGEX, region:REGEX or "
        "metric:NAME. Repeatable.",
    ),
]
PerStep = Annotated[
    bool | None,
    Option(
        "--per-step/--no-per-step",
        help="Divide by the number of steps. By default, only if those numbers differ.",
    ),
]


def diff(
    before: Annotated[Path, Argument(metavar="BEFORE", readable=False, help=_INPUT)],
    after: Annotated[Path, Argument(metavar="AFTER", readable=False, help=_INPUT)],
    fail_on: FailOn = None,
    per_step: PerStep = None,
    format: flags.OutputFormat = None,
    output: flags.Output = None,
    top: flags.Top = None,
    names: flags.Names = "demangled",
    device: flags.Device = None,
    match: flags.Match = None,
    start: flags.Start = None,
    end: flags.End = None,
    within: flags.Within = None,
    attribute: flags.Attribute = "auto",
    raw_names: flags.RawNames = False,
    merge_numbered: flags.MergeNumbered = False,
    step: flags.Step = None,
    communication: flags.Communication = None,
    salvage: flags.Salvage = False,
    skip_bad: flags.SkipBad = False,
    decimal: flags.DecimalMark = None,
    store: flags.StoreFolder = None,
    threads: flags.Threads = None,
    memory_limit: flags.MemoryLimit = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Say what changed between two captures, and fail if it got worse."""
    options = dict(locals())  # Every other flag is an option of the library, under its own name.
    del options["format"], options["output"]
    destination = Destination.choose(format, output, [before, after])
    with progress_display() as progress:
        comparison = gputrace.diff(**options, progress=progress)
    destination.protect(source["path"] for source in comparison.sources)
    _write(comparison, destination)
    show_notes(comparison.notes)
    if comparison.failed:
        raise Exit(GATE_TRIPPED)


def _write(comparison: "Comparison", destination: Destination) -> None:
    from gputrace.render import data, text
    from gputrace.render.diff import comparison_document, comparison_lines, comparison_markdown

    if destination.format in TABULAR:
        destination.write_tables(comparison.reports)
        return
    with destination.text() as stream:
        if destination.format == Format.JSON:
            data.write_json(comparison_document(comparison), stream)
        elif destination.format == Format.MARKDOWN:
            stream.write(comparison_markdown(comparison))
        elif destination.format == Format.HTML:
            from gputrace.render.html import as_html

            stream.write(as_html(comparison))
        else:
            text.show(comparison_lines(comparison, width_for(stream)), stream)
