"""How a column is described, once, for `explain`, the table headings and the docs."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from gputrace.model.record import record

if TYPE_CHECKING:  # The command line's help needs columns, and should not wait for Arrow.
    import pyarrow as pa

Unit = Literal[
    "text",
    "name",  # a kernel, call or region name: shortened in a terminal
    "metric",  # a hardware metric's name: shortened by whole words
    "unit",  # the unit of the row's numbers; where it is `ns`, they are shown as times
    "prose",  # sentences: printed in full
    "id",
    "count",
    "ns",
    "instant",  # a point in time, in nanoseconds
    "bytes",
    "bytes/s",
    "flops",
    "flops/s",
    "percent",
    "number",
    "flag",
]


@record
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
    def is_text(self) -> bool:
        return self.unit in ("text", "name", "metric", "unit", "prose")

    @property
    def type(self) -> "pa.DataType":
        import pyarrow as pa

        if self.is_text:
            return pa.string()
        if self.fractional or self.unit in ("bytes/s", "flops", "flops/s", "percent", "number"):
            return pa.float64()
        return pa.bool_() if self.unit == "flag" else pa.int64()


def schema_of(columns: Iterable[Column]) -> "pa.Schema":
    import pyarrow as pa

    return pa.schema([(column.name, column.type) for column in columns])


CAUSES = (
    Column("idle_host_ns", "ns", "Idle because the next op had not been asked for yet.", "host"),
    Column(
        "idle_launch_ns", "ns", "Idle while the host was in the next op's launch call.", "launch"
    ),
    Column(
        "idle_queued_ns",
        "ns",
        "Idle after the launch returned: held by a dependency, the driver or the hardware.",
        "queued",
    ),
    Column("idle_unknown_ns", "ns", "Idle before an op with no launch record.", "unknown"),
)
HOST_PARTS = (
    Column(
        "idle_sync_ns",
        "ns",
        "The part of `idle_host_ns` that the launching thread spent in a waiting call: a "
        "synchronise, or a copy that is not asynchronous.",
        "sync",
    ),
    Column(
        "idle_alloc_ns",
        "ns",
        "The part of `idle_host_ns` that the launching thread spent allocating, freeing or loading "
        "modules.",
        "alloc",
    ),
)
