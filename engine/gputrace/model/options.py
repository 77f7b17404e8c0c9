"""The options of a report, checked once."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

from gputrace.errors import UsageError
from gputrace.model.units import parse_time

GROUPINGS = {
    "source": ("source",),
    "process": ("source", "process"),
    "device": ("source", "process", "device"),
    "stream": ("source", "process", "device", "stream"),
    "launch-config": ("grid", "block"),
    "launch": ("source", "process", "launch"),
    "region": ("region",),
    "path": ("path",),
}
"""The key columns that each value of `by` adds."""

NAME_STYLES = ("demangled", "base", "mangled")
ATTRIBUTIONS = ("auto", "thread", "process")


@dataclass(frozen=True)
class Options:
    """As on the command line. `top` and `match` pick rows last, and change no figure."""

    top: int | None = None
    by: tuple[str, ...] = ()
    names: str = "demangled"
    device: int | None = None
    match: str | None = None
    start: int | None = None
    end: int | None = None
    within: str | None = None
    attribute: str = "auto"
    raw_names: bool = False
    merge_numbered: bool = False
    step: str | None = None
    communication: tuple[str, ...] = ()

    @classmethod
    def parse(cls, **given: Any) -> "Options":
        """Options from what a user passes: text for times, a string or a list for lists."""
        known = [field.name for field in fields(cls)]
        for name in given:
            _check_choice("option", name, known)
        given = {name: value for name, value in given.items() if value is not None}
        for name in {"by", "communication"} & given.keys():
            value = given[name]
            given[name] = (value,) if isinstance(value, str) else tuple(value)
        for name in {"start", "end"} & given.keys():
            given[name] = parse_time(given[name])
        return cls(**given)

    def __post_init__(self) -> None:
        for grouping in self.by:
            _check_choice("--by", grouping, GROUPINGS)
        _check_choice("--names", self.names, NAME_STYLES)
        _check_choice("--attribute", self.attribute, ATTRIBUTIONS)
        if self.top is not None and (not isinstance(self.top, int) or self.top < 1):
            raise UsageError(f"--top must be a whole number from 1 up, not {self.top!r}")
        if self.device is not None and not isinstance(self.device, int):
            raise UsageError(f"--device must be a whole number, not {self.device!r}")
        if self.start is not None and self.end is not None and self.start >= self.end:
            raise UsageError("--start must come before --end")
        for pattern in (self.match or "", *self.communication):
            try:
                re.compile(pattern)
            except re.error as error:
                raise UsageError(f"{pattern!r} is not a regular expression: {error}") from None

    def grouped_by(self, by: tuple[str, ...]) -> "Options":
        return replace(self, by=by)

    @property
    def keys(self) -> frozenset[str]:
        """The key columns that `by` asks for."""
        return frozenset(key for grouping in self.by for key in GROUPINGS[grouping])

    @property
    def parameters(self) -> dict[str, Any]:
        """What SQL can refer to, as `$by_device` and so on."""
        keys = {key for keys in GROUPINGS.values() for key in keys}
        plain = {name: getattr(self, name) for name in ("top", "names", "device", "windowed")}
        return plain | {f"by_{key}": key in self.keys for key in keys}

    @property
    def selecting_flags(self) -> list[str]:
        """The command-line flags that select the same events."""
        flags = [f"--communication={pattern}" for pattern in self.communication]
        times = {"start": self.start, "end": self.end}
        flags += [f"--{name}={time}ns" for name, time in times.items() if time is not None]
        for name in ("device", "within", "attribute"):
            if getattr(self, name) != getattr(Options, name):
                flags.append(f"--{name}={getattr(self, name)}")
        return flags + ["--raw-names"] * self.raw_names + ["--merge-numbered"] * self.merge_numbered

    @property
    def windowed(self) -> bool:
        return self.start is not None or self.end is not None or self.within is not None


def _check_choice(what: str, value: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise UsageError(f"unknown {what} {value!r}; choose from {', '.join(choices)}")
