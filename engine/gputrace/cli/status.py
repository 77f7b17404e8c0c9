"""Exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    DONE = 0
    GATE_TRIPPED = 1
    """And nothing else, since CI scripts act on it."""
    WRONG_USAGE = 2
    UNREADABLE = 3
    OUR_FAULT = 70
    SIGNALLED = 128
    """Plus the signal's number, as a shell gives it."""
    PIPE_CLOSED = 141


class GateTripped(SystemExit):
    def __init__(self) -> None:
        super().__init__(Status.GATE_TRIPPED)
