"""`B` and `E` marks, joined into spans."""

import numpy as np

from gputrace.readers.base import Sink
from gputrace.readers.chrome.events import Events
from gputrace.readers.chrome.vocabulary import COLUMNS, Category
from gputrace.readers.plumbing.files import InputFile
from gputrace_kernels import json_events as kernels
from gputrace_kernels.arrays import NULL

MAX_OPEN_RANGES = 1_000_000


def pair(marks: Events, file: InputFile, sink: Sink) -> tuple[Events, Events]:
    """The spans, and the marks that begin one which never ends."""
    timed = marks.where(marks["start_ns"] != NULL)
    order = np.lexsort([timed["start_ns"], timed["tid"], timed["pid"]])
    timed = Events(timed.text, timed.rows[order])
    partners = np.empty(len(timed), np.int32)
    phases, pids, tids = (np.ascontiguousarray(timed[name]) for name in ("phase", "pid", "tid"))
    if not kernels.pair_marks(phases, pids, tids, np.empty(MAX_OPEN_RANGES, np.int32), partners):
        raise file.error(f"more ranges are open at once than the limit of {MAX_OPEN_RANGES:,}")
    begins, paired = timed["phase"] == kernels.BEGIN, partners >= 0
    if strays := len(marks) - np.count_nonzero(begins | paired):
        sink.note("untimed_events", int(strays))
    spans, ends = timed.where(begins & paired), timed.rows[partners[begins & paired]]
    np.copyto(spans.rows, ends, where=spans.rows == NULL)  # Either mark may hold the arguments.
    spans["duration"][:] = ends[:, COLUMNS["start_ns"]] - spans["start_ns"]
    unclosed = timed.where(begins & ~paired)
    unclosed["duration"][:] = NULL
    return _wanted(spans), _wanted(unclosed)


def _wanted(events: Events) -> Events:
    return events.where(events["category"] != Category.IGNORED)
