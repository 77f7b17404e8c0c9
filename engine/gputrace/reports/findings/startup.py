"""Start-up that is the largest part of a capture.

    capture   |------------ start-up ------------|-- main work --|-- after --|
    calls        cudaMalloc......   first launch..
    GPU                          a                b  a b a b a b

The main work begins with the first op. After a slow first pass, it begins with the first run of a
later one.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import distinct_values, order_by
from gputrace.model.conventions import ALLOCATING_CALL, WAITING_CALL
from gputrace.model.group_by import number_rows
from gputrace.model.groupings import Keys
from gputrace.model.tables import Kind
from gputrace.model.units import format_instant, format_time
from gputrace.reports.durations.partials import durations
from gputrace.reports.finding import Finding, Moment
from gputrace.reports.findings.evidence import Evidence, is_notable
from gputrace.reports.spec import Row, Search
from gputrace.reports.wording import quoted
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.steps import steps_of_framework
from gputrace.timeline.tally import Tally
from gputrace.timeline.window import Window
from gputrace_kernels.arrays import FAR

SHORTEST_START_UP_NS = 10_000_000
SLOW_CALL_NS = 1_000_000
WARM_UP_SLOWDOWN = 5
"""A first pass is warm-up if the GPU is this many times busier after it."""
MANY_OPS = 10
RUNNING_STEPS = 2

_NO_SET_UP = f"{WAITING_CALL}|Memcpy"
_TIMES = ("start_up_ns", "in_span_ns", "work_ns", "capture_ns", "set_up_ns", "profiler_ns")
_SCHEMA = pa.schema(
    {"dominates": pa.bool_(), "call": pa.string()} | dict.fromkeys((*_TIMES, "process"), pa.int64())
)


def _stretches(piece: Slice, keys: Keys) -> Iterator[Tally]:
    """The slice's ops, cut at the first of each name. So they are cut at every first of all."""
    ops = piece.ops.where(piece.counted)
    if piece.options.narrowed or not ops:
        return
    _, firsts = number_rows([ops["name_id"]], len(ops))
    firsts = np.sort(firsts)
    lengths = durations(ops)
    sums = {
        "ops": np.diff(firsts, append=len(ops)),
        "op_ns": np.add.reduceat(lengths, firsts),
        "kernel_ns": np.add.reduceat(np.where(ops["kind"] == Kind.KERNEL, lengths, 0), firsts),
    }
    row_keys = {name: ops[name][firsts] for name in ("start", "id", "name_id")}
    yield Tally.of({"process": piece.process.key, **row_keys}, sums)


def _study(selection: Selection, total: Tally) -> pa.Table:
    stretches = Rows.of(**{name: total.integers(name) for name in total.keys}, **total.sums)
    stretches = stretches.take(order_by(stretches["start"], stretches["id"]))
    process_of_key = {process.key: process for process in selection.processes}
    own_stretches = {process_of_key[own["process"][0]]: own for own in stretches.split("process")}

    def start_ups(processes: Sequence[Process]) -> Iterator[dict[str, Any]]:
        return (_start_up(selection, process, own_stretches[process]) for process in processes)

    rows = list(selection.for_processes(start_ups, list(own_stretches)))
    return pa.Table.from_pylist(rows, _SCHEMA)


