"""The `source` report: a source page's instruction rows, summed up to source lines."""

from collections.abc import Iterator

import pyarrow as pa

from gputrace.model.columns import Column
from gputrace.reports.hardware.figures import KERNEL_NAME, table_of
from gputrace.reports.hardware.launches import GROUPINGS, captured, launch_keys
from gputrace.reports.spec import Extract, Merger, Report
from gputrace.runtime.sql import sql_file
from gputrace.timeline.selection import Selection


def _extract(selection: Selection) -> Iterator[pa.Table]:
    if any(captured(selection)["has_lines"].to_pylist()):
        yield selection.query(sql_file(__file__, "line_sums"), launches=launch_keys(selection))


def _merge(merger: Merger) -> pa.Table:
    if not merger.has_partial("line_sums"):
        return table_of([], REPORT.columns)
    rows = merger.query(sql_file(__file__, "source"))
    if unplaced := rows["line"].null_count:
        merger.note("no_source_lines", unplaced)
    return rows


REPORT = Report(
    name="source",
    summary="The source lines of each kernel, by how often a warp was found there.",
    columns=(
        KERNEL_NAME,
        Column("file", "name", "The source file."),
        Column("line", "id", "The line in that file."),
        Column("address", "text", "The address of an instruction that has no source line."),
        Column("code", "prose", "The text of the line, or else of the instruction."),
        Column("instructions", "count", "Machine instructions that the line was compiled to."),
        Column("samples", "count", "Samples that found a warp at this line, stalled or not."),
        Column(
            "pct_of_samples",
            "percent",
            "This line's share of the samples of all lines of its kernel.",
            "% samples",
        ),
        Column("top_stall", "text", "The stall reason that accounts for most warp cycles here."),
        Column(
            "instructions_executed",
            "count",
            "Executions of the line's instructions, counted once per warp.",
            "executed",
        ),
        Column(
            "active_threads_per_warp",
            "number",
            "Threads that take part in the average warp instruction, out of 32.",
        ),
        Column("excess_sectors", "count", "Global memory sectors beyond a coalesced access's."),
        Column("excess_wavefronts", "count", "Shared memory wavefronts due to bank conflicts."),
    ),
    merge=_merge,
    shown=("name", "file", "line", "pct_of_samples", "top_stall", "instructions_executed", "code"),
    footer="% is of that kernel's samples. A wait shows at the line that needs the result.",
    partials=(Extract("line_sums", _extract, reads="metrics"),),
    reads=("metrics",),
    needs=("metrics",),
    only_with_rows=True,
    by=GROUPINGS,
    matched=("name", "file", "code"),
)
