"""The list of subcommands. Their modules import nothing heavy until they run."""

from importlib import import_module
from typing import Annotated

import typer

import gputrace

COMMANDS = ("aggregate", "diff", "export", "explain", "sql", "convert", "generate", "demo")


def make_app(command: str | None = None) -> typer.Typer:
    """With the name of a command, the others are left out, which saves 20 ms."""
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for name in [command] if command in COMMANDS else COMMANDS:
        import_module(f"gputrace.cli.{name}").add_to(app)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"gputrace {gputrace.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Where did the time go? Exact, fast aggregation of GPU profiler traces.

    Start with `gputrace aggregate TRACE`, or with `gputrace demo` if you have no trace at hand.
    """
