"""How a column is described, once, for `explain`, the table headings and the docs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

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
    only_by: str = ""
    """The grouping without which a report does not have this column."""

    @property
    def label(self) -> str:
        return self.heading or self.name.removesuffix("_ns").replace("_", " ")

    @property
    def type(self) -> pa.DataType:
        if self.unit in ("text", "name", "prose"):
            return pa.string()
        if self.fractional or self.unit in ("bytes/s", "percent", "number"):
            return pa.float64()
        return pa.bool_() if self.unit == "flag" else pa.int64()


def schema_of(columns: Iterable[Column]) -> pa.Schema:
    return pa.schema([(column.name, column.type) for column in columns])
