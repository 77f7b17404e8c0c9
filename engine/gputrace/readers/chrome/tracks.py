"""The processes and threads of a Chrome trace."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from gputrace.runtime.spill import ArrowSpill


@dataclass
class Tracks:
    """The names that the trace's metadata gives."""

    processes: dict[int | None, str] = field(default_factory=dict)
    threads: dict[tuple[int | None, int | None], str] = field(default_factory=dict)

    def matching(self, pattern: re.Pattern[str]) -> dict[int | None, re.Match[str]]:
        """The processes whose name holds the pattern."""
        found = {pid: pattern.search(name or "") for pid, name in self.processes.items()}
        return {pid: match for pid, match in found.items() if match}


class ForeignTrace:
    """Its spans have `end_ns`, and the `TEXTS` and `COLUMNS` of the vocabulary."""

    def __init__(self, scratch: Path) -> None:
        self.tracks = Tracks()
        self.spans = ArrowSpill(scratch)
        self.unclosed = ArrowSpill(scratch)
        self.flows = ArrowSpill(scratch)
        self.timed = 0
        """The number of events of any kind that have a time."""


def with_plain_texts(spans: pa.Table) -> pa.Table:
    for column in ("name", "detail"):
        texts = spans[column].cast(pa.large_string()).fill_null("")
        spans = spans.drop_columns(column).append_column(column, texts)
    return spans


def on_processes(events: pa.Table, pids: Iterable[int | None]) -> pa.ChunkedArray:
    """Whether each event belongs to one of the processes."""
    import pyarrow.compute as pc

    return pc.is_in(events["pid"], pa.array(list(pids), pa.int64()))


def host_columns(events: pa.Table) -> dict[str, pa.ChunkedArray]:
    """What calls and regions take from an event as it is."""
    columns = {name: events[name] for name in ("start_ns", "end_ns", "name")}
    return columns | {"process": events["pid"], "thread": events["tid"]}
