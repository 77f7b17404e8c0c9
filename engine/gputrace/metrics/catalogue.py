"""The catalogue's data files, each loaded when it is first needed."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Entry:
    type: str
    """A key of `grammar.SUFFIXES`."""
    description: str


@dataclass(frozen=True)
class StallReason:
    name: str
    meaning: str
    advice: str


@cache
def _load(name: str) -> dict[str, Any]:
    with (Path(__file__).parent / "data" / f"{name}.toml").open("rb") as file:
        return tomllib.load(file)


@cache
def base_metrics() -> dict[str, Entry]:
    """Every base name that the catalogue describes."""
    entries = {
        base: Entry(metric_type, description)
        for metric_type, described in _load("metrics").items()
        for base, description in described.items()
    }
    for base, entry in list(entries.items()):
        # What the quarters of an SM count is also offered for the whole SM.
        if base.startswith(("smsp__sass_thread_inst", "smsp__inst_executed_op")):
            entries.setdefault(base.replace("smsp__", "sm__"), entry)
    stalls = _load("stalls")
    for pattern, family in stalls["families"].items():
        for name, reason in stalls["reasons"].items():
            description = f"{family['text'].format(name)} {reason['meaning']}"
            entries[pattern.format(name)] = Entry(family["type"], description)
    return entries


@cache
def stall_reasons() -> dict[str, StallReason]:
    """Warp states under each of their spellings."""
    stalls = _load("stalls")
    return {
        spelling: StallReason(name, reason["meaning"], reason["advice"])
        for name, reason in (stalls["reasons"] | stalls["nvprof_reasons"]).items()
        for spelling in (name, *reason.get("also", ()))
    }


def glossary(section: str) -> dict[str, str]:
    """One of `units`, `quantities`, `qualifiers`, `suffixes` and `terms`."""
    return dict(_load("parts")[section])


def nvprof_metrics() -> dict[str, dict[str, str]]:
    """The `text` and `equivalent` of each nvprof metric."""
    return dict(_load("nvprof")["metrics"])


@cache
def display_names(section: str = "names") -> dict[str, str]:
    """The metric behind each lower-case label of `names` or `source_columns`."""
    return {label.lower(): metric for label, metric in _load("display")[section].items()}
