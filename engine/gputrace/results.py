"""What a run returns."""

from dataclasses import dataclass, field

import pyarrow as pa

from gputrace.model.notes import Note
from gputrace.reports.spec import Report


@dataclass(frozen=True)
class Results:
    """Several reports over the same sources."""

    sources: list[dict[str, str]]
    """The `path` and `format` of each."""
    reports: dict[str, pa.Table]
    notes: list[Note]
    _described: dict[str, Report] = field(default_factory=dict, repr=False)
    _before_top: dict[str, pa.Table] = field(default_factory=dict, repr=False)
    _top: int | None = field(default=None, repr=False)

    def __str__(self) -> str:
        from gputrace.render.terminal import as_text

        return as_text(self)

    def _repr_markdown_(self) -> str:
        from gputrace.render.markdown import as_markdown

        return as_markdown(self, default_rows=10)
