"""Events on their way to the file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum

from gputrace.model.arrays import Array
from gputrace.timeline.rows import Rows
from gputrace.timeline.texts import Texts


class Track(IntEnum):
    """What a track holds, in the order in which tracks are shown."""

    CRITICAL_PATH = 0
    IDLE = 1
    STREAM = 2
    START_END_RANGES = 3
    THREAD = 4
    FRAMES = 5
    MPI_CALLS = 6
    OS_CALLS = 7
    PROFILER_WORK = 8


FIRST_HOST_TRACK = Track.START_END_RANGES
"""From this one on, an event inside another is its child. On a stream it is not."""


@dataclass(frozen=True)
class Events:
    """Of one category and one process."""

    category: str
    rows: Rows
    """With `start`, `end` and `track`, and the `owner` of the track: a device or a thread. A stream
    is a `part` of its device. An end of an arrow has an `id` instead, and the `tid` of its slice.
    """
    names: Texts
    numbers: tuple[str, ...] = ()
    """The columns of `rows` that are arguments."""
    texts: Mapping[str, Texts] = field(default_factory=dict)
    phase: str = "X"

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: Array) -> "Events":
        texts = {name: column[places] for name, column in self.texts.items()}
        return replace(self, rows=self.rows.take(places), names=self.names[places], texts=texts)
