"""Columns that several reports share."""

from gputrace.model.columns import Column

KEYS = {
    column.name: column
    for column in (
        Column("source", "name", "The input file."),
        Column("process", "id", "The process id. A PyTorch trace is one process."),
        Column("device", "id", "The GPU's id within its process.", "gpu"),
        Column("stream", "id", "The stream's id within its device."),
        Column("grid", "text", "The launch's blocks, as XxYxZ."),
        Column("block", "text", "The threads of a block, as XxYxZ."),
        Column("launch", "id", "The launch's correlation id, or its ID in a metrics export."),
        Column("region", "name", "The innermost region that owns the work."),
        Column("path", "name", "The names from the root down to this row, joined by ` > `."),
    )
}

DEVICE_KEYS = (KEYS["source"], KEYS["process"], KEYS["device"])
OP_GROUPINGS = (
    "source",
    "process",
    "device",
    "stream",
    "launch-config",
    "launch",
    "region",
    "path",
)

LEVEL = Column("level", "id", "The row's depth in the tree; a root is 0.")
SHARE = Column(
    "share_ns",
    "ns",
    "Each instant split evenly among the ops running on that device, so that the shares of all "
    "ops add up to busy time.",
    fractional=True,
)
PCT_OF_SPAN = Column(
    "pct_of_span",
    "percent",
    "`share_ns` over the summed spans of the devices: the part of the elapsed time.",
    "% span",
)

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


def statistics(what: str, prefix: str = "") -> tuple[Column, ...]:
    """The statistics of a set of durations, which `what` names in the plural."""
    return (
        Column(f"{prefix}total_ns", "ns", f"The sum of the {what}."),
        Column(f"{prefix}avg_ns", "ns", f"The mean of the {what}.", fractional=True),
        Column(
            f"{prefix}median_ns",
            "ns",
            f"The median of the {what}; of an even count, the mean of the middle two.",
            fractional=True,
        ),
        Column(f"{prefix}min_ns", "ns", f"The shortest of the {what}."),
        Column(f"{prefix}max_ns", "ns", f"The longest of the {what}."),
        Column(
            f"{prefix}stddev_ns",
            "ns",
            f"The sample standard deviation of the {what}; 0 for one value.",
            fractional=True,
        ),
        Column(
            f"{prefix}p99_ns",
            "ns",
            f"The shortest of the {what} that 99% of them do not exceed (nearest rank).",
        ),
    )
