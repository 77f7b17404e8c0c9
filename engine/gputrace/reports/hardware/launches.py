"""The launches of one source, with each metric as an array: one value a launch, NaN if unknown."""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa

from gputrace.metrics.grammar import parse_name
from gputrace.metrics.kernel_names import base_name
from gputrace.model.arrays import Array, to_arrow, to_numpy
from gputrace.runtime.sql import sql_file
from gputrace.runtime.threads import lazy
from gputrace.timeline.selection import Selection

KEY_FIELDS = [
    ("name", pa.string()),
    *((key, pa.int64()) for key in ("process", "device", "launch")),
]
GROUPINGS = ("source", "process", "device", "launch")

_FOR_DURATION = "time_duration|cycles_elapsed"
_DURATIONS = tuple(f"gpu__time_duration{rollup}" for rollup in (".sum", ".avg", ".max", ""))
_CLOCKS = ("sm", "smsp", "gpc")
_FEW_VALUES = 200_000
"""Of a source with no more, all reports share one query of them all."""


def first_known(*choices: Array) -> Array:
    """For each launch, the first choice that is known."""
    result = choices[0]
    for choice in choices[1:]:
        result = np.where(np.isnan(result), choice, result)
    return result


def quotient(numerator: Array, denominator: Array) -> Array:
    """Unknown where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def launch_keys(selection: Selection) -> pa.Table:
    """record, launches, and the keys by which launches are combined."""
    keys = selection.shared_query(sql_file(__file__, "records"))
    if selection.options.names != "base":
        return keys
    names = pa.array(map(base_name, keys["name"].to_pylist()), pa.string())
    return keys.set_column(keys.column_names.index("name"), "name", names)


def captured(selection: Selection) -> pa.Table:
    """Each `metric`, with its `unit`, and whether it `has_lines` or instructions."""
    return selection.shared_query(sql_file(__file__, "captured"))


@lru_cache(1 << 15)
def _is_wanted(metric: str, pattern: str) -> bool:
    """Sources repeat each other's metrics."""
    return re.search(pattern, metric) is not None


class Launches:
    """Holds the metrics whose names match the pattern `wanted`, and those that give durations."""

    def __init__(self, selection: Selection, wanted: str = _FOR_DURATION) -> None:
        self.keys = launch_keys(selection)
        self.unknown: Array = np.full(len(self.keys), np.nan)
        self._records = to_numpy(self.keys["record"])
        pattern = f"{wanted}|{_FOR_DURATION}"
        kinds = captured(selection)
        sql = sql_file(__file__, "launch_values")
        if len(kinds) * len(self.keys) <= _FEW_VALUES:
            self._found = selection.shared_query(sql, wanted="", captured=kinds)
        elif wanted == _FOR_DURATION:  # Several reports need only these.
            self._found = selection.shared_query(sql, wanted=pattern, captured=kinds)
        else:
            pa.default_memory_pool().release_unused()  # DuckDB has an allocator of its own.
            self._found = selection.query(sql, wanted=pattern, captured=kinds)
        self._rows: dict[str, int] = {}
        for row, metric in enumerate(self._found["metric"].to_pylist()):
            if not _is_wanted(metric, pattern):
                continue
            self._rows[metric] = row
            if (name := parse_name(metric)) and name.prefix.endswith("."):
                self._rows.setdefault(metric.removeprefix(name.prefix), row)

    def get(self, *metrics: str) -> Array:
        """The first of `metrics` that was captured. `sm*__` stands for `smsp__` and `sm__`."""
        spelled = (
            metric.replace("sm*__", unit) for metric in metrics for unit in ("smsp__", "sm__")
        )
        found = [self._column(each) for each in dict.fromkeys(spelled) if each in self._rows]
        return first_known(self.unknown, *found)

    def matching(self, pattern: str) -> Iterator[tuple[str, Array]]:
        """For each metric that `pattern` matches, its first group and its values."""
        for metric in self._rows:
            if found := re.fullmatch(pattern, metric):
                yield found[1], self._column(metric)

    def with_durations(self) -> pa.Table:
        """`keys`, and `duration_ns`."""
        durations = to_arrow(self.duration_ns, np.isfinite(self.duration_ns))
        return self.keys.append_column("duration_ns", durations)

    def _column(self, metric: str) -> Array:
        row = self._rows[metric]
        records = self._found["records"][row].values
        values = self._found["values"][row].values
        column = self.unknown.copy()
        column[np.searchsorted(self._records, to_numpy(records))] = to_numpy(values)
        return column

    @lazy
    def duration_ns(self) -> Array:
        """As measured, or else from cycles and their rate."""
        choices = [self.get(*_DURATIONS)]
        for rollup, rate_rollup in (("avg", "avg"), ("sum", "sum"), ("max", "max"), ("max", "avg")):
            for unit in _CLOCKS:
                cycles = self.get(f"{unit}__cycles_elapsed.{rollup}")
                rate = self.get(f"{unit}__cycles_elapsed.{rate_rollup}.per_second")
                choices.append(1e9 * quotient(cycles, rate))
        return first_known(*choices)

    @lazy
    def elapsed_cycles(self) -> Array:
        """On the clock of the SMs."""
        rate = self.get(*(f"{unit}__cycles_elapsed.avg.per_second" for unit in _CLOCKS))
        counted = (
            f"{unit}__cycles_elapsed.{rollup}" for rollup in ("avg", "max") for unit in _CLOCKS
        )
        return first_known(self.get(*counted), rate * self.duration_ns / 1e9)
