"""`steps`: each instance of the region that a job repeats."""

import re

import numpy as np
import pyarrow as pa

from gputrace.errors import UsageError
from gputrace.model.arrays import Array, to_arrow, to_numpy
from gputrace.model.columns import Column
from gputrace.reports.common_columns import KEYS
from gputrace.reports.regions import MEASURED, TIME_SPLIT
from gputrace.reports.selection import Selection
from gputrace.reports.spec import Merger, Report
from gputrace.reports.within import instances
from gputrace.runtime.sql import sql_file
from gputrace.timeline.events import Rows
from gputrace.timeline.ownership import Ownership
from gputrace.timeline.ranges import load_ranges
from gputrace.timeline.view import View

OUTLIER_RATIO = 1.25

_PYTORCH_STEP = "ProfilerStep"
_STEP_WORD = re.compile(r"(?<![a-z])(step|iter|iteration|batch|timestep)(?![a-z])", re.IGNORECASE)
_LEAST_COVERAGE = 0.25
_PARTIAL = pa.schema(
    {"name": pa.large_string()}
    | dict.fromkeys(("process", "index", "start_ns", "at_ns", *MEASURED), pa.int64())
)


def _reduce(selection: Selection) -> dict[str, pa.Table]:
    return {"step_partials": selection.stack(lambda view: _measure(selection, view), _PARTIAL)}


def _measure(selection: Selection, view: View) -> list[pa.Table]:
    ranges, names = load_ranges(view, "regions"), selection.range_names
    if view.options.step is None:
        places = _guess(selection, view, ranges)
    else:
        places = instances(view, names, ranges, view.options.step)
    if not len(places):
        return []
    starts, indexes = ranges["start"][places], np.arange(len(places))
    ranges["group"] = view.space.full(len(ranges), -1, np.int32)
    ranges["group"][places] = indexes
    measured = Ownership(view, ranges).measure(len(places))
    numbers = measured | {"index": indexes, "start_ns": starts, "at_ns": starts - selection.zero_ns}
    columns = {name: to_arrow(values) for name, values in numbers.items()} | {
        "name": names.raw(view, "regions", ranges, places),
        "process": pa.repeat(pa.scalar(view.process, pa.int64()), len(places)),
    }
    return [pa.table(columns).select(_PARTIAL.names).filter(to_arrow(measured["count"] > 0))]


def _guess(selection: Selection, view: View, ranges: Rows) -> Array:
    """ProfilerStep; else, of the main repeated regions that own ops, the longest with a word such
    as "step" in its name; else the longest."""
    folded = selection.range_names.folded
    names = folded.dictionary.to_pylist()
    probe = load_ranges(view, "regions")
    probe["group"] = groups = view.space.take(to_numpy(folded.indices), ranges["name_id"])
    measured = Ownership(view.over_all_time(), probe).measure(len(names))
    counts, times = measured["count"], measured["region_ns"]
    # Under emit_nvtx, operators such as aten::mm are regions too.
    repeated = (counts > 1) & np.array(["::" not in name for name in names], np.bool_)
    repeated &= (measured["ops"] > 0) | (not measured["ops"].any())
    repeated &= times >= _LEAST_COVERAGE * times[repeated].max(initial=0)
    is_pytorch = np.array([name == _PYTORCH_STEP for name in names], np.bool_) & (counts > 0)
    worded = np.array([bool(_STEP_WORD.search(name)) for name in names], np.bool_)
    for candidates in (is_pytorch, repeated & worded, repeated):
        if candidates.any():
            chosen = np.where(candidates, times, -1).argmax()
            places = view.space.where(groups == chosen)
            view.space.sort(ranges["start"][places], places)
            return places
    return np.empty(0, np.int32)


def _merge(merger: Merger) -> pa.Table:
    rows = merger.query(sql_file(__file__, "steps"), outlier_ratio=OUTLIER_RATIO)
    if not len(rows) and merger.options.step is not None and not merger.options.windowed:
        raise UsageError(f"--step: no region is named {merger.options.step!r}; see -r regions")
    if not len(rows):
        merger.note("no_steps", 1, "No repeated region was found. Name one with --step.")
    return rows


STEPS = Report(
    "steps",
    "Each instance of the step region: ProfilerStep, the main repeated region, or `--step`.",
    (
        *(KEYS["source"], KEYS["process"]),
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
    _merge,
    shown=(
        *("source", "process", "index", "name", "region_ns", "kernel_ns", "data_ns", "idle_ns"),
        *("pct_of_median_step", "worst", "outlier"),
    ),
    footer="% median: of the median step of the same process.",
    reductions=(_reduce,),
)
