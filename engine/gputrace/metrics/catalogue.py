"""The catalogue's data files, each loaded when it is first needed."""

from functools import cache
from pathlib import Path
from typing import Any

from gputrace.model.data_files import read_toml
from gputrace.model.record import record

DATA = Path(__file__).parent / "data"


@record
class Entry:
    type: str
    """A key of `grammar.SUFFIXES`."""
    description: str


@record
class StallReason:
    name: str
    meaning: str
    advice: str


@cache
def _load(name: str) -> dict[str, Any]:
    return read_toml(DATA / f"{name}.toml")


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
    sampled = "smsp__pcsamp_warps_issue_stalled_no_instruction"
    entries[f"{sampled}s"] = entries[sampled]  # Exports have this one in the plural.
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
    """One of `units`, `quantities`, `qualifiers` and `suffixes`."""
    return dict(_load("parts")[section])


def nvprof_metrics() -> dict[str, dict[str, str]]:
    """Each one's `text`, its `equivalent` (empty if none is listed), and perhaps its `label`."""
    return {name: {"equivalent": ""} | each for name, each in _load("nvprof")["metrics"].items()}


def display_labels() -> dict[str, str]:
    """The metric behind each label of the details and source pages, as it is printed."""
    return dict(_load("display")["names"] | _load("display")["source_columns"])


@cache
def display_names(section: str = "names") -> dict[str, str]:
    """The metric behind each lower-case label of `names` or `source_columns`."""
    return {label.lower(): metric for label, metric in _load("display")[section].items()}
