"""Work that regions would own, if the threads that launch for them were known."""

from collections.abc import Iterator

import numpy as np

from gputrace.model.groupings import Keys
from gputrace.reports.spec import Merger, Sweep
from gputrace.timeline.ownership import Ownership
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.window import Window

NOTED_PCT = 10
"""Of the summed durations of all ops."""


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    ops, regions = piece.ops, piece.regions
    missed = np.zeros(len(ops), np.bool_)
    threads = np.append(piece.launches["thread"], regions["thread"])
    if piece.options.attribute == "auto" and regions and (threads != threads[0]).any():
        in_any_region = Window.of_events(regions).holds(ops["launch_start"])
        missed = in_any_region & (Ownership(piece, regions).innermost() < 0) & piece.counted
    durations = ops["end"] - ops["start"]
    sums = {
        "ops": np.count_nonzero(missed),
        "missed_ns": durations.sum(where=missed),
        "all_ns": durations.sum(where=piece.counted),
    }
    yield Tally.of({}, {name: np.array([value]) for name, value in sums.items()})


OTHER_THREADS = Sweep("other_threads", _measure, ("ops", "missed_ns", "all_ns"), grouped=False)


def note_other_threads(merger: Merger) -> None:
    total = merger.totals(OTHER_THREADS)
    if total["ops"] and 100 * total["missed_ns"] >= NOTED_PCT * total["all_ns"]:
        merger.note("other_threads", total["ops"])
