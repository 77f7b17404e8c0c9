"""Idle time in which the host waits, but for another GPU of its process.

    host     launch launch WAIT................ launch
    GPU 0           aaaaaa                             aaaaaa
    GPU 1                 bbbbbbbbbbbbbbbbbbbb

The causes count that as the host's time, though a faster host would not shorten it.
"""

from collections.abc import Iterator

import numpy as np

from gputrace.model.groupings import Keys
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.spec import Sweep
from gputrace.timeline.gaps import waiting_for_other_gpus
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally

_MOST_AT_ONCE = 1.1
"""The mean number of a process's GPUs that are busy, if they take turns."""

_OUT_OF_STEP = "The GPUs finish at different times: even out their work between two waits."
_TAKING_TURNS = (
    "The GPUs take turns. If their work is independent, launch on all before waiting for any. If "
    "each needs the one before, keep several batches in flight, or split each layer across them."
)


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    if time := waiting_for_other_gpus(piece):
        yield Tally.of({}, {"idle_ns": np.array([time])})


OTHER_GPUS = Sweep("other_gpus", _measure, ("idle_ns",), (), grouped=False)


def other_gpus_ns(evidence: Evidence) -> int:
    return evidence.merger.totals(OTHER_GPUS)["idle_ns"]


def mostly_waits_for_other_gpus(evidence: Evidence) -> bool:
    return 2 * other_gpus_ns(evidence) > evidence.total("idle_host_ns")


def remedy_of_other_gpus(evidence: Evidence) -> str:
    if evidence.merger.options.device is not None:
        return "Leave out --device to see how the GPUs share the work."
    spans = sum(max(gpu["span_ns"] for gpu in gpus) for gpus in evidence.gpus_by_process)
    return _TAKING_TURNS if evidence.total("busy_ns") <= _MOST_AT_ONCE * spans else _OUT_OF_STEP


def rest_of_wait(evidence: Evidence) -> str:
    """What a waiting call does once the GPU has run dry, to begin a sentence."""
    if 2 * other_gpus_ns(evidence) > evidence.total("idle_sync_ns"):
        return "Waiting for another GPU"
    return "Returning from it"
