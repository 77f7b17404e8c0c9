"""Chrome traces that PyTorch did not write, whose events mean what their tracks are named."""

import pyarrow as pa

from gputrace.readers.base import Sink
from gputrace.readers.chrome import rocprof_json, xla
from gputrace.readers.chrome.tracks import Tracks, host_columns

__all__ = ["Tracks", "add_foreign"]


def add_foreign(events: pa.Table, tracks: Tracks, sink: Sink) -> None:
    """Add one batch of spans. It has `name`, `detail`, `start_ns`, `end_ns`, and the numbers of
    `vocabulary.COLUMNS`."""
    for format_name, dialect in (("xla", xla), ("rocprof-json", rocprof_json)):
        if dialect.recognises(tracks):
            sink.describe(format=format_name)
            dialect.add(_with_plain_texts(events), tracks, sink)
            return
    sink.add("regions", host_columns(events))


def _with_plain_texts(events: pa.Table) -> pa.Table:
    for column in ("name", "detail"):
        texts = events[column].cast(pa.large_string()).fill_null("")
        events = events.drop_columns(column).append_column(column, texts)
    return events
