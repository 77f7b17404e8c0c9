"""One source, narrowed by the options: what a reduction works with."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from gputrace.errors import UsageError
from gputrace.metrics.kernel_names import base_name
from gputrace.model.arrays import Array, to_arrow
from gputrace.model.options import Options
from gputrace.reports.digests import digest
from gputrace.reports.range_names import RangeNames
from gputrace.reports.within import find_window
from gputrace.runtime.database import Database, Relation
from gputrace.runtime.sql import sql_file
from gputrace.runtime.threads import Workers, lazy
from gputrace.store.views import relations
from gputrace.timeline.nesting import find_paths
from gputrace.timeline.ownership import Ownership
from gputrace.timeline.ranges import load_ranges
from gputrace.timeline.source import Source
from gputrace.timeline.view import View
from gputrace_kernels.arrays import FAR, NULL

Result = TypeVar("Result")

NO_REGION = "(no region)"

_OWNERS = pa.schema([("id", pa.int64()), ("region", pa.string()), ("path", pa.string())])
_SHARES = pa.schema([("id", pa.int64()), ("share_ns", pa.float64()), ("counted", pa.bool_())])
_CALLS = pa.schema([("process", pa.int64()), ("name_id", pa.int32()), ("duration_ns", pa.int64())])


class Selection:
    def __init__(self, source: Source, options: Options, database: Database, workers: Workers):
        self.source, self.options = source, options
        self.contents = source.store.manifest.contents
        self.zero_ns = source.store.manifest.zero_ns
        self.range_names = RangeNames(source.names, options, self.query)
        self.found_within = False
        self._database, self._workers = database, workers
        self._relations: dict[str, Relation] = relations([source.store]) | {
            "op_shares": self._op_shares,
            "ops_in_window": lambda: self._in_window.select(["id", "counted"]),
            "op_owners": lambda: self._op_owners,
            "selected_calls": self._selected_calls,
        }

    def query(self, sql: str, /, **values: Any) -> pa.Table:
        """Run SQL over the store's relations, `selected_ops` and `selected_calls`."""
        if "FROM selected_ops" in sql:  # A view cannot take parameters.
            ops = sql_file(__file__, "selected_ops")
            sql = f"WITH selected_ops AS NOT MATERIALIZED ({ops}) FROM ({sql})"
        return self._database.query(sql, self._relations, self.options.parameters | values)

    def summary(self, name: str) -> pa.Table:
        """The result of a query file, from the store if it keeps it for these options."""
        stored = self.source.store.summary(digest(name, self.options))
        return self.query(sql_file(__file__, name)) if stored is None else stored

    @lazy
    def views(self) -> list[View]:
        """The processes; with `device`, those that use it."""
        views = self.source.views(self.options)
        if self.options.device is not None:
            views = [view for view in views if view.ops]
        return list(map(self._windowed, views)) if self.options.windowed else views

    def each_view(self, function: Callable[[View], Result]) -> list[Result]:
        return list(self._workers.map(function, self.views))

    def stack(self, function: Callable[[View], list[pa.Table]], schema: pa.Schema) -> pa.Table:
        """The tables of all processes, as one."""
        tables = [table for tables in self.each_view(function) for table in tables]
        return pa.concat_tables(tables) if tables else schema.empty_table()

    def totals(self, table: str) -> pa.Table:
        """The rows of a log with no timestamps, which no window or device can narrow."""
        rows = self.source.store.read_all(table)
        if len(rows) and (self.options.windowed or self.options.device is not None):
            path = self.source.store.manifest.path
            raise UsageError(f"{path} holds only totals, so no window or device can be picked")
        return rows

    def styled(self, table: pa.Table, *columns: str) -> pa.Table:
        """Derive base names where they were asked for, since not every profiler records them."""
        for name in columns if self.options.names == "base" else ():
            encoded = table[name].combine_chunks().dictionary_encode()
            short = pa.array(map(base_name, encoded.dictionary.to_pylist()), pa.string())
            table = table.set_column(
                table.column_names.index(name), name, short.take(encoded.indices)
            )
        return table

    def _windowed(self, view: View) -> View:
        window = view.window
        if self.options.within is not None:
            window, found = find_window(view, self.range_names, self.options.within)
            self.found_within |= found
        start, end = (
            default if time is None else max(-FAR, min(FAR, self.zero_ns + time))
            for time, default in ((self.options.start, -FAR), (self.options.end, FAR))
        )
        return replace(view, window=window.cut(start, end))

    def _op_shares(self) -> Relation:
        if not self.options.windowed:
            return "SELECT id, share_ns FROM stored_shares"
        return self._in_window.select(["id", "share_ns"])

    @lazy
    def _in_window(self) -> pa.Table:
        if not self.options.windowed:
            return _SHARES.empty_table()
        return self.stack(_shares_in_window, _SHARES)

    @lazy
    def _op_owners(self) -> pa.Table:
        if not self.options.keys & {"region", "path"}:
            return _OWNERS.empty_table()
        return self.stack(lambda view: [self._owners(view)], _OWNERS)

    def _owners(self, view: View) -> pa.Table:
        ranges = load_ranges(view, "regions")
        names = self.range_names.group(view, "regions", ranges).to_pylist()
        labels = {"region": (ranges["group"], names), "path": (ranges["group"], names)}
        if "path" in self.options.keys:
            paths = find_paths(ranges, fold_deeper=True)
            labels["path"] = paths.of_range, paths.texts(names)
        owners = Ownership(view, ranges).innermost()
        columns = {
            key: pa.DictionaryArray.from_arrays(
                to_arrow(view.space.take(codes, owners, len(texts))), [*texts, NO_REGION]
            )
            for key, (codes, texts) in labels.items()
        }
        return pa.table({"id": to_arrow(view.ops["id"])} | columns)

    def _selected_calls(self) -> Relation:
        if not self.options.windowed and self.options.device is None:
            return "FROM stored_calls"
        return self.stack(_calls_in_window, _CALLS)


def _constant(view: View, length: int, value: int | None) -> pa.Array:
    return to_arrow(view.space.full(length, NULL if value is None else value))


def _shares_in_window(view: View) -> list[pa.Table]:
    tables = []
    for _, ops in view.devices:
        shares, counted = view.shares(ops), view.window.holds(ops["start"])
        visible = view.space.where(view.space.compute(lambda c, s: c | (s > 0), counted, shares))
        columns: list[Array] = [view.space.take(c, visible) for c in (ops["id"], shares, counted)]
        tables.append(pa.table(list(map(to_arrow, columns)), schema=_SHARES))
    return tables


def _calls_in_window(view: View) -> list[pa.Table]:
    calls = view.timeline.calls
    calls = calls.where(view.window.holds(calls["start"]))
    durations = view.space.compute(np.subtract, calls["end"], calls["start"])
    columns = (
        _constant(view, len(calls), view.process),
        to_arrow(calls["name_id"]),
        to_arrow(durations),
    )
    return [pa.table(list(columns), schema=_CALLS)]
