"""Idle time in which the launching thread sleeps or waits in Python's standard library.

`host` gives that time to the program's own frame, as if the program were at work there.
"""

from collections.abc import Iterator

import numpy as np

from gputrace.model.frameworks import is_blocking_frame
from gputrace.model.groupings import Keys
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.spec import Sweep
from gputrace.timeline.gaps import explain_gaps, host_time_inside
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.window import Window


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    if not piece.process.runs["frames"] or not (gaps := explain_gaps(piece, ())):
        return
    needed = Window.between(piece.start, piece.end)
    columns = ("start", "end", "thread")
    frames = piece.process.copy_events("frames", needed, columns, is_blocking_frame)
    yield Tally.of({}, {"idle_ns": np.array([host_time_inside(piece, gaps, frames)])})


BLOCKED_PYTHON = Sweep("blocked_python", _measure, ("idle_ns",), grouped=False)


def blocked_python_ns(evidence: Evidence) -> int:
    return evidence.merger.totals(BLOCKED_PYTHON)["idle_ns"]
