"""Sums and histograms by key. Those of different slices add up exactly."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow
from gputrace.model.group_by import expand_ranges, number_rows, order_by_group, sum_by
from gputrace.model.record import record
from gputrace.runtime.limits import MOST_SMALL_RESULTS
from gputrace.timeline.texts import Texts

HISTOGRAM = pa.large_list(pa.struct({"value": pa.int64(), "n": pa.int64()}))

MOST_BYTES = 8 << 20
"""A tally that stays larger than this when it is added up is handed on, and another begun."""

MOST_BINS_IN_A_ROW = 256
"""DuckDB holds 2,048 rows at a time, however long their lists, and cannot spill those."""

_WORTH_ADDING_UP = 4096


@record
class Bins:
    """How often each value occurs in the histogram of each row."""

    rows: Array
    values: Array
    counts: Array


@record
class Tally:
    """Several rows may have the same keys, until it is added up."""

    length: int
    keys: Mapping[str, Array | Texts]
    sums: Mapping[str, Array]
    bins: Bins | None = None

    @staticmethod
    def of(
        keys: Mapping[str, Array | Texts | int],
        sums: Mapping[str, Array],
        values: Array | None = None,
        counted: Array | None = None,
    ) -> "Tally":
        """A key may be one number for all rows. `values` go into a histogram where `counted`."""
        length = len(next(iter(sums.values())) if values is None else values)
        columns = {
            name: np.full(length, key) if isinstance(key, int) else key
            for name, key in keys.items()
        }
        bins = None
        if values is not None:
            rows = np.arange(length) if counted is None else np.flatnonzero(counted)
            bins = Bins(rows, values.take(rows), np.ones(len(rows), np.int64))
        tally = Tally(length, columns, sums, bins)
        return tally.added_up() if length >= _WORTH_ADDING_UP else tally

    @staticmethod
    def total(tallies: Sequence["Tally"]) -> "Tally":
        first = tallies[0]
        if len(tallies) == 1:
            return first.added_up()
        keys = {name: _concat([tally.keys[name] for tally in tallies]) for name in first.keys}
        sums = {name: np.concatenate([each.sums[name] for each in tallies]) for name in first.sums}
        length = sum(tally.length for tally in tallies)
        return Tally(length, keys, sums, _joined_bins(tallies)).added_up()

    @property
    def size(self) -> int:
        """About how many bytes it takes."""
        size = 8 * self.length * (len(self.keys) + len(self.sums))
        return size + 20 * len(self.bins.rows) if self.bins else size

    def added_up(self) -> "Tally":
        codes = [key.codes if isinstance(key, Texts) else key for key in self.keys.values()]
        numbers, firsts = number_rows(codes, self.length)
        keys = {name: key[firsts] for name, key in self.keys.items()}
        sums = {name: sum_by(numbers, values, len(firsts)) for name, values in self.sums.items()}
        if self.bins is None:
            return Tally(len(firsts), keys, sums)
        rows = numbers.take(self.bins.rows)
        bin_numbers, first_bins = number_rows([rows, self.bins.values], len(rows))
        counts = sum_by(bin_numbers, self.bins.counts, len(first_bins))
        bins = Bins(rows[first_bins], self.bins.values[first_bins], counts)
        return Tally(len(firsts), keys, sums, bins)

    def trimmed(self) -> "Tally":
        """With only the texts that it uses."""
        keys = {
            name: key.trimmed() if isinstance(key, Texts) else key
            for name, key in self.keys.items()
        }
        return replace(self, keys=keys)

    def with_key(self, name: str, value: int) -> "Tally":
        return replace(self, keys={**self.keys, name: np.full(self.length, value)})

    def integers(self, key: str) -> Array:
        column = self.keys[key]
        assert not isinstance(column, Texts)
        return column

    def texts(self, key: str) -> Texts:
        column = self.keys[key]
        assert isinstance(column, Texts)
        return column

    def take(self, rows: Array) -> "Tally":
        """Of a tally with no bins."""
        keys = {name: key[rows] for name, key in self.keys.items()}
        return Tally(len(rows), keys, {name: sums[rows] for name, sums in self.sums.items()})

    def columns(self) -> dict[str, pa.Array]:
        """Its bins become the column `histogram`. A long one goes on in further rows, which
        repeat its keys and add nothing to its sums."""
        if self.bins is None:
            return _as_arrow({**self.keys, **self.sums})
        order, offsets = order_by_group(self.bins.rows, self.length)
        keys, sums = self.keys, self.sums
        if np.diff(offsets).max(initial=0) > MOST_BINS_IN_A_ROW:
            rows, starts = _pieces(offsets)
            keys = {name: key[rows] for name, key in keys.items()}
            is_first = starts == offsets[rows]
            sums = {name: np.where(is_first, values[rows], 0) for name, values in sums.items()}
            offsets = np.append(starts, len(order))
        fields = [to_arrow(self.bins.values[order]), to_arrow(self.bins.counts[order])]
        bins = pa.StructArray.from_arrays(fields, fields=list(HISTOGRAM.value_type))
        histograms = pa.LargeListArray.from_arrays(to_arrow(offsets), bins)
        return _as_arrow({**keys, **sums}) | {"histogram": histograms}


class RunningTotal:
    """Adds up the tallies of any number of slices, in bounded memory."""

    def __init__(self, *, in_one_piece: bool = False) -> None:
        """With `in_one_piece` it keeps all until `finish`, so the tallies must be small."""
        self._most_bytes = math.inf if in_one_piece else MOST_BYTES
        self._totals: list[Tally] = []
        """Each is added up, and over twice as large as the next."""
        self._recent: list[Tally] = []
        self._size = 0
        self._additions = 0

    def add(self, tallies: Iterable[Tally]) -> Iterator[Tally]:
        """Gives a total whenever one has grown too large to keep."""
        for tally in tallies:
            self._recent.append(tally)
            self._size += tally.size
        self._additions += 1
        if self._size > self._most_bytes:
            (total,) = self.finish()
            if 2 * total.size > self._most_bytes:
                yield total
            else:
                self._keep(total)
        elif self._additions >= MOST_SMALL_RESULTS and self._recent:
            self._add_up_recent()

    def finish(self) -> list[Tally]:
        tallies = [*self._totals, *self._take_recent()]
        self._totals = []
        self._size = 0
        return [Tally.total(tallies)] if tallies else []

    def _add_up_recent(self) -> None:
        """A total that keeps growing, as with many processes, is not added up again each time."""
        tallies = self._take_recent()
        size = sum(tally.size for tally in tallies)
        while self._totals and self._totals[-1].size <= 2 * size:
            tallies.insert(0, self._totals.pop())
            size += tallies[0].size
        self._keep(Tally.total(tallies))

    def _take_recent(self) -> list[Tally]:
        tallies = self._recent
        self._recent = []
        self._additions = 0
        return tallies

    def _keep(self, total: Tally) -> None:
        self._totals.append(total)
        self._size = sum(total.size for total in self._totals)


def _joined_bins(tallies: Sequence[Tally]) -> Bins | None:
    """With their rows numbered as if the tallies were laid end to end."""
    parts = []
    offset = np.int64(0)
    for tally in tallies:
        if tally.bins:
            parts.append(Bins(tally.bins.rows + offset, tally.bins.values, tally.bins.counts))
        offset += tally.length
    if not parts:
        return None
    return Bins(
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.counts for part in parts]),
    )


def _pieces(offsets: Array) -> tuple[Array, Array]:
    """The row and the start of each piece of the histograms. An empty one is one piece."""
    counts = np.maximum(1, (np.diff(offsets) + MOST_BINS_IN_A_ROW - 1) // MOST_BINS_IN_A_ROW)
    rows, numbers = expand_ranges(np.zeros_like(counts), counts)
    return rows, offsets[rows] + MOST_BINS_IN_A_ROW * numbers


def _as_arrow(columns: Mapping[str, Array | Texts]) -> dict[str, pa.Array]:
    return {
        name: column.to_arrow()
        if isinstance(column, Texts)
        else to_arrow(np.asarray(column, np.int64))
        for name, column in columns.items()
    }


def _concat(columns: Sequence[Array | Texts]) -> Array | Texts:
    """They are all numbers, or all texts."""
    texts = [column for column in columns if isinstance(column, Texts)]
    return Texts.concat(texts) if texts else np.concatenate(columns)  # type: ignore[arg-type]
