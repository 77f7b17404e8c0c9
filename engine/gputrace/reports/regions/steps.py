"""`steps`: each instance of the region that a job repeats."""

import re
from collections import Counter
from functools import partial
from statistics import median

import numpy as np
import pyarrow as pa

from gputrace.errors import UsageError
from gputrace.model.arrays import to_arrow
from gputrace.model.columns import Column
from gputrace.model.conventions import PYTORCH_STEP
from gputrace.model.groupings import PROCESS, SOURCE
from gputrace.model.units import format_time
from gputrace.reports.regions.by_name import TIME_SPLIT
from gputrace.reports.spec import Extract, Merger, Report
from gputrace.runtime.sql import sql_file
from gputrace.timeline.instances import instances_named, instances_of, places_among
from gputrace.timeline.ownership import MEASURED, Ownership
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally

OUTLIER_RATIO = 1.25

_STEP_WORD = re.compile(r"(?<![a-z])(step|iter|iteration|batch|timestep)(?![a-z])", re.IGNORECASE)
_LEAST_COVERAGE = 0.25
_SCHEMA = pa.schema(
    {"name": pa.large_string()}
    | dict.fromkeys(("process", "index", "start_ns", "at_ns", *MEASURED), pa.int64())
)


def _extract(selection: Selection) -> pa.Table:
    steps = {process: found for process, found in _find_steps(selection).items() if found}
    tables = [_SCHEMA.empty_table()]
    for process, tallies in selection.sweep_by_process(partial(_measure, steps), steps):
        measured = Tally.total(tallies)
        measured = measured.take(np.flatnonzero(measured.sums["count"]))
        instances = steps[process].take(measured.integers("index"))
        columns = measured.columns() | {
            "name": process.names.raw(instances),
            "start_ns": to_arrow(instances["start"]),
            "at_ns": to_arrow(instances["start"] - selection.store.manifest.zero_ns),
        }
        tables.append(pa.table(columns, schema=_SCHEMA))
    return pa.concat_tables(tables)


def _measure(steps: dict[Process, Rows], piece: Slice) -> Tally:
    indexes = places_among(steps[piece.process], piece.regions)
    instances = piece.regions.where(indexes >= 0)
    each_alone = np.arange(len(instances), dtype=np.int32)
    measured = Ownership(piece, instances).measure(each_alone, len(instances))
    return Tally.of({"process": piece.process.key, "index": indexes[indexes >= 0]}, measured)


def _find_steps(selection: Selection) -> dict[Process, Rows]:
    """The region that is named; else ProfilerStep; else a guess."""
    options = selection.options
    if options.step is not None:
        return {p: instances_named(p, options.step, options) for p in selection.processes}
    steps = {p: instances_of(p, p.names.folded.equals(PYTORCH_STEP)) for p in selection.processes}
    others = [process for process, found in steps.items() if not found]
    for process, slices in selection.over_all_time().sweep_by_process(_measure_names, others):
        folded = process.names.folded
        if (code := _guess(Tally.total(slices), folded.dictionary)) is not None:
            steps[process] = instances_of(process, folded.codes == code)
    return steps


def _measure_names(piece: Slice) -> Tally:
    codes, groups = np.unique(
        piece.names.folded.codes[piece.regions["name_id"]], return_inverse=True
    )
    measured = Ownership(piece, piece.regions).measure(groups.astype(np.int32), len(codes))
    return Tally.of({"code": codes}, measured)


def _guess(measured: Tally, dictionary: pa.Array) -> int | None:
    """Of the main repeated regions that own ops, the longest with a word such as "step" in its
    name; else the longest."""
    measured = measured.take(np.argsort(measured.integers("code")))
    codes, sums = measured.integers("code"), measured.sums
    names = dictionary.take(to_arrow(codes)).to_pylist()
    times = sums["region_ns"]
    # Under emit_nvtx, operators such as aten::mm are regions too.
    repeated = (sums["count"] > 1) & np.array(["::" not in name for name in names], np.bool_)
    if sums["ops"].any():
        repeated &= sums["ops"] > 0
    repeated &= times >= _LEAST_COVERAGE * times[repeated].max(initial=0)
    worded = np.array([bool(_STEP_WORD.search(name)) for name in names], np.bool_)
    for candidates in (repeated & worded, repeated):
        if candidates.any():
            return int(codes[np.where(candidates, times, -1).argmax()])
    return None


def _summary(steps: pa.Table) -> str:
    if len(steps) < 2:
        return ""
    times = steps["region_ns"].to_pylist()
    worst = steps["index"][times.index(max(times))].as_py()
    outliers = Counter(steps["outlier"].to_pylist())
    return (
        f"Of {len(steps):,} steps the median takes {format_time(median(times))}; the worst, index "
        f"{worst}, {format_time(max(times))}. Outliers: {outliers['warm-up']} warm-up, "
        f"{outliers['slow']} slow."
    )


def _merge(merger: Merger) -> pa.Table:
    rows = merger.query(sql_file(__file__, "steps"), outlier_ratio=OUTLIER_RATIO)
    if not len(rows) and merger.options.step is not None and not merger.options.windowed:
        raise UsageError(f"--step: no region is named {merger.options.step!r}; see -r regions")
    if not len(rows):
        merger.note("no_steps", 1)
    return rows


STEPS = Report(
    "steps",
    "Each instance of the step region: ProfilerStep, the main repeated region, or `--step`.",
    (
        SOURCE.column,
        PROCESS.column,
        Column("name", "name", "The instance's name, as recorded."),
        Column(
            "index", "id", "Its place in its process, from 0, as `--within NAME/INDEX` takes it."
        ),
        Column("start_ns", "ns", "When it starts on the host, on the trace's own clock."),
        Column("at_ns", "ns", "The same, counted from the viewer's zero, as `--start` takes it."),
        *TIME_SPLIT,
        Column(
            "median_ns", "ns", "The median `region_ns` of its process's steps.", fractional=True
        ),
        Column("pct_of_median_step", "percent", "`region_ns` over `median_ns`.", "% median"),
        Column("worst", "flag", "Whether it is its process's longest step."),
        Column(
            "outlier",
            "text",
            f"Over {OUTLIER_RATIO} times the median: `warm-up` "
            "if every earlier step is too, else `slow`.",
        ),
    ),
    merge=_merge,
    shown=(
        "source",
        "process",
        "index",
        "name",
        "region_ns",
        "kernel_ns",
        "data_ns",
        "idle_ns",
        "pct_of_median_step",
        "worst",
        "outlier",
    ),
    footer="% median: of the median step of the same process.",
    partials=(Extract("step_partials", _extract, schema=lambda keys: _SCHEMA),),
    needs=("ops", "calls", "regions"),
    remark=_summary,
)