def _start_up(selection: Selection, process: Process, stretches: Rows) -> dict[str, Any]:
    manifest = selection.store.manifest
    zero = manifest.zero_ns
    first_op = int(stretches["start"][0])
    last_op = process.runs["ops"].last_end
    _, last_event = process.extent(without=("profiler_work",))
    end = max(zero + (manifest.duration_ns or 0), last_event)
    place = _first_of_main_work(stretches, last_op)
    main = int(stretches["start"][place])
    row: dict[str, Any] = {
        "process": process.id,
        "dominates": False,
        "start_up_ns": main - zero,
        "in_span_ns": main - first_op,
        "work_ns": last_op - main,
        "capture_ns": end - zero,
    }
    to_beat = max(last_op - main, end - last_op, SHORTEST_START_UP_NS)
    if main - zero <= to_beat or process.faults:  # Lost work may have run earlier.
        return row
    if _was_stepping(process, (first_op + main) // 2):
        return row
    calls = _set_up_calls(process, main)
    row["set_up_ns"] = calls.total()
    start_up = Window.between(zero, main)
    profiling = Window.of_events(process.events_in("profiler_work", start_up))
    row["profiler_ns"] = profiling.inside(start_up).length
    if calls:
        name_id = max(sorted(calls), key=calls.__getitem__)
        row["call"] = process.names.texts[name_id].as_py()
    # Time with nothing on record proves nothing: a capture may begin long after its zero.
    is_setting_up = is_notable(calls.total(), main - zero)
    repeats = stretches["ops"][place:].sum() >= max(MANY_OPS, stretches["ops"][:place].sum())
    row["dominates"] = bool(is_setting_up or (repeats and main - first_op > to_beat))
    return row


def _first_of_main_work(stretches: Rows, last_op: int) -> int:
    """Its place among the stretches. Most of the kernels' time lies after it, and a third of the
    ops or more."""
    before = {
        name: np.cumsum(stretches[name]) - stretches[name] for name in ("ops", "op_ns", "kernel_ns")
    }
    is_early = 2 * before["kernel_ns"] <= stretches["kernel_ns"].sum()
    is_early &= 3 * before["ops"] <= 2 * stretches["ops"].sum()
    _, firsts = number_rows([stretches["name_id"]], len(stretches))
    starts, done = stretches["start"].tolist(), before["op_ns"].tolist()
    all_work = int(stretches["op_ns"].sum())
    main = 0
    for place in np.sort(firsts[is_early[firsts]]).tolist():
        busy_until = (done[place] - done[main]) / max(1, starts[place] - starts[main])
        busy_after = (all_work - done[place]) / max(1, last_op - starts[place])
        if WARM_UP_SLOWDOWN * busy_until < busy_after:
            main = place
    return main


def _was_stepping(process: Process, until: int) -> bool:
    """Then what looks like a first pass is a stall in the run, as when a model is recompiled."""
    ends = steps_of_framework(process)["end"]
    return bool(np.count_nonzero(ends <= until) >= RUNNING_STEPS)


def _set_up_calls(process: Process, until: int) -> Counter[int]:
    """By name id, the time in calls that allocate, load, or are slow without waiting for the GPU.
    Where calls overlap, it goes to the earlier one."""
    times: Counter[int] = Counter()
    reach = -FAR
    for calls in process.touching("calls", Window.between(-FAR, until)):
        ids = calls["name_id"]
        is_slow = (durations(calls) >= SLOW_CALL_NS) & ~process.names.match(ids, _NO_SET_UP)
        chosen = calls.where(is_slow | process.names.match(ids, ALLOCATING_CALL))
        ends = np.minimum(chosen["end"], until)
        reaches = np.maximum.accumulate(np.append(reach, ends))
        lengths = np.maximum(0, ends - np.maximum(chosen["start"], reaches[:-1]))
        reach = int(reaches[-1])
        for name_id in distinct_values(chosen["name_id"]).tolist():
            times[name_id] += int(lengths[chosen["name_id"] == name_id].sum())
    return times


START_UPS = Search("start_ups", _stretches, _study, lambda keys: _SCHEMA)


def may_be_start_up(evidence: Evidence, gap: Row) -> bool:
    """Whether it lies before the main work, or twice as much of the span follows it as precedes."""
    for row in evidence.start_ups:
        if (row["source_index"], row["process"]) == (gap["source_index"], gap["process"]):
            before = gap["at_ns"] - (row["start_up_ns"] - row["in_span_ns"])
            after = row["start_up_ns"] + row["work_ns"] - gap["at_ns"] - gap["duration_ns"]
            return bool(gap["at_ns"] < row["start_up_ns"] or 2 * before <= after)
    return False


def startup_dominates(evidence: Evidence) -> Iterator[Finding]:
    """It has time at stake only if it lies among the ops, where it decides the other figures."""
    processes = evidence.start_ups
    starting = [row for row in processes if row["dominates"]]
    if 2 * len(starting) <= len(processes):
        return
    latest = max(starting, key=lambda row: row["start_up_ns"])
    time = latest["start_up_ns"]
    whose = "" if len(processes) == 1 else " of the process that starts last"
    text = (
        f"Start-up{whose} takes {format_time(time)}, which is {time / latest['capture_ns']:.1%} of "
        f"the {format_time(latest['capture_ns'])} captured; the main GPU work after it takes "
        f"{format_time(latest['work_ns'])}."
    )
    if 100 * latest["set_up_ns"] >= time:
        text += (
            f" Allocations and slow first calls, led by {quoted(latest['call'])}, are "
            f"{format_time(latest['set_up_ns'])} of the start-up."
        )
    if is_notable(latest["profiler_ns"], time):
        text += f" The profiler's own work is {format_time(latest['profiler_ns'])} of the start-up."
    in_span = sum(row["in_span_ns"] for row in starting)
    skews_figures = evidence.notable(in_span)
    if skews_figures:
        text += (
            f" Its last {format_time(latest['in_span_ns'])} lie among the first runs of ops, and "
            "count in every other figure."
        )
    start = f"--start {format_instant(time)}"
    yield Finding(
        rule="startup_dominates",
        at_stake_ns=in_span if skews_figures else None,
        text=text,
        remedy=f"A process pays for it once: leave it out with {start}, or run for longer.",
        command=f"-r devices {start}",
        moment=Moment(
            source_index=latest["source_index"],
            process=latest["process"],
            device=None,
            start_ns=0,
            end_ns=time,
        ),
    )
