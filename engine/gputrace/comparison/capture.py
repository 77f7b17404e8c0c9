"""One side of a comparison: its figures by name, summed over processes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from gputrace.comparison.profiles import Profiles, read_profiles
from gputrace.model.groupings import KEYS
from gputrace.model.results import Result
from gputrace.reports.devices.totals import DEVICES

Row = dict[str, Any]
Amount = int | Fraction
"""Exact also per step, so that equal steps compare as equal and parts add up."""
Figures = dict[str, Amount | None]
Process = tuple[str, int | None]
Key = TypeVar("Key")

DEVICE_TIMES = tuple(column.name for column in DEVICES.columns if column.unit == "ns")
KERNEL_TIMES = ("total_ns", "elapsed_ns")
REGION_TIMES = ("elapsed_ns", "work_ns")
"""Each in order of preference, since logs give only some."""

WORK_FIGURES = ("count", "total_ns")
WORK_GROUPING = ("operator", "shape", "module")

_KERNEL_FIGURES = ("count", *KERNEL_TIMES)
_REGION_FIGURES = ("count", *REGION_TIMES, "kernel_ns", "data_ns", "elapsed_gap_ns")


class Context(NamedTuple):
    operator: str | None
    shape: str | None
    module: str | None


@dataclass(frozen=True)
class Listing:
    figures: dict[str, Figures]
    """By name."""
    is_whole: bool
    """False if a summary leaves out rows."""


@dataclass(frozen=True)
class Capture:
    gpus: int
    devices: Figures
    kernels: dict[str, Figures]
    regions: dict[str, Figures]
    work: dict[Context, Figures]
    """Of all ops, copies too; as are `categories`."""
    categories: dict[str, Figures]
    lists_copies: bool
    profiles: Profiles
    profiled: bool
    """Whether its kernel times come from a metrics export."""
    missing_kernel_ns: int | None
    """The time of the kernels that a summary leaves out; None if it does not show how much."""
    is_summary: bool

    def divided_by(self, count: int) -> "Capture":
        missing = self.missing_kernel_ns
        return replace(
            self,
            devices=_divided(self.devices, self.devices, count),
            kernels={name: _divided(row, row, count) for name, row in self.kernels.items()},
            regions={name: _divided(row, row, count) for name, row in self.regions.items()},
            work={context: _divided(row, row, count) for context, row in self.work.items()},
            categories={name: _divided(row, row, count) for name, row in self.categories.items()},
            missing_kernel_ns=missing and max(1, missing // count),
        )


def _divided(row: Row, names: Iterable[str], count: int) -> Figures:
    return {name: None if row[name] is None else Fraction(row[name], count) for name in names}


def process_of(row: Row) -> Process:
    return row["source"], row["process"]


def added(parts: Iterable[Figures], names: Iterable[str]) -> Figures:
    """A sum is unknown if any of its terms is."""
    listed = list(parts)
    sums: Figures = {}
    for name in names:
        known = [value for part in listed if (value := part.get(name)) is not None]
        sums[name] = sum(known) if len(known) == len(listed) else None
    return sums


def read_capture(
    timed: Result,
    work: Result,
    measured: Result,
    *,
    steps: dict[Process, int] | None,
    entered: Result | None,
) -> Capture:
    """From reports by process, and the reports over metrics. With `steps`, figures are per step,
    and `entered` may have the counts of the regions. `work` is also by `WORK_GROUPING`."""

    def divided(row: Row, names: Iterable[str]) -> Figures:
        if not steps:
            return row
        # A process without steps, such as a data loader, serves those of the others.
        return _divided(row, names, steps.get(process_of(row)) or max(steps.values()))

    def summed(
        rows: list[Row], key: Callable[[Row], Key], names: tuple[str, ...]
    ) -> dict[Key, Figures]:
        parts = defaultdict(list)
        for row in rows:
            parts[key(row)].append(divided(row, names))
        return {name: added(figures, names) for name, figures in parts.items()}

    devices = [row for row in timed.reports["devices"].to_pylist() if row["span_ns"]]
    kernels = timed.reports["kernels"].to_pylist()
    regions = _region_rows(timed, entered)
    # The kernels of a metrics export, unless they were matched to those of a timeline.
    profiled: dict[str, Figures] = {
        row["name"]: {"count": row["launches"], "total_ns": row["duration_ns"]}
        for row in measured.reports["kernel_metrics"].to_pylist()
        if row["match"] is None
    }
    note_codes = {note.code for note in timed.notes}
    categories = work.reports["categories"].to_pylist()
    return Capture(
        gpus=len(devices),
        devices=added((divided(row, DEVICE_TIMES) for row in devices), DEVICE_TIMES),
        kernels=profiled or summed(kernels, itemgetter("name"), _KERNEL_FIGURES),
        regions=summed(regions, itemgetter("name"), _REGION_FIGURES),
        work=summed(categories, _context_of, WORK_FIGURES),
        categories=summed(categories, itemgetter("name"), WORK_FIGURES),
        lists_copies=any(row["pct_of_gpu_time"] is not None for row in categories),
        profiles=read_profiles(measured),
        profiled=bool(profiled),
        missing_kernel_ns=missing_ns(kernels, "pct_of_kernel_time", note_codes),
        is_summary="summary_only" in note_codes,
    )


def _region_rows(timed: Result, entered: Result | None) -> list[Row]:
    """With `work_ns`, and with the counts of `entered` if it is given."""
    regions: list[Row] = timed.reports["regions"].to_pylist()
    if entered:
        rows = entered.reports["regions"].to_pylist()
        counts = {(process_of(row), row["name"]): row["count"] for row in rows}
        for row in regions:
            row["count"] = counts.get((process_of(row), row["name"]), 0)
    for row in regions:
        known = [time for time in (row["kernel_ns"], row["data_ns"]) if time is not None]
        row["work_ns"] = sum(known) if known else None
    return regions


def _context_of(row: Row) -> Context:
    values = {key: None if row[key] == KEYS[key].lacking else row[key] for key in WORK_GROUPING}
    return Context(**values)


def missing_ns(rows: list[Row], percent: str, note_codes: set[str]) -> int | None:
    """What a report's rows lack of the total that its column `percent` is a share of."""
    if "summary_only" in note_codes and not rows:
        return None
    if "missing_rows" not in note_codes:
        return 0
    longest = rows[0]
    if not longest[percent]:
        return None
    whole: int = round(100 * longest["total_ns"] / longest[percent])
    listed: int = sum(row["total_ns"] or 0 for row in rows)
    return whole - listed
