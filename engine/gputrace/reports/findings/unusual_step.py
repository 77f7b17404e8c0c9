"""One step that is far slower than any other, which the rest of the findings then describe."""

import shlex
from collections.abc import Iterator

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.conventions import PYTORCH_STEP
from gputrace.model.groupings import Keys
from gputrace.model.record import record
from gputrace.model.units import format_time
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence, total
from gputrace.reports.spec import Row, Sweep
from gputrace.reports.wording import quoted
from gputrace.timeline.gaps import explain_gaps
from gputrace.timeline.nesting import innermost_open, nesting_order
from gputrace.timeline.op_labels import COMPUTE
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import Texts
from gputrace.timeline.window import Window

LEAST_STEPS = 3

_STEP_NAME = rf"^{PYTORCH_STEP}#\d+$"


@record
class _Excess:
    """What a step may have too much of."""

    measure: str
    least_ratio: int
    """Of its time to that of every other step."""
    verb: str
    noun: str
    examples: str
    rests_on: tuple[str, ...]


_EXCESSES = (
    _Excess(
        measure="compute_ns",
        least_ratio=2,
        verb="computes",
        noun="work",
        examples="autotuning or an evaluation",
        rests_on=("busy_ns",),
    ),
    _Excess(
        measure="idle_host_ns",
        least_ratio=3,  # The span cuts off a part of the first step's, and of the last's.
        verb="leaves the GPU waiting for the host",
        noun="waiting",
        examples="a checkpoint or compiling",
        rests_on=("idle_ns", "idle_host_ns"),
    ),
)


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    if piece.options.narrowed:  # The steps that a window cuts would seem short.
        return
    if steps := piece.names.named(piece.regions, _STEP_NAME):
        names = Texts(steps["name_id"], piece.names.texts)
        times = {"compute_ns": _compute(piece, steps), "idle_host_ns": _host_idle(piece, steps)}
        yield Tally.of({"process": piece.process.key, "name": names}, times)


def _compute(piece: Slice, steps: Rows) -> Array:
    """Communication is left out, since its time may be a wait for another rank."""
    # On any thread, since the backward pass has its own.
    launches = piece.launches
    step_of_op = np.full(len(piece.ops), -1, np.int32)
    step_of_op[launches["op"]] = innermost_open(steps, nesting_order(steps), launches["start"])
    times = np.zeros(len(steps), np.int64)
    for device in piece.devices:
        ops = device.where(piece.classes[device["place"]] == COMPUTE)
        owners = step_of_op[ops["place"]]
        times += piece.own_time.overlap_by_group(ops["start"], ops["end"], owners, len(steps))
    return times


def _host_idle(piece: Slice, steps: Rows) -> Array:
    """That which passes while the host is in each step."""
    times = np.zeros(len(steps), np.int64)
    if gaps := explain_gaps(piece, ()):
        starts = piece.clock(steps["start"])
        ends = piece.clock(steps["end"])
        for own in gaps.split_by(piece.ops["device"][gaps["after"]]).values():
            idle = Window.union(own["host_start"], own["host_end"])
            times += idle.overlap(starts, ends)
    return times


STEP_TIMES = Sweep(
    "step_times", _measure, ("process", "compute_ns", "idle_host_ns"), ("name",), grouped=False
)


def unusual_step(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.merger.has_partial(STEP_TIMES.name):
        return
    rows = [row for row in evidence.query("unusual_step") if row["steps"] >= LEAST_STEPS]
    found = [finding for excess in _EXCESSES for finding in _of_excess(evidence, rows, excess)]
    if found:
        yield max(found, key=lambda finding: finding.at_stake_ns or 0)


def _of_excess(evidence: Evidence, rows: list[Row], excess: _Excess) -> Iterator[Finding]:
    processes = [
        row
        for row in rows
        if row["measure"] == excess.measure and row["ns"] >= excess.least_ratio * row["next_ns"]
    ]
    extra = total(processes, "extra_ns")
    if not evidence.notable(extra):
        return
    worst = processes[0]
    whose = f" in {evidence.process_name(worst)}" if evidence.has_ranks else ""
    yield Finding(
        rule="unusual_step",
        at_stake_ns=extra,
        text=(
            f"{quoted(worst['name'])}{whose} {excess.verb} for {format_time(worst['ns'])}, and the "
            f"median of {worst['steps']:,} steps for {format_time(worst['usual_ns'])}. Such extra "
            f"{excess.noun} takes {evidence.stake(extra)}, and counts in every other finding."
        ),
        remedy=f"If it is a one-off, such as {excess.examples}, judge a usual step.",
        command=f"--owned-by={shlex.quote(worst['usual_name'])}",
        rests_on=excess.rests_on,
    )
