"""Events as arrays."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.group_by import number_rows, order_by_group, varies

_FEW_STRETCHES = 16
_FEW_ROWS = 1024
"""For these, a test that may spare a copy takes longer than the copy."""


def _no_such_column(name: str) -> Array:
    raise KeyError(name)


class Rows:
    """Columns of equal length, each fetched when it is first asked for.

    Unknown is `NULL` in a column of 64 bits, and -1 in a narrower one. A flag is 0 or 1.
    """

    def __init__(self, length: int, fetch: Callable[[str], Array] = _no_such_column) -> None:
        self._length = length
        self._fetch = fetch
        self._columns: dict[str, Array] = {}

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, name: str) -> Array:
        column = self._columns.get(name)
        if column is None:
            column = self._columns[name] = self._fetch(name)
        return column

    def __setitem__(self, name: str, values: Array) -> None:
        self._columns[name] = values

    @staticmethod
    def of(**columns: Array) -> "Rows":
        return Rows(len(next(iter(columns.values()))), columns.__getitem__)

    @staticmethod
    def concat(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        return Rows(
            sum(map(len, parts)), lambda name: np.concatenate([p.peek(name) for p in parts])
        )

    def peek(self, name: str) -> Array:
        """A column, which is not kept if it had to be fetched."""
        return self._columns[name] if name in self._columns else self._fetch(name)

    def copy(self, columns: Sequence[str]) -> "Rows":
        """Rows that do not keep what they came from in memory."""
        return Rows.of(**{name: self[name].copy() for name in columns})

    def shallow_copy(self) -> "Rows":
        """The same arrays. A column that is then set or fetched is not added to these rows."""
        return Rows(len(self), self.peek)

    def take(self, places: Array) -> "Rows":
        places = places.astype(np.intp, copy=False)  # Or NumPy would do so for each column.
        return Rows(len(places), lambda name: self[name].take(places))

    def where(self, mask: Array) -> "Rows":
        if self._length > _FEW_ROWS and np.count_nonzero(mask) == self._length:
            return self
        (places,) = mask.nonzero()
        count = len(places)
        if count == self._length:
            return self
        if count > _FEW_ROWS and places[-1] - places[0] + 1 == count:
            return self._between(places[0], places[-1] + 1)
        return self.take(places)

    def pieces_where(self, mask: Array) -> list["Rows"]:
        """Like `where`, for rows that will be concatenated. A few stretches need no copy first."""
        edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
        if len(edges) > 2 * _FEW_STRETCHES:
            return [self.where(mask)]
        return [self._between(first, stop) for first, stop in edges.reshape(-1, 2).tolist()]

    def _between(self, first: int, stop: int) -> "Rows":
        return Rows(stop - first, lambda name: self[name][first:stop])

    def split(self, *columns: str) -> Iterator["Rows"]:
        """The rows that agree in these columns, set by set, each in its order."""
        keys = [self[name] for name in columns]
        if self and not any(map(varies, keys)):
            yield self
            return
        numbers, firsts = number_rows(keys, len(self))
        yield from self._sets(numbers, len(firsts))

    def split_by(self, keys: Array) -> dict[int, "Rows"]:
        """The rows of each key, in their order."""
        if self and not varies(keys):
            return {int(keys[0]): self}
        numbers, firsts = number_rows([keys], len(self))
        return dict(zip(keys[firsts].tolist(), self._sets(numbers, len(firsts)), strict=True))

    def _sets(self, numbers: Array, count: int) -> Iterator["Rows"]:
        order, offsets = order_by_group(numbers, count)
        for number in range(count):
            yield self.take(order[offsets[number] : offsets[number + 1]])


def concatenated(parts: Iterable[Rows], enough_rows: int) -> Iterator[Rows]:
    """Small parts are joined, for work whose cost hardly depends on its size."""
    waiting = []
    count = 0
    for rows in parts:
        waiting.append(rows)
        count += len(rows)
        if count >= enough_rows:
            yield Rows.concat(waiting)
            waiting = []
            count = 0
    if waiting:
        yield Rows.concat(waiting)
