"""PyTorch's operators that ran while its profiler did not record the GPU."""

import numpy as np

from gputrace.model.arrays import NULL, Array
from gputrace.timeline.names import searcher
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.window import Window

LEAST_OPERATORS = 10
LEAST_MISSING_IDS = 100
"""Each call of the runtime takes a correlation id, and PyTorch leaves out a few calls anyway."""
_LEAST_PAUSE_NS = 100_000

_HEAVY_OPERATOR = searcher(r"^aten::((add|badd|_scaled_)?b?mm|convolution(_backward)?)$")
"""A program that has a GPU hardly runs these on its host."""


def has_both_records(process: Process) -> bool:
    return all(process.runs[table] for table in ("ops", "calls", "operators"))


def count_after_last_call(piece: Slice) -> int:
    """PyTorch ends a capture with a call that synchronises, so little can follow the last call."""
    last_call = piece.process.runs["calls"].last_end
    if last_call >= min(piece.end, piece.process.runs["operators"].last_end):
        return 0
    late = Window.between(max(last_call + 1, piece.start), piece.end)
    return len(_heavy_starts(piece.process, late))


def starts_in_pauses(piece: Slice) -> Array:
    """Of the heavy operators in the pauses that end in the slice.

    A pause lies between two calls whose ids are far apart, by at least one for each operator. That
    tells it from work on the CPU.
    """
    calls = piece.calls.where(piece.holds(piece.calls["start"]))
    if not calls:
        return np.empty(0, np.int64)
    calls = Rows.concat([_last_call_before(piece.process, int(calls["start"][0])), calls])
    ids, times = calls["correlation"], calls["start"]
    places = np.flatnonzero(np.diff(times) >= _LEAST_PAUSE_NS)
    places = places[(ids[places] != NULL) & (ids[places + 1] != NULL)]
    jumps = np.diff(ids)
    places = places[jumps[places] >= LEAST_MISSING_IDS]
    firsts, stops = times[places], times[places + 1]
    starts = _heavy_starts(piece.process, Window.union(firsts, stops))
    counts = starts.searchsorted(stops) - starts.searchsorted(firsts)
    is_pause = (counts >= LEAST_OPERATORS) & (counts <= jumps[places])
    in_pauses: Array = starts[Window.union(firsts[is_pause], stops[is_pause]).holds(starts)]
    return in_pauses


def _last_call_before(process: Process, time: int) -> Rows:
    """One row, or none."""
    run_starts = process.runs["calls"].facts["first_start_ns"]
    since = max(run_starts[run_starts < time].tolist(), default=time)
    calls = process.events_in("calls", Window.between(since, time))
    return calls.take(np.arange(len(calls))[-1:])


def _heavy_starts(process: Process, window: Window) -> Array:
    starts = process.copy_events("operators", window, ("start",), _HEAVY_OPERATOR)["start"]
    inside: Array = starts[window.holds(starts)]
    return inside
