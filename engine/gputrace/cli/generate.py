"""`gputrace generate`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import gputrace_datagen
from gputrace.cli.console import progress_display
from gputrace.errors import UsageError
from gputrace.render.text import printable

Events = Annotated[
    int, Option("--events", metavar="N", help="About how many ops, calls and ranges.")
]


def add_to(app: Typer) -> None:
    app.command()(generate)


def generate(
    output: Annotated[
        Path,
        Argument(metavar="OUTPUT", help="A .sqlite, .json or .json.gz file; or a folder of ranks."),
    ],
    format: Annotated[
        str | None,
        Option("-f", "--format", metavar="NAME", help="nsys or kineto; else from the suffix."),
    ] = None,
    events: Events = 1_000_000,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same trace.")] = 0,
    processes: Annotated[int, Option(metavar="N", help="With kineto, each is a file.")] = 1,
    gpus: Annotated[int, Option(metavar="N", help="For each process.")] = 1,
    streams: Annotated[int, Option(metavar="N", help="For each GPU.")] = 2,
    scenario: Annotated[
        str, Option(metavar="NAME", help=f"One of {', '.join(gputrace_datagen.SCENARIOS)}.")
    ] = "training",
    context: Annotated[
        bool, Option("--context", help="Also record shapes, Python frames and memory events.")
    ] = False,
    simulate: Annotated[
        str | None,
        Option(metavar="KIND", help="Run a random program: host-bound, gpu-bound or mixed."),
    ] = None,
    scale: Annotated[
        list[str] | None,
        Option(metavar="TARGET=FACTOR", help="Change the simulated durations. Repeatable."),
    ] = None,
    no_wait_records: Annotated[
        bool, Option("--no-wait-records", help="Leave out what each synchronisation waited for.")
    ] = False,
    answers: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the planted answers here, as JSON.")
    ] = None,
) -> None:
    """Write a synthetic trace whose answers are known."""
    with progress_display() as progress:
        try:
            generated = gputrace_datagen.generate(
                output,
                format=format,
                events=events,
                seed=seed,
                processes=processes,
                gpus=gpus,
                streams=streams,
                scenario=scenario,
                context=context,
                simulate=simulate,
                scale=scale or (),
                wait_records=not no_wait_records,
                progress=lambda done, total: progress("generating", done, total),
            )
        except ValueError as error:
            raise UsageError(str(error)) from error
    if answers:
        answers.write_text(json.dumps(generated.answers, indent=1) + "\n", encoding="utf-8")
    print(f"Wrote {generated.events:,} events to {printable(str(output))}.", file=sys.stderr)
