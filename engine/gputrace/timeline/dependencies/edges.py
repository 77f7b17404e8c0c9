"""Dependencies as arrays. Each leads from a source node to the target node that needs it."""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.record import record
from gputrace.timeline.rows import Rows
from gputrace_kernels.arrays import FAR
from gputrace_kernels.graphs import keep_latest

CLOCK_ERROR_NS = 20_000
"""How far the host's clock and a GPU's may disagree in a sound capture."""

_MOST_SAMPLES = 10_007


class Dependency(IntEnum):
    ORDER = 0
    LAUNCH = 1
    STREAM_WAIT = 2
    HOST_WAIT = 3
    FULL_QUEUE = 4
    QUEUE_LIMIT = 5
    """Of a launch that found room, but might not have."""
    HAND_OVER = 6
    DATA_LOADER = 7


@record
class Edges:
    kind: Dependency
    sources: Array
    targets: Array
    met: Array
    """When each was met."""
    latency: Array | int = 0
    """How long a target usually takes to follow."""
    is_inferred: bool = False

    def __post_init__(self) -> None:
        for name in ("sources", "targets"):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), np.int32))

    def __len__(self) -> int:
        return len(self.sources)

    @staticmethod
    def among(
        kind: Dependency, sources: Array, targets: Array, finishes: Array, *, is_inferred: bool
    ) -> "Edges":
        """Of the pairs that have both ends. Each is met when its source finishes."""
        is_whole = (sources >= 0) & (targets >= 0)
        sources, targets = sources[is_whole], targets[is_whole]
        return Edges(kind, sources, targets, finishes[sources], is_inferred=is_inferred)

    @property
    def ready(self) -> Array:
        """When each would have let its target go on."""
        times: Array = self.met + self.latency
        return times

    def where(self, mask: Array) -> "Edges":
        latency = self.latency if isinstance(self.latency, int) else self.latency[mask]
        return replace(
            self,
            sources=self.sources[mask],
            targets=self.targets[mask],
            met=self.met[mask],
            latency=latency,
        )


class Latest:
    """For each node, the latest of the times that its edges were given, and that edge."""

    def __init__(self, nodes: int) -> None:
        self.times = np.full(nodes, -FAR)
        self.edges = np.full(nodes, -1, np.int32)
        """Numbered in the order in which they were added."""
        self._count = 0

    @classmethod
    def met(cls, nodes: int, parts: Sequence[Edges]) -> "Latest":
        latest = cls(nodes)
        for part in parts:
            latest.add(part.targets, part.met)
        return latest

    def add(self, targets: Array, times: Array) -> None:
        keep_latest(targets, np.ascontiguousarray(times), self._count, self.times, self.edges)
        self._count += len(targets)


def deadlines(waits: Rows) -> Array:
    """For each, the latest end of an op that it may have awaited."""
    errors = np.minimum(CLOCK_ERROR_NS, (waits["end"] - waits["start"]) // 8)
    latest: Array = waits["end"] + errors
    return latest


def typical(times: Array, otherwise: int = 0, quantile: float = 0.5) -> int:
    """From an even sample, which is enough for a latency."""
    if not len(times):
        return otherwise
    stride = 1 + len(times) // _MOST_SAMPLES
    sample = np.sort(times[::stride])
    return max(0, int(sample[int(quantile * (len(sample) - 1))]))
