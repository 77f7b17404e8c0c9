"""`steps`: each instance of the region that a job repeats."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from statistics import median
from typing import Any

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow
from gputrace.model.columns import Column
from gputrace.model.frameworks import SERVING_PHASES, SERVING_STEP
from gputrace.model.groupings import PROCESS, SOURCE
from gputrace.model.units import counted, format_time
from gputrace.reports.regions.by_name import TIME_SPLIT
from gputrace.reports.regions.step_flops import FLOP_SUMS, measure_flops
from gputrace.reports.spec import Extract, Merger, Report
from gputrace.runtime.sql import sql_file
from gputrace.timeline.backlog import backlog_end
from gputrace.timeline.instances import Instances, serving_phases
from gputrace.timeline.op_labels import COMMUNICATION, COMPUTE
from gputrace.timeline.ownership import MEASURED, Ownership
from gputrace.timeline.process import Process
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.steps import find_steps, no_such_step
from gputrace.timeline.tally import Tally
from gputrace.timeline.window import Window

OUTLIER_RATIO = 1.25
_NOTABLE_BACKLOG = 0.05
"""Of a step."""

_SUMMARISED = (
    *("source", "process", "index", "phase", "outlier", "guessed"),
    *("elapsed_at_ns", "elapsed_ns", "backlog_ns"),
)

_PLACE = ("process", "index", "start_ns", "at_ns", "elapsed_at_ns")
_PARTS = ("backlog_ns", "compute_ns", "exposed_comm_ns")
_SCHEMA = pa.schema(
    {"name": pa.large_string(), "phase": pa.large_string(), "guessed": pa.bool_()}
    | dict.fromkeys((*_PLACE, *MEASURED, *_PARTS, *FLOP_SUMS), pa.int64())
)


def _extract(selection: Selection) -> pa.Table:
    steps, guessed = find_steps(selection)
    tables = selection.for_processes(partial(_tables, selection, steps, guessed), list(steps))
    return pa.concat_tables([_SCHEMA.empty_table(), *tables])


def _tables(
    selection: Selection, steps: Instances, guessed: set[Process], processes: Sequence[Process]
) -> Iterator[pa.Table]:
    for process, tallies in selection.sweep_by_process(partial(_measure, steps), processes):
        measured = Tally.total(tallies)
        measured = measured.take(np.flatnonzero(measured.sums["count"]))
        instances = steps[process].take(measured.integers("index"))
        columns = measured.columns() | {
            "name": process.names.raw(instances),
            "phase": serving_phases(process, instances).to_arrow().dictionary_decode(),
            "guessed": pa.repeat(process in guessed, len(instances)),
            "start_ns": to_arrow(instances["start"]),
            "at_ns": to_arrow(instances["start"] - selection.store.manifest.zero_ns),
        }
        yield pa.table(columns, schema=_SCHEMA)


def _measure(steps: Instances, piece: Slice) -> Tally:
    instances = piece.among(steps[piece.process])
    each_alone = np.arange(len(instances), dtype=np.int32)
    measured = Ownership(piece, instances).measure(each_alone, len(instances))
    starts, ends = piece.done(instances["start"]), piece.done(instances["end"])
    measured["elapsed_at_ns"] = np.where(measured["count"], starts - piece.zero_ns, 0)
    backlog_ends = np.maximum(starts, np.minimum(ends, backlog_end(piece.process)))
    measured["backlog_ns"] = piece.own_time.overlap(starts, backlog_ends)
    compute = _running(piece, starts, ends, COMPUTE)
    measured["compute_ns"] = compute
    measured["exposed_comm_ns"] = _running(piece, starts, ends, COMPUTE | COMMUNICATION) - compute
    measured |= measure_flops(piece, instances)
    return Tally.of({"process": piece.process.key, "index": instances["index"]}, measured)


def _running(piece: Slice, starts: Array, ends: Array, classes: int) -> Array:
    """The time in each step's stretch in which ops of these classes ran, summed over devices."""
    lengths = np.zeros(len(starts), np.int64)
    for device in piece.devices:
        ops = device.where(piece.classes[device["place"]] & classes)
        running = Window.of_events(ops).inside(piece.own_time)
        lengths += running.overlap(starts, ends)
    return lengths


def _summary(steps: pa.Table) -> str:
    rows = steps.select(_SUMMARISED).to_pylist()
    by_phase = defaultdict(list)
    for row in rows:
        by_phase[row["phase"]].append(row)
    if by_phase.keys() - {None}:
        lines = [
            _about_steps(by_phase[phase], f"{phase or 'other'} step")
            for phase in (*SERVING_PHASES, None)
            if phase in by_phase
        ]
        lines += _about_backlog(rows)
        return "\n".join([*lines, f"--owned-by takes a phase, or {SERVING_STEP}/INDEX."])
    sentences = []
    if any(row["guessed"] for row in rows):
        sentences.append("The step region is guessed; --step names another.")
        sentences += _about_period(rows)
    if len(rows) > 1:
        sentences.append(_about_steps(rows, "step"))
    sentences += _about_backlog(rows)
    return " ".join(sentences)


