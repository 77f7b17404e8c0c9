"""How a column is described, once, for `explain`, the table headings and the docs."""

from dataclasses import dataclass
from typing import Literal

Unit = Literal[
    "text",
    "name",  # a kernel, call or region name: shortened in a terminal
    "prose",  # sentences: printed in full
    "id",
    "count",
    "ns",
    "bytes",
    "bytes/s",
    "percent",
    "number",
    "flag",
]


@dataclass(frozen=True)
class Column:
    name: str
    unit: Unit
    meaning: str
    heading: str = ""
    """A short form for the terminal, where the name is too wide."""
    fractional: bool = False
    """Whether a count, time or size can have a fraction, as a mean does."""

    @property
    def label(self) -> str:
        return self.heading or self.name.removesuffix("_ns").replace("_", " ")
