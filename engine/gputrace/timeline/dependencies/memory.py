"""Whether graphs fit in memory, judged before they are read."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from gputrace.errors import UsageError
from gputrace.model.units import format_bytes, format_instant
from gputrace.store.store import Store
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import WORTH_A_THREAD, Selection
from gputrace_kernels.arrays import FAR

BYTES_PER_OP = 450
"""At the peak of a replay, with the op's launch and their edges."""

_BYTES_PER_OP_AND_THREAD = 150
"""For each further replay at a time, with the factors of those that are next."""

_MARGIN = 0.9
_SHARE_FOR_SPEED = 0.5
"""By default the limit is all of the machine's memory, which other programs need too."""


def check_memory(processes: Sequence[tuple[Selection, Process]], report: str) -> float:
    """These processes are held together. Returns the bytes that they need."""
    limit = processes[0][0].memory_for_events
    runs = Rows.concat([_runs_of_ops(selection, process) for selection, process in processes])
    needed = _bytes_before(runs, FAR)
    if needed <= limit:
        return needed
    start = int(runs["start"].min())
    times = range(start, int(runs["end"].max()))
    end = start + bisect_right(times, _MARGIN * limit, key=lambda time: _bytes_before(runs, time))
    subject = "a process's run" if len(processes) == 1 else f"the runs of {len(processes)} ranks"
    raise UsageError(
        f"{report} holds {subject} in memory, which takes about {format_bytes(needed)} where the "
        f"limit leaves {format_bytes(limit)}. Raise --memory-limit, or narrow it to a window "
        f"such as --start {format_instant(start)} --end {format_instant(end)}."
    )


def surely_fits(store: Store, memory_for_events: int) -> bool:
    """Whether `check_memory` passes its processes with room to spare, whatever is selected."""
    ops = store.op_count
    return BYTES_PER_OP * ops < _SHARE_FOR_SPEED * memory_for_events


def graphs_that_fit(selection: Selection, processes: Sequence[Process], report: str) -> int:
    """How many of their graphs may be held at a time, if each is used alone."""
    needed = [check_memory([(selection, process)], report) for process in processes]
    return int(_SHARE_FOR_SPEED * selection.memory_for_events / max([1, *needed]))


def replays_at_once(selection: Selection, needed: float) -> int:
    """`needed` is what `check_memory` gave."""
    ops = needed / BYTES_PER_OP
    if ops < WORTH_A_THREAD:
        return 1
    spare = selection.memory_for_events - needed
    return min(selection.threads, 1 + int(spare / (ops * _BYTES_PER_OP_AND_THREAD)))


def _runs_of_ops(selection: Selection, process: Process) -> Rows:
    """The stored runs, cut to the window, on the viewer's clock. Ops count as evenly spread."""
    facts = process.runs["ops"].facts
    window = selection.scope_of(process).window
    firsts, lasts = facts["first_start_ns"], facts["last_end_ns"] + 1
    starts = np.maximum(firsts, window.starts.min(initial=FAR))
    ends = np.minimum(lasts, window.ends.max(initial=-FAR))
    zero = selection.store.manifest.zero_ns
    runs = Rows.of(start=starts - zero, end=ends - zero, density=facts["rows"] / (lasts - firsts))
    return runs.where(starts < ends)


def _bytes_before(runs: Rows, time: int) -> float:
    lengths = (np.minimum(runs["end"], time) - runs["start"]).clip(0)
    return BYTES_PER_OP * float((lengths * runs["density"]).sum())