def _about_period(rows: list[dict[str, Any]]) -> Iterator[str]:
    """A guess may fall on a part of each iteration, such as its backward pass."""
    periods = [
        later["elapsed_at_ns"] - earlier["elapsed_at_ns"]
        for earlier, later in pairwise(rows)
        if (later["source"], later["process"]) == (earlier["source"], earlier["process"])
        and later["index"] == earlier["index"] + 1
    ]
    if periods and median(periods) > OUTLIER_RATIO * median(row["elapsed_ns"] for row in rows):
        period = format_time(median(periods))
        yield f"One begins every {period}, so it may be only a part of the iteration."


def _about_backlog(rows: list[dict[str, Any]]) -> Iterator[str]:
    row = max(rows, key=lambda row: row["backlog_ns"], default=None)
    if row and row["backlog_ns"] > _NOTABLE_BACKLOG * row["elapsed_ns"]:
        yield (
            f"Index {row['index']} includes {format_time(row['backlog_ns'])} of work from before "
            f"the capture, and takes {format_time(row['elapsed_ns'] - row['backlog_ns'])} itself."
        )


def _about_steps(rows: list[dict[str, Any]], noun: str) -> str:
    middle = format_time(median(row["elapsed_ns"] for row in rows))
    if len(rows) == 1:
        return f"The one {noun} takes {middle}."
    worst = max(rows, key=lambda row: row["elapsed_ns"])
    outliers = Counter(row["outlier"] for row in rows)
    return (
        f"Of {counted(len(rows), noun)} the median takes {middle}; the worst, index "
        f"{worst['index']}, {format_time(worst['elapsed_ns'])}. Outliers: {outliers['warm-up']} "
        f"warm-up, {outliers['slow']} slow."
    )


def _merge(merger: Merger) -> pa.Table:
    rows = merger.query(sql_file(__file__, "steps"), outlier_ratio=OUTLIER_RATIO)
    if not len(rows) and merger.options.step is not None and not merger.options.windowed:
        raise no_such_step(merger.options.step)
    if not len(rows):
        merger.note("no_steps", 1)
    return rows


STEPS = Report(
    "steps",
    "Each step: of vLLM or SGLang, a ProfilerStep, the main repeated region, or `--step`.",
    (
        SOURCE.column,
        PROCESS.column,
        Column("name", "name", "The instance's name, as recorded."),
        Column(
            "index",
            "id",
            "Its place in its process, from 0, as `--within NAME/INDEX` takes it. For the steps "
            f"of vLLM and SGLang, NAME is `{SERVING_STEP}`.",
        ),
        Column("start_ns", "instant", "When it starts on the host, on the trace's own clock."),
        Column(
            "at_ns", "instant", "The same, counted from the viewer's zero, as `--start` takes it."
        ),
        Column(
            "elapsed_at_ns",
            "instant",
            "When the work asked for before it was done, counted from the viewer's zero.",
        ),
        *TIME_SPLIT,
        Column(
            "median_ns",
            "ns",
            "The median `elapsed_ns` of its process and phase.",
            fractional=True,
        ),
        Column("pct_of_median_step", "percent", "`elapsed_ns` over `median_ns`.", "% median"),
        Column("worst", "flag", "Whether it is its process's longest step of that phase."),
        Column(
            "outlier",
            "text",
            f"Over {OUTLIER_RATIO} times the median: `warm-up` "
            "if every earlier step of that phase is too, else `slow`. It is also `slow` if a "
            "quarter of the steps, and at least two, come later and are about as slow.",
        ),
        Column("guessed", "flag", "Whether no framework or `--step` named the step region."),
        Column("phase", "text", "`prefill`, `decode` or `mixed`, where its name says so."),
        Column(
            "compute_ns",
            "ns",
            "The part of its elapsed time in which any compute kernel ran, summed over the "
            "process's devices.",
        ),
        Column(
            "exposed_comm_ns",
            "ns",
            "The same, for communication that ran while its device ran no compute kernel.",
        ),
        Column("flops", "flops", "Of its operators that have a row in the report `flops`."),
        Column(
            "flops_per_second",
            "flops/s",
            "`flops` over `elapsed_ns` less `backlog_ns`, without operators whose kernels were "
            "lost. Null if the window cuts the step.",
            "rate",
        ),
        Column(
            "backlog_ns",
            "ns",
            "The part of its elapsed time in which the GPU was finishing work that was launched "
            "before the capture.",
        ),
    ),
    merge=_merge,
    shown=(
        "source",
        "process",
        "index",
        "name",
        "phase",
        "at_ns",
        "elapsed_ns",
        "compute_ns",
        "exposed_comm_ns",
        "data_ns",
        "elapsed_idle_ns",
        "flops_per_second",
        "pct_of_median_step",
        "worst",
        "outlier",
    ),
    footer=(
        "elapsed: what the step cost the run. % median: of its process and phase. "
        "rate: of the operators in -r flops, so without graphs and custom kernels."
    ),
    partials=(Extract("step_partials", _extract, schema=lambda keys: _SCHEMA),),
    needs=("ops", "calls", "regions"),
    remark=_summary,
)
