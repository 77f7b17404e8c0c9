"""How inputs are read, and how they are reported on.

The flags of the command line, the keys of caches and the commands that findings print all derive
from these fields.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from gputrace.errors import UsageError
from gputrace.model.groupings import GROUPINGS, KEYS, Grouping, Keys, keys_of
from gputrace.model.patterns import check_pattern
from gputrace.model.record import record
from gputrace.model.scales import TARGETS, Scale
from gputrace.model.units import parse_time

NAME_STYLES = ("demangled", "base", "mangled")
ATTRIBUTIONS = ("auto", "thread", "process")

SQL_OPTIONS = (
    "top",
    "attribute",
    "raw_names",
    "merge_numbered",
    "step",
    "communication",
    "category",
    "peak_tflops",
    "scale",
)
"""The report options that a query takes. It picks and groups its rows itself."""

EXPORT_OPTIONS = (
    "device",
    "start",
    "end",
    "within",
    "owned_by",
    "attribute",
    "raw_names",
    "merge_numbered",
)
"""Those that pick the events of an export."""

_REGION = "NAME[/INDEX]"


@record
class Flag:
    """How an option is given."""

    help: str
    metavar: str | None = None
    kind: Any = str
    """As the command line takes it: `bool` for a switch, `list[str]` if repeatable."""
    choices: tuple[str, ...] = ()
    is_time: bool = False
    selects: bool = False
    """Whether a command needs it to see the same events."""
    shapes_store: bool = False
    """Whether a store made under another value must be made again."""
    only_if_read: bool = False
    """Whether a kept report serves any value, unless it `reads_options` of this name."""


def option(default: Any, flag: Flag) -> Any:
    return field(default=default, metadata={"flag": flag})


def flag_name(option_name: str) -> str:
    return "--" + option_name.replace("_", "-")


@dataclass(frozen=True)
class Options:
    @classmethod
    def flags(cls) -> dict[str, Flag]:
        return {each.name: each.metadata["flag"] for each in fields(cls)}

    @classmethod
    def parse(cls, **given: Any) -> Self:
        """From what a user passes: text for times, and a string or a list for lists."""
        flags = cls.flags()
        values = {}
        for name, value in given.items():
            _check_choice("option", name, flags)
            if value is not None:
                values[name] = _parsed(name, flags[name], value)
        return cls(**values)

    def selecting_arguments(self) -> list[str]:
        """The command-line arguments that select the same events."""
        arguments = []
        for name, flag in self.flags().items():
            value = getattr(self, name)
            if not flag.selects or value == getattr(type(self), name):
                continue
            if flag.kind is bool:
                arguments.append(flag_name(name))
                continue
            unit = "ns" if flag.is_time else ""
            values = value if isinstance(value, tuple) else (value,)
            arguments += [f"{flag_name(name)}={each}{unit}" for each in values]
        return arguments


@dataclass(frozen=True)
class ReadOptions(Options):
    salvage: bool = option(
        False, Flag("Keep the whole events of a file that is cut short.", kind=bool, selects=True)
    )
    skip_bad: bool = option(
        False,
        Flag("Of several inputs, leave out those that cannot be read.", kind=bool, selects=True),
    )
    decimal: str | None = option(
        None,
        Flag(
            "The decimal mark, . or , where a file leaves it open.",
            "MARK",
            selects=True,
            shapes_store=True,
        ),
    )
    store: Path | None = option(
        None, Flag("Keep stores here. Else GPUTRACE_STORE, else beside the input.", "DIR", Path)
    )
    threads: int | None = option(
        None, Flag("By default, as many as the process may use.", "N", int)
    )
    memory_limit: int | str | None = option(
        None, Flag("Such as 2GB. The rest goes to files in TMPDIR.", "SIZE")
    )
    scheduler: Any = option(
        None, Flag("Work on this Dask cluster, over a shared file system.", "ADDRESS")
    )

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal must be . or , and not {self.decimal!r}")

    def shaping_store(self) -> dict[str, Any]:
        flags = self.flags().items()
        return {name: getattr(self, name) for name, flag in flags if flag.shapes_store}


@dataclass(frozen=True)
class ReportOptions(Options):
    """`top` and `match` pick rows last, and change no figure."""

    top: int | None = option(
        None, Flag("Only the first N rows of each report.", "N", int, only_if_read=True)
    )
    by: Grouping = option((), Flag("Split rows; repeatable.", "NAME", list[str], tuple(GROUPINGS)))
    names: str = option("demangled", Flag("How kernels are named.", "NAME", choices=NAME_STYLES))
    device: int | None = option(
        None, Flag("Only this GPU, and the processes that use it.", "N", int, selects=True)
    )
    match: str | None = option(
        None,
        Flag(
            "Only rows whose name matches. Percentages keep their whole.",
            "REGEX",
            only_if_read=True,
        ),
    )
    start: int | None = option(
        None, Flag("Leave out what is earlier: 1.5s, 200ms.", "TIME", is_time=True, selects=True)
    )
    end: int | None = option(
        None, Flag("Leave out what is later.", "TIME", is_time=True, selects=True)
    )
    within: str | None = option(
        None,
        Flag("Only the time of a region's extents, or of one, from 0.", _REGION, selects=True),
    )
    owned_by: str | None = option(
        None, Flag("Only a region's own ops and calls, in its elapsed time.", _REGION, selects=True)
    )
    attribute: str = option(
        "auto", Flag("Whose launches a region owns.", "NAME", choices=ATTRIBUTIONS, selects=True)
    )
    raw_names: bool = option(
        False, Flag("Keep counters, such as op_id, in region names.", kind=bool, selects=True)
    )
    merge_numbered: bool = option(
        False, Flag("Count 'Step 1' and 'Step 2' as one region.", kind=bool, selects=True)
    )
    step: str | None = option(
        None, Flag("The region or call that is a step; else it is found.", "NAME")
    )
    communication: tuple[str, ...] = option(
        (),
        Flag(
            "Further kernels that are communication; repeatable.", "REGEX", list[str], selects=True
        ),
    )
    category: tuple[str, ...] = option(
        (),
        Flag(
            "Put kernels or operators that match in this category; repeatable.",
            "NAME=REGEX",
            list[str],
            selects=True,
        ),
    )
    peak_tflops: float | None = option(
        None, Flag("The GPU's peak, in place of the published one.", "N", float, selects=True)
    )
    scale: tuple[str, ...] = option(
        (),
        Flag(
            f"For what_if: this takes FACTOR times as long; repeatable. Targets are {TARGETS}.",
            "TARGET=FACTOR",
            list[str],
            only_if_read=True,
        ),
    )

    def __post_init__(self) -> None:
        for text in self.scale:
            Scale.parse(text)
        if self.peak_tflops is not None and not _is_positive_number(self.peak_tflops):
            raise UsageError(f"--peak-tflops must be a number above 0, not {self.peak_tflops!r}")
        for rule in self.category:
            name, _, pattern = rule.partition("=")
            if not name or not pattern:
                raise UsageError(f"--category takes NAME=REGEX, not {rule!r}")
        if self.top is not None and (not isinstance(self.top, int) or self.top < 1):
            raise UsageError(f"--top must be a whole number from 1 up, not {self.top!r}")
        if self.device is not None and not isinstance(self.device, int):
            raise UsageError(f"--device must be a whole number, not {self.device!r}")
        if self.start is not None and self.end is not None and self.start >= self.end:
            raise UsageError("--start must come before --end")
        category_patterns = [pattern for _, pattern in self.category_rules]
        for pattern in (self.match or "", *self.communication, *category_patterns):
            check_pattern(pattern)

    def check_only(self, applying: tuple[str, ...], what: str) -> None:
        for name in self.flags():
            if name not in applying and getattr(self, name) != getattr(type(self), name):
                raise UsageError(f"{name} does not apply to {what}; {', '.join(applying)} do")

    def grouped_by(self, by: Grouping) -> Self:
        return replace(self, by=by)

    def for_reader_of(self, names: tuple[str, ...]) -> Self:
        """With the default of each other option that counts `only_if_read`."""
        unread = {
            name: getattr(type(self), name)
            for name, flag in self.flags().items()
            if flag.only_if_read and name not in names
        }
        return replace(self, **unread)

    def over_all_time(self) -> Self:
        return replace(self, start=None, end=None, within=None, owned_by=None)

    @property
    def category_rules(self) -> tuple[tuple[str, str], ...]:
        """The name and the pattern of each `category`."""
        rules = (rule.partition("=") for rule in self.category)
        return tuple((name, pattern) for name, _, pattern in rules)

    @property
    def scales(self) -> list[Scale]:
        return list(map(Scale.parse, self.scale))

    @property
    def keys(self) -> Keys:
        return keys_of(self.by)

    @property
    def parameters(self) -> dict[str, Any]:
        """What SQL can declare: every option, and for each key whether it is asked for."""
        keys = self.keys
        return vars(self) | {f"by_{name}": key in keys for name, key in KEYS.items()}

    @property
    def names_region(self) -> bool:
        return self.within is not None or self.owned_by is not None

    @property
    def windowed(self) -> bool:
        return self.start is not None or self.end is not None or self.names_region

    @property
    def narrowed(self) -> bool:
        """Whether some events may be left out."""
        return self.windowed or self.device is not None


def _is_positive_number(value: object) -> bool:
    return isinstance(value, int | float) and 0 < value < math.inf


def _parsed(name: str, flag: Flag, value: Any) -> Any:
    if flag.is_time:
        return parse_time(value)
    if flag.kind is Path:
        return Path(value) if value else None
    repeatable = flag.kind == list[str]
    values = tuple(value) if repeatable and not isinstance(value, str) else (value,)
    if flag.choices:
        for each in values:
            _check_choice(flag_name(name), each, flag.choices)
    return values if repeatable else value


def _check_choice(what: str, value: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise UsageError(f"unknown {what} {value!r}; choose from {', '.join(choices)}")
