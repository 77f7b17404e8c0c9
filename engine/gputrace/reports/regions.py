"""Region time minus kernel and data time: `regions` and `operators`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import to_arrow
from gputrace.model.columns import Column
from gputrace.model.rows import depth_first
from gputrace.reports.common_columns import CAUSES, LEVEL
from gputrace.reports.selection import Selection
from gputrace.reports.spec import Merger, Report
from gputrace.runtime.sql import sql_file
from gputrace.timeline.nesting import find_paths
from gputrace.timeline.ownership import Ownership
from gputrace.timeline.ranges import load_ranges
from gputrace.timeline.view import View

MEASURED = (
    "count",
    "ops",
    "host_ns",
    "region_ns",
    "kernel_ns",
    "data_ns",
    *(c.name for c in CAUSES),
)

_PARTIAL = pa.schema(
    dict.fromkeys(("by_path", "name", "parent"), pa.large_string())
    | dict.fromkeys(
        ("by_process", "level", *MEASURED, "inner_region_ns", "inner_kernel_ns"), pa.int64()
    )
)


def _reduce_regions(selection: Selection) -> dict[str, pa.Table]:
    partials = selection.stack(lambda view: _measure(selection, view, "regions"), _PARTIAL)
    return {"region_partials": partials, "region_totals": selection.totals("region_totals")}


def _reduce_operators(selection: Selection) -> dict[str, pa.Table]:
    partials = selection.stack(lambda view: _measure(selection, view, "operators"), _PARTIAL)
    return {"operator_partials": partials, "operator_totals": selection.totals("region_totals")[:0]}


def _measure(selection: Selection, view: View, table: str) -> list[pa.Table]:
    ranges = load_ranges(view, table)
    if not ranges:
        return []
    names = selection.range_names.group(view, table, ranges)
    columns = {"name": names}
    if "path" in view.options.keys:
        paths = find_paths(ranges)
        texts = pa.array(paths.texts(names.to_pylist()), pa.large_string())
        children = load_ranges(view, table)  # Counted towards their parents, for self time.
        children["group"] = view.space.take(paths.parents.astype(np.int32), paths.of_range, -1)
        inner = Ownership(view, children).measure(len(texts))
        ranges["group"] = paths.of_range
        columns = {
            "name": names.take(to_arrow(paths.names)),
            "by_path": texts,
            "parent": texts.take(to_arrow(paths.parents, paths.parents >= 0)),
            "level": to_arrow(paths.levels),
            **{f"inner_{name}": to_arrow(inner[name]) for name in ("region_ns", "kernel_ns")},
        }
    groups = len(columns["name"])
    measured = Ownership(view, ranges).measure(groups)
    columns |= {name: to_arrow(values) for name, values in measured.items()}
    if "process" in view.options.keys:
        columns["by_process"] = pa.repeat(pa.scalar(view.process, pa.int64()), groups)
    filled = [columns.get(field.name, pa.nulls(groups, field.type)) for field in _PARTIAL]
    visible = (measured["count"] > 0) | (measured["region_ns"] > 0) | (measured["ops"] > 0)
    return [pa.table(filled, schema=_PARTIAL).filter(to_arrow(visible))]


def _merge(kind: str) -> Callable[[Merger], pa.Table]:
    def merge(merger: Merger) -> pa.Table:
        rows = merger.query(sql_file(__file__, "regions").replace("FROM range_", f"FROM {kind}_"))
        if "path" not in merger.options.keys:
            return rows
        place = list(
            zip(*(rows[key].to_pylist() for key in ("by_source", "by_process")), strict=True)
        )
        paths, parents = (
            list(zip(place, rows[name].to_pylist(), strict=True)) for name in ("by_path", "parent")
        )
        return rows.take(pa.array(depth_first(paths, parents), pa.int64()))

    return merge


TIME_SPLIT = (
    Column("ops", "count", "The ops that it owns, each once: those whose launch starts inside it."),
    Column("host_ns", "ns", "The summed durations of its instances on the host."),
    Column(
        "region_ns",
        "ns",
        "The time that its extents cover. An extent is a host interval, widened to cover the ops "
        "that it owns.",
    ),
    Column("kernel_ns", "ns", "The time in which a kernel that it owns ran."),
    Column("data_ns", "ns", "The time in which only copies and memsets that it owns ran."),
    Column("gap_ns", "ns", "`region_ns` minus `kernel_ns` and `data_ns`."),
    Column(
        "other_work_ns",
        "ns",
        "The part of the gap spent behind work that it does not own: normal in asynchronous code.",
        "other work",
    ),
    Column("idle_ns", "ns", "The part of the gap in which no device of the process ran anything."),
    *CAUSES,
)

_COLUMNS = (
    Column("name", "name", "The region's name, without counters unless `--raw-names`."),
    Column("count", "count", "Its instances."),
    *TIME_SPLIT,
    Column("gap_per_entry_ns", "ns", "`gap_ns` over `count`.", "gap/entry", fractional=True),
    Column("gap_pct_of_region", "percent", "`gap_ns` over `region_ns`.", "% gap"),
    replace(LEVEL, only_by="path"),
    Column("self_ns", "ns", "`region_ns` less what its children's extents cover.", only_by="path"),
    Column("self_kernel_ns", "ns", "`kernel_ns` less that of its children.", only_by="path"),
)

REGIONS = Report(
    "regions",
    "Each named host range's time, split into kernel, data and gap. Rows include their children.",
    (
        *_COLUMNS,
        Column("file", "text", "OpenACC logs only: the source file."),
        Column("function", "text", "OpenACC logs only: the function."),
        Column("line", "id", "OpenACC logs only: the line."),
        Column("init_ns", "ns", "OpenACC logs only: start-up time, which is not in `region_ns`."),
    ),
    _merge("region"),
    shown=(
        *("name", "count", "region_ns", "self_ns", "kernel_ns", "data_ns", "gap_ns", "idle_ns"),
        *("gap_per_entry_ns", "gap_pct_of_region"),
    ),
    footer="region = kernel + data + gap. % gap: of the region. idle: the gap with no GPU work.",
    reductions=(_reduce_regions,),
    reads=("timeline", "totals"),
    by=("source", "process", "path"),
)

OPERATORS = replace(
    REGIONS,
    name="operators",
    summary="The same as `regions`, over framework operators such as `aten::mm`.",
    columns=_COLUMNS,
    merge=_merge("operator"),
    reductions=(_reduce_operators,),
    reads=("timeline",),
)
