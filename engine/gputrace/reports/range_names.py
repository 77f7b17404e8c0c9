"""Which ranges count as one name."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow, to_numpy
from gputrace.model.options import Options
from gputrace.runtime.sql import sql_file
from gputrace.runtime.threads import lazy
from gputrace.timeline.events import Rows
from gputrace.timeline.names import Names
from gputrace.timeline.view import View
from gputrace_kernels.arrays import NULL


class RangeNames:
    def __init__(self, names: Names, options: Options, query: Callable[..., pa.Table]) -> None:
        self._names, self._options, self._query = names, options, query

    def group(self, view: View, table: str, ranges: Rows) -> pa.Array:
        """Give `ranges` their `group`, by the options, and return the name of each group."""
        if self._options.raw_names:
            encoded = self.raw(view, table, ranges).dictionary_encode()
            ranges["group"] = to_numpy(encoded.indices)
        else:
            encoded = self.folded if self._options.merge_numbered else self.plain
            ranges["group"] = view.space.take(to_numpy(encoded.indices), ranges["name_id"])
        return encoded.dictionary

    @lazy
    def plain(self) -> pa.DictionaryArray:
        """By name id, without counters."""
        return self._render(self._names.texts).dictionary_encode()

    @lazy
    def folded(self) -> pa.DictionaryArray:
        """By name id, without counters or numbers."""
        return self._render(self._names.texts, merge_numbered=True).dictionary_encode()

    def raw(self, view: View, table: str, ranges: Rows, chosen: Array | None = None) -> pa.Array:
        """The recorded names of all of a table's ranges, or of those at `chosen` places."""
        counters = view.timeline.load(table, ("counter_1", "counter_2"))
        columns = [ranges["name_id"], *counters.values()]
        ids, *lifted = columns if chosen is None else (column[chosen] for column in columns)
        return self._render(self._names.texts.take(to_arrow(ids)), lifted, raw=True)

    def _render(
        self,
        patterns: pa.Array,
        counters: list[Array] | None = None,
        *,
        raw: bool = False,
        merge_numbered: bool = False,
    ) -> pa.Array:
        first, second = map(to_arrow, counters or [np.full(len(patterns), NULL)] * 2)
        table = pa.table({"name": patterns, "counter_1": first, "counter_2": second})
        sql = sql_file(__file__, "range_names")
        rendered = self._query(sql, patterns=table, raw=raw, merge_numbered=merge_numbered)
        return rendered["name"].cast(pa.large_string()).combine_chunks()
