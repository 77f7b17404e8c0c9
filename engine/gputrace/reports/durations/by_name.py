"""Statistics by name: `kernels`, `memory`, `api`, `combined` and `gpu_work`."""

from gputrace.model.columns import Column
from gputrace.reports.common_columns import OP_GROUPINGS, PCT_OF_SPAN, SHARE, statistics
from gputrace.reports.durations.partials import (
    CALL_PARTIALS,
    KERNEL_PARTIALS,
    KERNEL_TOTALS,
    MEMORY_PARTIALS,
    SIZE_PARTIALS,
    SPANS,
)
from gputrace.reports.durations.profiled import PROFILED_ROWS, or_profiled
from gputrace.reports.durations.summaries import SUMMARY_PARTIALS, with_summaries
from gputrace.reports.spec import Merge, Report, merge_in_sql
from gputrace.runtime.sql import Sql
from gputrace_kernels.intervals import SHARE_PARTS

_COUNT = Column("count", "count", "How many there were.")
_STATISTICS = (_COUNT, *statistics("durations"))
_RELATIONS = {
    "api": "call_statistics",
    "kernel": "kernel_statistics",
    "memory": "memory_statistics",
}

KERNEL_NAME = Column("name", "name", "The kernel's name, in the style of `--names`.")
PCT_OF_KERNEL_TIME = Column(
    "pct_of_kernel_time",
    "percent",
    "`total_ns` over the summed durations of all kernels: the Time(%) of the nsys kernel summary.",
    "% kernel",
)
PCT_OF_GPU_TIME = Column(
    "pct_of_gpu_time",
    "percent",
    "`total_ns` over the summed durations of all GPU work: kernels, copies and memsets.",
    "% gpu",
)
PCT_OF_LISTED_TIME = Column(
    "pct_of_listed_time",
    "percent",
    "`total_ns` over the summed durations of all calls, kernels, copies and memsets. Calls overlap "
    "the work they wait for, so this is no share of elapsed time.",
    "% listed",
)

KERNELS = Report(
    "kernels",
    "Kernel durations, by name.",
    (
        KERNEL_NAME,
        *_STATISTICS,
        PCT_OF_KERNEL_TIME,
        PCT_OF_GPU_TIME,
        SHARE,
        PCT_OF_SPAN,
        Column("elapsed_ns", "ns", "OpenACC logs only: the kernel's time as the host saw it."),
        Column(
            "launch_overhead_ns",
            "ns",
            "OpenACC logs only: `elapsed_ns` minus `total_ns`.",
            "overhead",
        ),
        Column(
            "migrated_bytes",
            "bytes",
            "The unified memory that began to migrate, in any direction, while it ran. Null if "
            "there are no migrations at all.",
            "migrated",
        ),
    ),
    merge=or_profiled(
        with_summaries(merge_in_sql(__file__, "kernels", share_parts=SHARE_PARTS), "kernel")
    ),
    shown=(
        "name",
        "count",
        "total_ns",
        "median_ns",
        "elapsed_ns",
        "launch_overhead_ns",
        "migrated_bytes",
        "pct_of_kernel_time",
        "pct_of_gpu_time",
        "pct_of_span",
    ),
    footer="% kernel: of summed kernel time. % gpu: of all GPU work. % span: of elapsed time.",
    partials=(
        KERNEL_PARTIALS,
        KERNEL_TOTALS,
        MEMORY_PARTIALS,
        SPANS,
        *SUMMARY_PARTIALS,
        PROFILED_ROWS,
    ),
    needs=("ops",),
    explained_by="shares",
    drawing="total_bars",
    reads=("timeline", "totals", "summary", "metrics"),
    by=OP_GROUPINGS,
)

