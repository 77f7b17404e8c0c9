"""The flags that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gputrace.model.options import ATTRIBUTIONS, GROUPINGS, NAME_STYLES


def reading(given: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that say how to read its inputs."""
    names = ("store", "salvage", "skip_bad", "decimal", "threads", "memory_limit", "scheduler")
    return {name: given[name] for name in names if name in given}


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    TSV = "tsv"
    MARKDOWN = "markdown"
    PARQUET = "parquet"
    HTML = "html"


def _report_names(incomplete: str) -> list[str]:
    from gputrace.reports.catalogue import REPORTS

    return [name for name in REPORTS if name.startswith(incomplete)]


def _choice(flag: str, choices: tuple[str, ...], text: str) -> object:
    return Option(
        flag,
        metavar="NAME",
        help=f"{text} One of {', '.join(choices)}.",
        autocompletion=lambda: choices,
    )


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
Top = Annotated[
    int | None, Option("--top", metavar="N", help="Only the first N rows of each report.")
]
By = Annotated[list[str] | None, _choice("--by", tuple(GROUPINGS), "Split rows; repeatable.")]
Names = Annotated[str, _choice("--names", NAME_STYLES, "How kernels are named.")]
Device = Annotated[
    int | None,
    Option("--device", metavar="N", help="Only this GPU, and the processes that use it."),
]
Match = Annotated[
    str | None,
    Option(
        "--match",
        metavar="REGEX",
        help="Only rows whose name matches. Percentages keep their whole.",
    ),
]
Start = Annotated[
    str | None, Option("--start", metavar="TIME", help="Leave out what is earlier: 1.5s, 200ms.")
]
End = Annotated[str | None, Option("--end", metavar="TIME", help="Leave out what is later.")]
Within = Annotated[
    str | None,
    Option(
        "--within", metavar="NAME[/INDEX]", help="Only a region's extents, or one of them, from 0."
    ),
]
Attribute = Annotated[str, _choice("--attribute", ATTRIBUTIONS, "Whose launches a region owns.")]
RawNames = Annotated[
    bool, Option("--raw-names", help="Keep counters, such as op_id, in region names.")
]
MergeNumbered = Annotated[
    bool, Option("--merge-numbered", help="Count 'Step 1' and 'Step 2' as one region.")
]
Step = Annotated[
    str | None,
    Option("--step", metavar="NAME", help="The region that is a step; else it is found."),
]
Communication = Annotated[
    list[str] | None,
    Option(
        "--communication",
        metavar="REGEX",
        help="Further kernels that are communication; repeatable.",
    ),
]
Salvage = Annotated[
    bool, Option("--salvage", help="Keep the whole events of a file that is cut short.")
]
SkipBad = Annotated[
    bool, Option("--skip-bad", help="Of several inputs, leave out those that cannot be read.")
]
DecimalMark = Annotated[
    str | None,
    Option(
        "--decimal", metavar="MARK", help="The decimal mark, . or , where a file leaves it open."
    ),
]
StoreFolder = Annotated[
    Path | None,
    Option(
        "--store",
        metavar="DIR",
        help="Keep stores here. Else GPUTRACE_STORE, else beside the input.",
    ),
]
Threads = Annotated[
    int | None, Option("--threads", metavar="N", help="By default, as many as the process may use.")
]
MemoryLimit = Annotated[
    str | None,
    Option("--memory-limit", metavar="SIZE", help="Such as 2GB. The rest goes to files in TMPDIR."),
]
Scheduler = Annotated[
    str | None,
    Option(
        "--scheduler",
        metavar="ADDRESS",
        help="Work on this Dask cluster, over a shared file system.",
    ),
]
