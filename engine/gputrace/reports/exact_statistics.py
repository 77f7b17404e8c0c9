"""Exact statistics from histograms, which merge across sources where medians would not.

There is a row for each key, with its sums, `count`, `total_ns`, and `avg_ns`, `median_ns`,
`min_ns`, `max_ns`, `stddev_ns` and `p99_ns`, which are null where the count is 0.

DuckDB takes 20 ms only to plan their query, and the default reports need five. So it gets only the
rows that do not fit in memory. Both ways give the same bits.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from gputrace.errors import InputError
from gputrace.model.arrays import Array, in_one_chunk, take_rows, to_arrow, to_numpy
from gputrace.model.group_by import number_rows, order_by_group, sort_within, sum_by
from gputrace.runtime.machine import Machine
from gputrace.runtime.spill import Spill
from gputrace.runtime.sql import Sql, sql_file
from gputrace.timeline.texts import Texts

_BYTES_PER_KEY = 200
"""What DuckDB needs for one, beside its text."""


def exact_statistics(
    rows: Spill, keys: Sequence[str], sums: Sequence[str], machine: Machine
) -> Iterator[pa.Table]:
    """`rows` have a `histogram`. There is at least one table."""
    relation = machine.database.spilled(rows)
    if isinstance(relation, pa.Table):
        return iter([_of_table(relation, keys, sums)])
    return _of_files(relation, keys, sums, machine)


def _of_files(
    rows: Sql, keys: Sequence[str], sums: Sequence[str], machine: Machine
) -> Iterator[pa.Table]:
    """The query holds its keys several times over, so very many are taken in several passes."""
    listed = ", ".join(f'"{name}"' for name in keys)
    each = f"coalesce(avg(strlen(concat({listed}))), 0) + {_BYTES_PER_KEY}"
    sizing = Sql(f"SELECT approx_count_distinct(hash({listed})) * ({each}) FROM ({rows.text})")
    key_bytes = machine.database.query(sizing, {}, {})[0][0].as_py()
    passes = 1 + int(key_bytes // machine.resources.sql_memory)
    for number in range(passes):
        text = sql_file(__file__, "exact_statistics").text.format(
            rows=rows.text,
            chosen="true" if passes == 1 else f"hash({listed}) % {passes} = {number}",
            keys=listed,
            sums="".join(f", sum({name})::BIGINT AS {name}" for name in sums),
        )
        yield from machine.database.batches(Sql(text), {}, {})


def _of_table(rows: pa.Table, keys: Sequence[str], sums: Sequence[str]) -> pa.Table:
    groups, firsts = number_rows([_codes(rows[name]) for name in keys], len(rows))
    result = take_rows(rows.select(keys), firsts)
    for name in sums:
        addends = to_numpy(rows[name])
        _check_sums(groups, addends)
        result = result.append_column(name, to_arrow(sum_by(groups, addends, len(firsts))))
    histograms = in_one_chunk(rows["histogram"])
    bin_groups = groups.repeat(np.diff(to_numpy(histograms.offsets)))
    values, counts = map(to_numpy, histograms.flatten().flatten())
    for name, column in _of_bins(bin_groups, values, counts, len(firsts)).items():
        result = result.append_column(name, column)
    return result


def _codes(column: pa.ChunkedArray) -> Array:
    """A dictionary may list a text twice."""
    array = in_one_chunk(column)
    if not pa.types.is_dictionary(array.type):
        return to_numpy(array.cast(pa.int64()))
    return Texts.of(array.dictionary).take_or_null(to_numpy(array.indices, -1)).codes


def _check_sums(groups: Array, values: Array) -> None:
    if np.abs(np.bincount(groups, values)).max(initial=0) >= 2.0**63:
        raise InputError("the report cannot be computed: a sum does not fit in 64 bits")


def _of_bins(groups: Array, values: Array, counts: Array, length: int) -> dict[str, pa.Array]:
    _check_sums(groups, values * counts.astype(np.float64))
    members = sum_by(groups, counts, length)
    totals = sum_by(groups, values * counts, length)
    order, offsets = order_by_group(groups, length)
    values = values.take(order)
    sort_within(offsets, values, order)
    is_filled = members > 0
    sorted_bins = _SortedBins(values, counts.take(order), offsets[:-1][is_filled])
    columns = {"count": to_arrow(members), "total_ns": to_arrow(totals)}
    for name, known in sorted_bins.statistics(members[is_filled], totals[is_filled]).items():
        column = np.zeros(length, known.dtype)
        column[is_filled] = known
        columns[name] = to_arrow(column, is_filled)
    return columns


class _SortedBins:
    """Histograms laid end to end, each by value. None is empty."""

    def __init__(self, values: Array, counts: Array, starts: Array) -> None:
        self._values = values
        self._counts = counts
        self._starts = starts
        self._members_so_far = np.cumsum(counts)
        self._members_before = self._members_so_far[starts] - counts[starts]

    def statistics(self, members: Array, totals: Array) -> dict[str, Array]:
        lower_middles = self._at_rank((members + 1) // 2)
        upper_middles = self._at_rank(members // 2 + 1)
        remainders = np.fmod(totals, members)
        squares = self._squares_about((totals - remainders) // members)
        squares -= remainders.astype(np.float64) ** 2 / members
        return {
            "avg_ns": totals / members,
            "median_ns": lower_middles + (upper_middles - lower_middles) / 2,
            "min_ns": self._at_rank(1),
            "max_ns": self._at_rank(members),
            "stddev_ns": np.sqrt(np.maximum(squares, 0) / np.maximum(members - 1, 1)),
            "p99_ns": self._at_rank((99 * members + 99) // 100),
        }

    def _at_rank(self, ranks: Array | int) -> Array:
        """They count from 1."""
        places = self._members_so_far.searchsorted(self._members_before + ranks)
        values: Array = self._values.take(places)
        return values

    def _squares_about(self, centres: Array) -> Array:
        """A sum that wraps gives the low 64 bits exactly, and a sum of floats gives the rest."""
        lengths = np.diff(self._starts, append=len(self._values))
        distances = np.abs(self._values - centres.repeat(lengths)).astype(np.uint64)
        weighted = distances * self._counts.astype(np.uint64)
        lows = np.add.reduceat(weighted * distances, self._starts)
        roughly = np.add.reduceat(weighted * distances.astype(np.float64), self._starts)
        highs = np.round((roughly - lows) / 2.0**64).astype(np.int64)
        squares: Array = lows.astype(np.float64)
        wide = np.flatnonzero(highs)
        halves = zip(highs[wide].tolist(), lows[wide].tolist(), strict=True)
        squares[wide] = [float((high << 64) + low) for high, low in halves]
        return squares
