"""Replaying a group of processes under each change."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from gputrace.model.arrays import Array, is_among
from gputrace.model.record import record
from gputrace.model.scales import Scale
from gputrace.reports.paths.changes import Change, ladder, scaling
from gputrace.reports.paths.inference import NOTABLE_DOUBT_PCT, count_inference
from gputrace.reports.paths.runs import Run
from gputrace.reports.paths.step_times import StepTimes
from gputrace.reports.spec import Row
from gputrace.runtime.threads import Workers
from gputrace.timeline.dependencies.loading import load_graphs
from gputrace.timeline.dependencies.memory import check_memory, replays_at_once
from gputrace.timeline.dependencies.replay import Collectives, Replay
from gputrace.timeline.instances import Instances
from gputrace.timeline.op_labels import COMMUNICATION
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.window import Window
from gputrace_kernels.arrays import FAR


@record
class Subject:
    """A process to replay."""

    source_index: int
    selection: Selection
    process: Process
    rank: int | None
    find_steps: Callable[[], tuple[Instances, set[Process]]]
    """Of its source. That may take a sweep, which should not come before a refusal."""
    members: Rows | None
    """Its ops that belong to matched collectives."""


@record
class Outcome:
    """Of a group. It can be sent to another process."""

    rows: list[Row]
    inference: Counter[str]
    circles: int
    unsplit: int
    """The runs that spend long in communication with no match."""
    has_steps: bool
    used_scales: list[str]
    """Of those with a name, the ones that apply to some op."""


@record
class _Trial:
    change: Change
    factors: list[Array]
    """For each run."""


def replay_together(group: Sequence[Subject], scales: Sequence[Scale]) -> Iterator[Outcome]:
    """Nothing if none of them has a run. With no `scales`, the changes are the `ladder`'s."""
    processes = [(each.selection, each.process) for each in group]
    needed = check_memory(processes, "what_if")
    subjects = {
        Run(each.source_index, each.selection, graph, each.rank): each
        for each, graph in zip(group, load_graphs(processes), strict=True)
        if graph
    }
    runs = list(subjects)
    if not runs:
        return
    collectives = _collectives(subjects)
    unsplit = sum(_has_unsplit_communication(*each) for each in subjects.items())
    changes = [scaling(scales)] if scales else list(ladder(runs, collectives, unsplit > 0))
    steps = [_step_times(run, subject) for run, subject in subjects.items()]
    replay = Replay([run.graph for run in runs], collectives)
    # Factors are made in this thread, since they may need a sweep.
    trials = (_Trial(change, list(map(change.factors, runs))) for change in changes)
    with Workers(replays_at_once(runs[0].selection, needed)) as workers:
        predicted = list(workers.map(partial(_predict, replay, runs, steps), trials))
    yield Outcome(
        rows=[row for rows in predicted for row in rows],
        inference=sum((Counter(count_inference(run.graph)) for run in runs), Counter()),
        circles=replay.circles,
        unsplit=unsplit,
        has_steps=any(steps),
        used_scales=[str(scale) for scale in scales if scale.name and _applies(scale, runs)],
    )


def _step_times(run: Run, subject: Subject) -> StepTimes | None:
    by_process, _ = subject.find_steps()
    steps = by_process.get(subject.process)
    return StepTimes(run.graph, steps) if steps else None


def _applies(scale: Scale, runs: Sequence[Run]) -> bool:
    return any(run.scaled_ops(scale).any() for run in runs)


def _has_unsplit_communication(run: Run, subject: Subject) -> bool:
    ops = run.graph.ops.where(run.classes == COMMUNICATION)
    if subject.members:
        ops = ops.where(~is_among(ops["id"], subject.members["op_id"]))
    time = Window.of_events(ops).inside(run.graph.run).length
    return 100 * time > NOTABLE_DOUBT_PCT * run.graph.run.length


def _collectives(subjects: Mapping[Run, Subject]) -> Collectives:
    parts = []
    for number, (run, subject) in enumerate(subjects.items()):
        if own := subject.members:
            own["graph"] = np.full(len(own), number, np.int32)
            own["op"] = run.places_of(own["op_id"])
            parts.append(own.where(own["op"] >= 0))
    return _renumbered(Rows.concat(parts) if parts else None)


def _renumbered(present: Rows | None) -> Collectives:
    """The collectives that have a member `present`, numbered from 0."""
    if not present:
        return Collectives.none()
    ids, numbers = np.unique(present["collective"], return_inverse=True)
    members = Rows(len(present), present.peek)
    members["collective"] = numbers.astype(np.int32)
    # If the member that came last is in no graph, the others still wait for it.
    least_waits = np.full(len(ids), FAR)
    np.minimum.at(least_waits, numbers, present["wait_ns"])
    return Collectives(members, least_waits > 0)


def _predict(
    replay: Replay, runs: Sequence[Run], steps: Sequence[StepTimes | None], trial: _Trial
) -> list[Row]:
    rows = []
    for number, shifts in enumerate(replay.shifts(trial.factors, trial.change.dropped)):
        row = _row(trial.change, runs[number], shifts)
        if times := steps[number]:
            row["step_ns"] = times.recorded
            row["predicted_step_ns"] = times.predicted(shifts, trial.factors[number])
        rows.append(row)
    return rows


def _row(change: Change, run: Run, shifts: Array) -> Row:
    run_ns = run.graph.run.length
    predicted_ns = max(0, run_ns + round(shifts[run.graph.end] - shifts[run.graph.origin]))
    return {
        "change": change.name,
        "description": change.description,
        "source_index": run.source_index,
        "process": run.graph.process.id,
        "run_ns": run_ns,
        "predicted_ns": predicted_ns,
        "saved_ns": run_ns - predicted_ns,
        "pct_of_run": 100 * (run_ns - predicted_ns) / run_ns,
    }