MEMORY = Report(
    "memory",
    "Copies by direction, and memsets.",
    (
        Column("name", "name", "The direction (H host, D device, A array, P peer), or `memset`."),
        *_STATISTICS,
        Column("bytes", "bytes", "The bytes moved or set; null where the trace gives no sizes."),
        Column("avg_bytes", "bytes", "The mean size.", fractional=True),
        Column("median_bytes", "bytes", "The median size.", "median size", fractional=True),
        Column("min_bytes", "bytes", "The smallest size."),
        Column("max_bytes", "bytes", "The largest size."),
        Column("stddev_bytes", "bytes", "The sample standard deviation of sizes.", fractional=True),
        Column(
            "bytes_per_second",
            "bytes/s",
            "`bytes` over the summed durations of the ops that state a size.",
            "bandwidth",
        ),
        Column(
            "pageable_bytes", "bytes", "The bytes copied from or to pageable memory.", "pageable"
        ),
        Column("pageable_ns", "ns", "The summed durations of copies from or to pageable memory."),
        SHARE,
        PCT_OF_SPAN,
    ),
    merge=with_summaries(merge_in_sql(__file__, "memory", share_parts=SHARE_PARTS), "memory"),
    shown=(
        "name",
        "count",
        "total_ns",
        "bytes",
        "median_bytes",
        "bytes_per_second",
        "pageable_bytes",
        "pct_of_span",
    ),
    footer="% span: of the devices' elapsed time, with overlapped time split evenly among ops.",
    partials=(MEMORY_PARTIALS, SIZE_PARTIALS, SPANS, *SUMMARY_PARTIALS),
    reads=("timeline", "summary"),
    needs=("ops.bytes", "ops.pageable"),
    by=(*(grouping for grouping in OP_GROUPINGS if grouping != "launch-config"), "cause"),
)

API = Report(
    "api",
    "Host calls of the GPU runtime and driver, by name.",
    (
        Column("name", "name", "The call's name."),
        *_STATISTICS,
        Column(
            "pct_of_api_time",
            "percent",
            "`total_ns` over the summed durations of all calls.",
            "% api",
        ),
    ),
    merge=with_summaries(merge_in_sql(__file__, "api"), "api"),
    shown=("name", "count", "total_ns", "median_ns", "p99_ns", "max_ns", "pct_of_api_time"),
    footer="% api: of the summed time of all calls, on all threads; waiting for the GPU counts.",
    partials=(CALL_PARTIALS, *SUMMARY_PARTIALS),
    reads=("timeline", "summary"),
    needs=("calls",),
    heading="API calls",
    by=("source", "process"),
)


def _merge_listed(*categories: str) -> Merge:
    """The statistics of these categories, in one table."""
    selects = [f"SELECT '{each}' AS category, * FROM {_RELATIONS[each]}" for each in categories]
    reads = tuple(_RELATIONS[each] for each in categories)
    listed = Sql(" UNION ALL BY NAME ".join(selects), reads)
    return with_summaries(merge_in_sql(__file__, "listed", listed=listed), *categories)


COMBINED = Report(
    "combined",
    "Calls, kernels and memory ops in one table.",
    (
        Column("name", "name", "The call, the kernel, or the direction of the copies."),
        Column("category", "text", "`api`, `kernel` or `memory`."),
        *_STATISTICS,
        PCT_OF_LISTED_TIME,
    ),
    merge=_merge_listed("api", "kernel", "memory"),
    shown=("name", "category", "count", "total_ns", "median_ns", "pct_of_listed_time"),
    footer="% listed: of calls, kernels and memory ops summed, though they overlap in time.",
    partials=(CALL_PARTIALS, KERNEL_PARTIALS, MEMORY_PARTIALS, *SUMMARY_PARTIALS),
    reads=("timeline", "summary"),
    needs=("ops", "calls"),
    explained_by="shares",
    by=("source", "process"),
)

GPU_WORK = Report(
    "gpu_work",
    "Kernels and memory ops in one table.",
    (
        Column("name", "name", "The kernel, or the direction of the copies."),
        Column("category", "text", "`kernel` or `memory`."),
        *_STATISTICS,
        PCT_OF_GPU_TIME,
    ),
    merge=_merge_listed("kernel", "memory"),
    shown=("name", "category", "count", "total_ns", "median_ns", "pct_of_gpu_time"),
    footer="% gpu: of kernels and memory ops summed, though they may overlap in time.",
    partials=(KERNEL_PARTIALS, MEMORY_PARTIALS, *SUMMARY_PARTIALS),
    reads=("timeline", "summary"),
    needs=("ops",),
    explained_by="shares",
    heading="GPU work",
    by=("source", "process", "device"),
)
