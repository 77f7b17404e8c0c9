"""The names of one source, and what they say about its events."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from gputrace.model import conventions, frameworks
from gputrace.model.arrays import Array
from gputrace.model.group_by import number_rows
from gputrace.model.options import ReportOptions
from gputrace.runtime.threads import lazy
from gputrace.store.store import Store
from gputrace.timeline.rows import Rows
from gputrace.timeline.texts import Texts

_UNTRIED = 2


class Names:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._verdicts: dict[Callable[[str], bool], Array] = {}
        self._present: dict[str, bool] = {}

    @lazy
    def texts(self) -> pa.Array:
        """By id."""
        return self._store.read("names")["name"].combine_chunks()

    @lazy
    def details(self) -> pa.Array:
        """By id, the texts of operators' arguments."""
        return self._store.read("details")["text"].combine_chunks()

    @lazy
    def nvtx_operators(self) -> Texts:
        """By id, without what `emit_nvtx` appends to an operator's name."""
        return self.plain.renamed(frameworks.nvtx_operator_name)

    @lazy
    def plain(self) -> Texts:
        """By id, without counters."""
        return Texts.of(conventions.without_counters(self.texts))

    @lazy
    def folded(self) -> Texts:
        """By id, without counters or numbers."""
        return Texts.of(conventions.without_numbers(self.plain.dictionary))[self.plain.codes]

    @lazy
    def families(self) -> Texts:
        """By id: `folded` where that joins several names, and else `plain`."""
        codes = self.folded.codes
        _, examples = number_rows([codes, self.plain.codes], len(codes))
        is_shared = np.bincount(codes[examples])[codes] > 1
        both = Texts.concat([self.plain, self.folded])
        ids = np.arange(len(codes))
        return both[np.where(is_shared, ids + len(codes), ids)]

    @lazy
    def has_namespace(self) -> Array:
        """By id, whether its `folded` name is like `aten::mm`."""
        return self.folded.contains("::")

    def raw(self, ranges: Rows) -> pa.Array:
        """The name of each range, as it was recorded."""
        patterns = Texts(ranges["name_id"], self.texts).to_arrow()
        return conventions.with_counters(patterns, ranges["counter_1"], ranges["counter_2"])

    def of_ranges(self, ranges: Rows, options: ReportOptions) -> Texts:
        """Ranges that count as one name share a code."""
        if options.raw_names:
            return Texts.of(self.raw(ranges))
        by_id = self.folded if options.merge_numbered else self.plain
        names = by_id[ranges["name_id"]]
        # Sweeps make a row for each text, so a few ranges should not come with a million.
        return names.trimmed() if len(names.dictionary) > 16 * len(ranges) else names

    def match(self, ids: Array, pattern: str, flags: int = 0) -> Array:
        """Whether each of these names holds `pattern`."""
        return self.satisfy(ids, _searcher(pattern, flags))

    def satisfy(self, ids: Array, test: Callable[[str], bool]) -> Array:
        """Whether each of these names passes `test`. A name is tried once, if it is asked for."""
        if test not in self._verdicts:
            self._verdicts[test] = np.full(len(self.texts), _UNTRIED, np.uint8)
        by_id = self._verdicts[test]
        found = by_id.take(ids)
        if np.count_nonzero(found == _UNTRIED):
            untried = np.flatnonzero(np.bincount(ids[found == _UNTRIED]))
            passes = _remembering(test)
            strings = self._strings
            by_id[untried] = [passes(strings[id]) for id in untried.tolist()]
            found = by_id.take(ids)
        verdicts: Array = found.view(np.bool_)
        return verdicts

    def named(self, events: Rows, pattern: str) -> Rows:
        return events.where(self.match(events["name_id"], pattern))

    def any_matches(self, pattern: str) -> bool:
        """Whether any name of the source holds `pattern`."""
        if pattern not in self._present:
            self._present[pattern] = bool(self.match(np.arange(len(self.texts)), pattern).any())
        return self._present[pattern]

    def threads_of(self, process: int | None) -> list[tuple[int, str]]:
        """Those that have a name, once for each."""
        return self._threads[process]

    def threads_named(self, process: int | None, pattern: str) -> list[int]:
        return [thread for thread, name in self._threads[process] if re.search(pattern, name)]

    def gpu(self, process: int | None, device: int | None) -> dict[str, Any] | None:
        """Its row of `gpus`. A device with two names has none that can be trusted."""
        for owner in (process, None):
            if rows := self._gpus_by_place.get((owner, device)):
                return rows[0] if len({row["name"] for row in rows}) == 1 else None
        return None

    @lazy
    def gpus(self) -> list[dict[str, Any]]:
        """The rows of that table, of all processes."""
        return list(self._store.read("gpus").to_pylist())

    @lazy
    def _gpus_by_place(self) -> dict[tuple[int | None, int | None], list[dict[str, Any]]]:
        gpus = defaultdict(list)
        for row in self.gpus:
            gpus[row["process"], row["device"]].append(row)
        return gpus

    @lazy
    def _threads(self) -> dict[int | None, list[tuple[int, str]]]:
        threads = defaultdict(list)
        for row in self._store.read("threads").to_pylist():
            process = self._store.manifest.process if row["process"] is None else row["process"]
            threads[process].append((row["thread"], row["name"] or ""))
        return threads

    @lazy
    def _strings(self) -> list[str]:
        return list(self.texts.to_pylist())


def searcher(pattern: str) -> Callable[[str], bool]:
    """The test that `Names.match` uses, so that its verdicts are shared."""
    return _searcher(pattern, 0)


@lru_cache(256)
def _searcher(pattern: str, flags: int) -> Callable[[str], bool]:
    search = re.compile(pattern, flags).search
    return lambda name: search(name) is not None


@lru_cache(32)
def _remembering(test: Callable[[str], bool]) -> Callable[[str], bool]:
    """The ranks of a job repeat each other's names, which run to kilobytes."""
    return lru_cache(1 << 11)(test)
