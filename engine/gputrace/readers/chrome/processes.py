"""Gives PyTorch's rows their process, and writes them.

Nearly every trace has one process and lists a launch no later than its work, so rows are written
as they come. A trace that turns out otherwise is read again, and waits on disk until its end.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, Array, distinct_values, known, to_arrow, to_numpy
from gputrace.model.tables import EVIDENCE_TABLES
from gputrace.readers.base import Sink
from gputrace.readers.chrome.grids import launched_by, with_blocks, work_item_launches
from gputrace.readers.chrome.merged import Survey, rank_label
from gputrace.readers.chrome.pytorch import Rows
from gputrace.runtime.spill import ArrowSpill

ThreadNames = Iterable[tuple[int | None, int | None, str]]
"""By pid and tid."""


class NeedsWholeFileError(Exception):
    """Rows that are written already may be wrong."""


class Streamed:
    """One process, whatever pids its other events carry."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._caller: int | None = None
        self._first_host: int | None = None
        self._labels: set[str] = set()
        self._work_item_launches: list[Array] = []
        self._last_launch_written = 0

    def add(self, batch: list[Rows], pids: Mapping[int, str]) -> None:
        """`pids` has the text of those that are no numbers."""
        self._labels |= set(filter(None, map(rank_label, pids.values())))
        if len(self._labels) > 1:
            raise NeedsWholeFileError
        for part in batch:
            if part.table == "calls":
                self._see_calls(part.rows)
        for part in batch:
            if part.table == "ops":
                _write(self._sink, replace(part, rows=self._in_blocks(part.rows)))
                continue
            if self._first_host is None and len(part.rows) and part.table not in EVIDENCE_TABLES:
                self._first_host = int(to_numpy(part.rows["pid"])[0])
            _write(self._sink, part)

    def finish(self, thread_names: ThreadNames, rank: int | None) -> None:
        host = self._first_host if self._caller is None else self._caller
        # A pid that is text has a negative code.
        self._sink.describe(process=host if host is None or host >= 0 else None, rank=rank)
        named = [(tid, name) for pid, tid, name in thread_names if pid == host]
        threads = {"thread": [tid for tid, _ in named], "name": [name for _, name in named]}
        self._sink.add("threads", threads)

    def _see_calls(self, calls: pa.Table) -> None:
        pids = to_numpy(calls["pid"])
        if self._caller is None:
            self._caller = int(pids[0])
        if (pids != self._caller).any():
            raise NeedsWholeFileError
        launches = work_item_launches(calls)
        if len(launches):
            if launches[0] <= self._last_launch_written:
                raise NeedsWholeFileError
            self._work_item_launches.append(launches)

    def _in_blocks(self, ops: pa.Table) -> pa.Table:
        ids = to_numpy(ops["correlation"])
        has_grid = to_numpy(ops["grid_x"]) != NULL
        self._last_launch_written = int(ids.max(initial=self._last_launch_written, where=has_grid))
        return with_blocks(ops, launched_by(ids, self._work_item_launches))


class Spilled:
    """Any number of processes, whose events come in any order. They wait on disk."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        new_spill = partial(ArrowSpill, sink.scratch)
        self._spills: dict[tuple[str, bool], ArrowSpill] = defaultdict(new_spill)
        self._survey = Survey()
        self._work_item_launches: dict[int, list[Array]] = defaultdict(list)

    def add(self, batch: list[Rows], pids: Mapping[int, str]) -> None:
        before = self._survey.count
        self._survey.add([part for part in batch if part.table not in EVIDENCE_TABLES], pids)
        for part in batch:
            positions = to_arrow(before + to_numpy(part.rows["position"]))
            rows = part.rows.drop_columns("position").append_column("position", positions)
            self._spills[part.table, part.is_unclosed].add(rows)
            if part.table == "calls":
                self._see_calls(part.rows)

    def finish(self, thread_names: ThreadNames, rank: int | None) -> None:
        hosts = self._survey.hosts()
        numbers = self._survey.numbers(hosts.values())
        launchers = self._survey.launchers(hosts)
        for (table, is_unclosed), spill in self._spills.items():
            for rows in spill:
                if table == "ops":
                    owners = launchers[: len(rows)]
                    launchers = launchers[len(rows) :]
                    rows = self._in_blocks(rows, owners)
                elif table == "synchronisations":
                    owners = self._survey.waiters(rows, hosts)
                elif table in EVIDENCE_TABLES:
                    owners = self._survey.recorders(rows, hosts)
                else:
                    owners = _mapped(to_numpy(rows["pid"]), hosts)
                processes = _mapped(owners, {NULL: NULL} | numbers)
                rows = rows.append_column("process", to_arrow(processes))
                _write(self._sink, Rows(table, rows, is_unclosed))
        self._name_processes(numbers, thread_names, rank)

    def _name_processes(
        self, numbers: dict[int, int], thread_names: ThreadNames, rank: int | None
    ) -> None:
        named = [
            {"process": known(numbers[pid]), "thread": tid, "name": name}
            for pid, tid, name in thread_names
            if pid is not None and pid in numbers
        ]
        if named:
            self._sink.add("threads", pa.Table.from_pylist(named))
        ranks = self._survey.ranks(numbers)
        self._sink.name_ranks({numbers[pid]: ranks[pid] for pid in ranks})
        if len(numbers) == 1:  # The header of a merged trace is that of just one rank.
            self._sink.describe(process=known(min(numbers.values())), rank=rank)

    def _see_calls(self, calls: pa.Table) -> None:
        pids = to_numpy(calls["pid"])
        for pid in distinct_values(pids).tolist():
            launches = work_item_launches(calls.filter(to_arrow(pids == pid)))
            if len(launches):
                self._work_item_launches[pid].append(launches)

    def _in_blocks(self, ops: pa.Table, owners: Array) -> pa.Table:
        ids = to_numpy(ops["correlation"])
        counts_items = np.zeros(len(ops), np.bool_)
        for pid, launches in self._work_item_launches.items():
            counts_items[owners == pid] = launched_by(ids[owners == pid], launches)
        return with_blocks(ops, counts_items)


def _mapped(pids: Array, to: Mapping[int, int]) -> Array:
    distinct, places = np.unique(pids, return_inverse=True)
    return np.array([to[pid] for pid in distinct.tolist()], np.int64)[places]


def _write(sink: Sink, part: Rows) -> None:
    extra = {"pid", "position", "unknown_label"}.intersection(part.rows.column_names)
    rows = part.rows.drop_columns(list(extra))
    if part.is_unclosed:
        sink.add_unclosed(part.table, rows)
    else:
        sink.add(part.table, rows)
