"""Chrome traces that PyTorch did not write, whose events mean what their tracks are named."""

from dataclasses import dataclass, field

import pyarrow as pa

from gputrace.readers.base import Sink


@dataclass
class Tracks:
    """The names that the trace's metadata gives."""

    processes: dict[int | None, str] = field(default_factory=dict)
    threads: dict[tuple[int | None, int | None], str] = field(default_factory=dict)


def add_foreign(events: pa.Table, tracks: Tracks, sink: Sink) -> None:
    """Add one batch of spans. It has `name`, `detail`, `start_ns`, `end_ns`, and the numbers of
    `vocabulary.COLUMNS`."""
    rows = events.select(["start_ns", "end_ns", "name", "pid", "tid"])
    sink.add("regions", rows.rename_columns({"pid": "process", "tid": "thread"}))
