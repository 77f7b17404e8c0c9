"""What `diff` returns."""

from dataclasses import dataclass, field
from typing import Any

from gputrace.results import Results


@dataclass(frozen=True, kw_only=True)
class Comparison(Results):
    """Made by `gputrace.diff`. Each of its `sources` also has a `side`: "before" or "after"."""

    per_step: bool
    """Whether times and counts are those of one step."""
    failed: bool
    """Whether a gate of `fail_on` tripped. The report `gates` says which."""
    _work: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        from gputrace.render.diff import comparison_lines
        from gputrace.render.terminal import WIDTH
        from gputrace.render.text import plain

        return plain(comparison_lines(self, WIDTH))

    def _repr_markdown_(self) -> str:
        from gputrace.render.diff import comparison_markdown

        return comparison_markdown(self)
