"""The ops and calls of one process, as arrays sorted by start."""

from collections.abc import Iterator, Sequence

import numpy as np

from gputrace.model.arrays import Array, to_numpy
from gputrace.runtime.threads import lazy
from gputrace.store.store import SCHEMAS, Store
from gputrace.timeline.workspace import Workspace, is_ascending
from gputrace_kernels.arrays import NULL
from gputrace_kernels.launches import link


class Rows:
    """Columns of equal length. Those of a subset are gathered when first asked for."""

    def __init__(
        self,
        space: Workspace,
        columns: dict[str, Array],
        parent: "Rows | None" = None,
        chosen: Array | None = None,
    ) -> None:
        self.space, self._columns, self._parent, self._chosen = space, columns, parent, chosen

    def __len__(self) -> int:
        return len(self["start"] if self._chosen is None else self._chosen)

    def __getitem__(self, name: str) -> Array:
        if name not in self._columns and self._parent is not None and self._chosen is not None:
            self._columns[name] = self.space.take(self._parent[name], self._chosen)
        return self._columns[name]

    def __setitem__(self, name: str, values: Array) -> None:
        self._columns[name] = values

    def take(self, chosen: Array) -> "Rows":
        return Rows(self.space, {}, self, chosen)

    def where(self, mask: Array) -> "Rows":
        return self.take(self.space.where(mask))

    def split(self, column: str) -> Iterator[tuple[int | None, "Rows"]]:
        """Each distinct value of a column, and its rows in their order."""
        values = self[column]
        if len(values) and values.min() == values.max():
            yield known(values[0]), self
            return
        distinct, codes = self.space.encode(values)
        order, offsets = self.space.group(codes, len(distinct))
        for code, value in enumerate(distinct):
            yield known(value), self.take(order[offsets[code] : offsets[code + 1]])


def known(value: int) -> int | None:
    return None if value == NULL else int(value)


class Timeline:
    """One process of one source."""

    def __init__(self, store: Store, process: int | None, space: Workspace) -> None:
        self.store, self.process, self.space = store, process, space

    def load(self, table: str, columns: Sequence[str]) -> dict[str, Array]:
        """Fresh arrays in the store's order. `start` and `end` stand for the stored times."""
        stored = [{"start": "start_ns", "end": "duration_ns"}.get(name, name) for name in columns]
        size, used = self.store.count(table, self.process), 0
        empty = SCHEMAS[table].empty_table()
        dtypes = [to_numpy(empty[name]).dtype for name in stored]
        arrays = [self.space.empty(size, dtype) for dtype in dtypes]
        for rows in self.store.read(table, self.process, stored):
            for array, column in zip(arrays, rows.columns, strict=True):
                null = {8: NULL, 4: -1, 1: 0}[array.itemsize]
                position = used
                for chunk in column.chunks:
                    array[position : position + len(chunk)] = to_numpy(chunk, null)
                    position += len(chunk)
            used += len(rows)
        loaded = dict(zip(columns, arrays, strict=True))
        if "end" in loaded:
            loaded["end"] += loaded["start"]
        return loaded

    @lazy
    def calls(self) -> Rows:
        """`start`, `end`, `name_id`, `thread` and `correlation`."""
        return Rows(self.space, self._sorted("calls", ("name_id", "thread", "correlation"))[0])

    @lazy
    def ops(self) -> Rows:
        """The stored columns that sweeps use; `row`, the place in the store's order; `launch`, the
        place in `calls` or -1; and `launch_start`, `launch_end`, `launch_thread`, or NULL."""
        stored = ("id", "name_id", "kind", "direction", "device", "stream", "correlation")
        loaded, _ = self.space.together(
            lambda: self._sorted("ops", stored), lambda: self._by_correlation
        )
        columns, order = loaded
        columns |= {"row": order, "launch": self.find_calls(columns.pop("correlation"))}
        for name in ("start", "end", "thread"):
            columns[f"launch_{name}"] = self.space.take(self.calls[name], columns["launch"], NULL)
        return Rows(self.space, columns)

    def find_calls(self, correlations: Array) -> Array:
        """The earliest call with each correlation id, or -1."""
        found = self.space.empty(len(correlations), np.int32)
        link(correlations, *self._by_correlation, found)
        return found

    @lazy
    def _by_correlation(self) -> tuple[Array, Array]:
        keys, calls = self.calls["correlation"], self.space.positions(len(self.calls))
        if not is_ascending(keys):
            self.space.sort(keys := self.space.copy(keys), calls)
        return keys, calls

    def _sorted(self, table: str, columns: Sequence[str]) -> tuple[dict[str, Array], Array]:
        loaded = self.load(table, ("start", "end", *columns))
        order = self.space.positions(len(loaded["start"]))
        if self.space.sort(loaded["start"], order):
            for name in ("end", *columns):
                loaded[name] = self.space.take(loaded[name], order)
        return loaded, order
