"""The flags that several commands share. Most derive from `gputrace.model.options`."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gputrace.cli.optional_imports import hide_unused_pandas, remember_missing_dateutil
from gputrace.model.formats import Format
from gputrace.model.options import Flag, Options, flag_name

Command = Callable[..., None]


def _report_names(incomplete: str) -> list[str]:
    from gputrace.reports.catalogue import REPORTS

    return [name for name in REPORTS if name.startswith(incomplete)]


# Inputs are checked by the library, so that one that cannot be read gives exit status 3.
Inputs = Annotated[
    list[Path],
    Argument(
        metavar="INPUT...",
        readable=False,
        help="Files, stores, folders or globs; - is standard input.",
    ),
]
Reports = Annotated[
    list[str] | None,
    Option(
        "-r", "--report", metavar="NAME", autocompletion=_report_names, help="A report; repeatable."
    ),
]
OutputFormat = Annotated[
    Format | None,
    Option("-f", "--format", help="By default from the suffix of --output, else table."),
]
Output = Annotated[
    Path | None,
    Option("-o", "--output", help="Write here. Several csv, tsv or parquet reports make a folder."),
]


def with_flags(command: Command, offers: Callable[[str], bool] = lambda name: True) -> Command:
    """Give a command a flag for each field of the options objects that it takes."""
    parameters = []
    option_types: dict[str, type[Options]] = {}
    for parameter in inspect.signature(command).parameters.values():
        kind = parameter.annotation
        if not (isinstance(kind, type) and issubclass(kind, Options)):
            parameters.append(parameter)
            continue
        option_types[parameter.name] = kind
        flags = kind.flags().items()
        parameters += [_parameter(name, flag, kind) for name, flag in flags if offers(name)]

    @wraps(command)
    def run(**given: Any) -> None:
        hide_unused_pandas(uses_dask=given.get("scheduler") is not None)
        remember_missing_dateutil()
        for name, kind in option_types.items():
            given[name] = kind.parse(**{option: given.pop(option, None) for option in kind.flags()})
        command(**given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _parameter(name: str, flag: Flag, options: type[Options]) -> inspect.Parameter:
    option = Option(
        flag_name(name),
        metavar=flag.metavar,
        help=f"{flag.help} One of {', '.join(flag.choices)}." if flag.choices else flag.help,
        autocompletion=(lambda: flag.choices) if flag.choices else None,
    )
    default = getattr(options, name)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if default == () else default,
        annotation=Annotated[flag.kind | None, option],
    )
