"""The few large figures at the top of a page."""

from gputrace.comparison import Comparison
from gputrace.model.units import format_time
from gputrace.render.html.chart import rows_of
from gputrace.results import Results

Tile = tuple[str, str]
"""A figure, and what it is."""


def trace_tiles(results: Results) -> list[Tile]:
    devices = rows_of(results, "devices")
    span = sum(row["span_ns"] for row in devices)
    if not span or "stream" in devices[0]:
        return []

    def share(column: str) -> str:
        return f"{sum(row[column] for row in devices) / span:.1%}"

    several = len(devices) > 1
    return [
        (
            format_time(max(row["span_ns"] for row in devices)),
            f"longest span of {len(devices):,} GPUs" if several else "span of the GPU",
        ),
        (share("compute_ns"), "compute, of span"),
        (share("exposed_comm_ns"), "exposed communication"),
        (share("exposed_memory_ns"), "exposed memory"),
        (share("idle_ns"), "idle"),
        (f"{sum(row['ops'] for row in devices):,}", "GPU ops"),
    ]


def diff_tiles(comparison: Comparison) -> list[Tile]:
    tiles = []
    for span in rows_of(comparison, "span")[:1]:
        each = " per step" * comparison.per_step
        tiles += [(format_time(span[f"{s}_ns"]), f"span{each} {s}") for s in ("before", "after")]
        tiles.append((f"{span['change_pct_of_before']:+.1f}%", "change"))
    statuses = [row["status"] for row in rows_of(comparison, "kernels")]
    return tiles + [(f"{statuses.count(s):,}", f"{s} kernels") for s in ("new", "vanished")]
