"""Figures worked out for each launch, then combined over the launches of each kernel.

A figure is a total or a quotient of totals, so it comes out the same however launches are spread
over files, and a quotient never mixes the launches that have one part with those that have both.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow, to_numpy
from gputrace.model.columns import Column
from gputrace.model.record import record
from gputrace.reports.hardware.launches import KEY_FIELDS, Launches
from gputrace.reports.spec import Extract, Merger, Row
from gputrace.runtime.sql import alias, sql_file
from gputrace.timeline.rows import Rows, concatenated
from gputrace.timeline.selection import Selection

Figure = list[tuple[Array, Array | None]]
"""Ways to get one figure, best first: a numerator, and a denominator unless it is a total."""

ROWS_AT_ONCE = 2000
"""Only so many are Python objects at a time, since `--by launch` can give millions."""

_ROWS_OF_A_TABLE = 4096

KERNEL_NAME = Column("name", "name", "The kernel.")

_SCHEMA = pa.schema(
    [
        *KEY_FIELDS,
        ("figure", pa.string()),
        ("choice", pa.int64()),
        ("launches", pa.int64()),
        ("numerator", pa.float64()),
        ("denominator", pa.float64()),
    ]
)
_KEY_TYPES = {"source": pa.string(), **dict(KEY_FIELDS)}


def total(values: Array) -> Figure:
    return [(values, None)]


def ratio(numerator: Array, denominator: Array) -> Figure:
    return [(numerator, denominator)]


def mean(values: Array, *weights: Array) -> Figure:
    """Weighted by the first of `weights` that every launch has, or else by none."""
    return [(values * weight, weight) for weight in (*weights, np.ones(len(values)))]


@record
class Kernel:
    """A kernel, or one of its launches, with the figures that could be had."""

    keys: dict[str, Any]
    figures: dict[str, float]


@record
class FigureSet:
    """The figures behind one report."""

    table: str
    wanted: str
    """A pattern for the metrics that `formulas` reads."""
    formulas: Callable[[Launches], Mapping[str, Figure]]

    @cached_property
    def partial(self) -> Extract:
        return Extract(self.table, self._extract, reads="metrics")

    def _extract(self, selection: Selection) -> Iterator[pa.Table]:
        launches = Launches(selection, self.wanted)
        figures = {
            "launches": total(np.ones(len(launches.keys))),
            "duration_ns": total(launches.duration_ns),
            **self.formulas(launches),
        }
        return _summed(launches.keys, figures)

    def kernels(
        self, merger: Merger, lacking: Callable[[Kernel], list[str]] | None = None, **grouping: Any
    ) -> Iterator[Kernel]:
        """Every profiled kernel, the longest first. `grouping` overrides the run's.

        `lacking` gives the metrics that would fill a kernel's nulls. Notes come after the last.
        """
        sql = sql_file(__file__, "figures")
        uneven = 0
        incomplete = 0
        for row in _each_row(merger.batches(sql, partial_figures=alias(self.table), **grouping)):
            figures = sorted(zip(row["figures"], row["values"], strict=True))
            kernel = Kernel({key: row[key] for key in _KEY_TYPES}, dict(figures))
            uneven += row["uneven"]
            incomplete += bool(lacking and lacking(kernel))
            yield kernel
        if uneven:
            merger.note("uneven_metrics", uneven)
        if incomplete:
            merger.note("missing_metrics", incomplete)


def _each_row(tables: Iterable[pa.Table]) -> Iterator[Row]:
    for table in tables:
        for batch in table.to_batches(ROWS_AT_ONCE):
            yield from batch.to_pylist()


def _summed(keys: pa.Table, figures: Mapping[str, Figure]) -> Iterator[pa.Table]:
    names = [name for name, _ in KEY_FIELDS]
    numbered = keys.append_column("row", to_arrow(np.arange(len(keys))))
    groups = numbered.group_by(names).aggregate([("row", "list")])
    members = groups["row_list"].combine_chunks()
    group_of = np.empty(len(keys), np.int64)
    group_of[to_numpy(members.flatten())] = to_numpy(members.value_parent_indices())
    weights = to_numpy(keys["launches"])
    yield _SCHEMA.empty_table()
    for sums in concatenated(_sums(figures, group_of, weights), _ROWS_OF_A_TABLE):
        columns = groups.select(names).take(to_arrow(sums["group"])).columns
        columns += [
            pa.array(list(figures), pa.string()).take(to_arrow(sums["figure"])),
            to_arrow(sums["choice"]),
            to_arrow(sums["launches"]).cast(pa.int64()),
            to_arrow(sums["numerator"]),
            to_arrow(sums["denominator"], sums["is_quotient"]),
        ]
        yield pa.table(columns, schema=_SCHEMA)


def _sums(figures: Mapping[str, Figure], group_of: Array, weights: Array) -> Iterator[Rows]:
    """For each way to get each figure, the groups that have a launch where it is known."""
    for figure, choices in enumerate(figures.values()):
        for choice, (numerator, denominator) in enumerate(choices):
            divisor = np.zeros(len(weights)) if denominator is None else denominator
            known = np.isfinite(numerator + divisor)
            if not known.any():
                continue
            present, which = np.unique(group_of[known], return_inverse=True)
            yield Rows.of(
                group=present,
                figure=np.full(len(present), figure),
                choice=np.full(len(present), choice),
                launches=np.bincount(which, weights[known]),
                numerator=np.bincount(which, (numerator * weights)[known]),
                denominator=np.bincount(which, (divisor * weights)[known]),
                is_quotient=np.full(len(present), denominator is not None),
            )


def tables_of(rows: Iterable[Row], columns: Sequence[Column]) -> Iterator[pa.Table]:
    """At least one `table_of` them."""
    waiting: list[Row] = []
    for row in rows:
        if len(waiting) == ROWS_AT_ONCE:
            yield table_of(waiting, columns)
            waiting = []
        waiting.append(row)
    yield table_of(waiting, columns)


def table_of(rows: Sequence[Row], columns: Sequence[Column]) -> pa.Table:
    """With every key column. What a row lacks is null."""
    types = _KEY_TYPES | {column.name: column.type for column in columns}
    arrays = {}
    for name, kind in types.items():
        values = [row.get(name) for row in rows]
        if kind == pa.int64():
            values = [None if value is None else round(value) for value in values]
        arrays[name] = pa.array(values, kind)
    return pa.table(arrays)


def identity(row: Mapping[str, Any]) -> tuple[Any, ...]:
    """What the rows about one kernel have in common."""
    return tuple(row[key] for key in _KEY_TYPES)
