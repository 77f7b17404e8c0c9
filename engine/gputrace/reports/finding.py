"""One row of the `findings` report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    rule: str
    at_stake_ns: int | None
    text: str
    """One plain sentence, with its numbers."""
    command: str
    """The flags of `gputrace aggregate` that show more."""
