"""Faults of a capture that hide why a process's GPUs were idle."""

from dataclasses import field

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.record import record


@record
class Faults:
    lost_launches: Array = field(default_factory=lambda: np.empty(0, np.int64))
    """In order, the starts of the launches whose work is not on record."""
    clocks_apart: bool = False
    """Whether the host's clock and the GPU's count from different zeros."""
    cut_short: bool = False
    """Whether work after the last op may be missing from the file."""

    def __bool__(self) -> bool:
        return len(self.lost_launches) > 0 or self.clocks_apart or self.cut_short
