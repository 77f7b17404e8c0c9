"""The other reports, as the rules use them."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from gputrace.model.units import format_time
from gputrace.reports.spec import Merger, Row
from gputrace.runtime.sql import sql_file
from gputrace.runtime.threads import lazy

NOTABLE_PCT = 10


def is_notable(time: float, whole: int) -> bool:
    return time > 0 and 100 * time >= NOTABLE_PCT * whole


def total(rows: list[Row], column: str) -> int:
    return sum(row[column] for row in rows)


class Evidence:
    def __init__(self, merger: Merger) -> None:
        self.merger = merger
        self.devices = self.rows("devices")
        self.note_counts = {note.code: note.count for note in merger.source_notes}

    def rows(self, report: str, where: Callable[[pa.Table], pa.Array] | None = None) -> list[Row]:
        rows: list[Row] = self.merger.report(report, where).to_pylist()
        return rows

    def query(self, name: str, /, **values: Any) -> list[Row]:
        rows: list[Row] = self.merger.query(sql_file(__file__, name), **values).to_pylist()
        return rows

    def calls(self, pattern: str) -> list[Row]:
        """The rows of `api` whose name holds it."""
        return [row for row in self._api if re.search(pattern, row["name"])]

    def total(self, column: str) -> int:
        return total(self.devices, column)

    def notable(self, time: float) -> bool:
        return is_notable(time, self.total("span_ns"))

    def stake(self, time: float) -> str:
        spans = "the span" if len(self.devices) == 1 else f"{len(self.devices)} GPUs' spans"
        return f"{format_time(time)} ({100 * time / self.total('span_ns'):.0f}% of {spans})"

    def process_name(self, row: Row) -> str:
        """Among several. The row has a `source_index` and a `process`."""
        if len({device["source"] for device in self.devices}) > 1:
            return self.merger.source_name(row["source_index"])
        return f"process {row['process']}"

    @lazy
    def gpus_by_process(self) -> list[list[Row]]:
        """Of the `devices` that have a number."""
        of_process = defaultdict(list)
        for gpu in self.devices:
            if gpu["device"] is not None:
                of_process[gpu["source"], gpu["process"]].append(gpu)
        return list(of_process.values())

    @lazy
    def kernels(self) -> list[Row]:
        return self.rows("kernels")

    @lazy
    def _api(self) -> list[Row]:
        return self.rows("api")

    @lazy
    def categories(self) -> list[Row]:
        return self.rows("categories")

    @lazy
    def long_gaps(self) -> list[Row]:
        return self.query("long_gaps")

    @lazy
    def start_ups(self) -> list[Row]:
        return self.query("start_ups")

    @lazy
    def rank_zeros(self) -> list[Row]:
        if not self.merger.has_rows("waiting"):
            return []
        return self.query("rank_zeros", waiting=self.merger.relation("waiting"))

    @lazy
    def small_grids(self) -> list[Row]:
        """No rows unless they are notable together."""
        rows = self.query("small_grids") if self.merger.has_partial("small_grids") else []
        return rows if self.notable(total(rows, "alone_ns")) else []

    @property
    def has_ranks(self) -> bool:
        return len({(device["source"], device["process"]) for device in self.devices}) > 1

    @property
    def lacks_ranks(self) -> bool:
        return any(note.code == "missing_ranks" for note in self.merger.notes_of("waiting"))
