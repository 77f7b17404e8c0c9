"""One step with far more work than any other, which the rest of the findings then describe."""

import shlex
from collections.abc import Iterator

import numpy as np

from gputrace.model.conventions import PYTORCH_STEP
from gputrace.model.groupings import Keys
from gputrace.model.units import format_time
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.spec import Sweep
from gputrace.reports.wording import quoted
from gputrace.timeline.nesting import innermost_open, nesting_order
from gputrace.timeline.op_labels import COMPUTE
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import Texts

LEAST_STEPS = 3
LEAST_RATIO = 2
"""Of its compute time to that of every other step."""

_STEP_NAME = rf"^{PYTORCH_STEP}#\d+$"


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    """Communication is left out, since its time may be a wait for another rank."""
    if piece.options.narrowed:  # The steps that a window cuts would seem short.
        return
    steps = piece.names.named(piece.regions, _STEP_NAME)
    if not steps:
        return
    # On any thread, since the backward pass has its own.
    launches = piece.launches
    step_of_op = np.full(len(piece.ops), -1, np.int32)
    step_of_op[launches["op"]] = innermost_open(steps, nesting_order(steps), launches["start"])
    times = np.zeros(len(steps), np.int64)
    for device in piece.devices:
        ops = device.where(piece.classes[device["place"]] == COMPUTE)
        owners = step_of_op[ops["place"]]
        times += piece.own_time.overlap_by_group(ops["start"], ops["end"], owners, len(steps))
    names = Texts(steps["name_id"], piece.names.texts)
    yield Tally.of({"process": piece.process.key, "name": names}, {"compute_ns": times})


STEP_WORK = Sweep("step_work", _measure, ("process", "compute_ns"), ("name",), grouped=False)


def unusual_step(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.merger.has_partial(STEP_WORK.name):
        return
    processes = evidence.query("unusual_step", least_steps=LEAST_STEPS, least_ratio=LEAST_RATIO)
    extra = sum(row["extra_ns"] for row in processes)
    if not evidence.notable(extra):
        return
    worst = processes[0]
    whose = f" in {evidence.process_name(worst)}" if evidence.has_ranks else ""
    yield Finding(
        rule="unusual_step",
        at_stake_ns=extra,
        text=(
            f"{quoted(worst['name'])}{whose} computes for {format_time(worst['compute_ns'])}, and "
            f"the median of {worst['steps']:,} steps for {format_time(worst['usual_ns'])}. Such "
            f"extra work takes {evidence.stake(extra)}, and counts in every other finding."
        ),
        remedy="If it is a one-off, such as autotuning or an evaluation, judge a usual step.",
        command=f"--owned-by={shlex.quote(worst['usual_name'])}",
        rests_on=("busy_ns",),
    )
