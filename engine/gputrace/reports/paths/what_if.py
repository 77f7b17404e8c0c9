"""`what_if`: each process's run, replayed with changed durations."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.errors import UsageError
from gputrace.model.arrays import Array, to_numpy
from gputrace.model.columns import Column
from gputrace.model.group_by import number_rows
from gputrace.model.groupings import PROCESS, SOURCE
from gputrace.model.record import record
from gputrace.model.scales import Scale
from gputrace.reports.paths.changes import Change, ladder, scaling
from gputrace.reports.paths.inference import count_inference, note_inference
from gputrace.reports.paths.longest_run import longest_run
from gputrace.reports.paths.runs import Run
from gputrace.reports.paths.step_times import StepTimes
from gputrace.reports.spec import Merger, Report, Row
from gputrace.runtime.sql import Sql
from gputrace.runtime.threads import Workers
from gputrace.timeline.dependencies.loading import load_graph
from gputrace.timeline.dependencies.memory import check_memory, replays_at_once
from gputrace.timeline.dependencies.replay import Collectives, Replay
from gputrace.timeline.instances import Instances
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.steps import find_steps, no_such_step
from gputrace_kernels.arrays import FAR

_Ranks = dict[tuple[int, int | None], int | None]
_Place = tuple[int, Selection, Process]
"""With the index of its source."""

_RANKS = Sql("FROM process_ranks ORDER BY source_index, process", reads=("process_ranks",))
_LISTING_REPORTS = {
    "kernel": "kernels",
    "category": "categories",
    "region": "regions",
    "rank": "ranks",
}
_MEMBER_COLUMNS = ("source_index", "process", "op_id", "collective", "wait_ns", "transfer_ns")


@record
class _Trial:
    change: Change
    factors: list[Array]
    """For each run."""


def _merge(merger: Merger) -> pa.Table:
    matched = merger.report("members", lambda rows: rows["collective"].is_valid())
    members = Rows.of(
        **{name: to_numpy(matched[name].cast(pa.int64())) for name in _MEMBER_COLUMNS}
    )
    merger.pass_on_notes("members")
    replays = _Replays(merger.options.scales, members, _ranks(merger))
    with merger.selections() as selections:
        for group in _groups(selections, members):
            replays.add(group)
    if merger.options.step is not None and not replays.has_steps:
        raise no_such_step(merger.options.step)
    replays.check_scales()
    note_inference(merger, replays.inference)
    if replays.circles:
        merger.note("contradictory_waits", replays.circles)
    rows = _ranked(replays.rows)
    for row in rows:
        row["source"] = merger.source_name(row["source_index"])
    return WHAT_IF.table(rows)


def _ranks(merger: Merger) -> _Ranks:
    """By source and process. If no process has a rank, they count from 0."""
    rows = merger.query(_RANKS).to_pylist()
    ranks = [row["rank"] for row in rows]
    if set(ranks) == {None}:
        ranks = list(range(len(rows)))
    places = [(row["source_index"], row["process"]) for row in rows]
    return dict(zip(places, ranks, strict=True))


def _groups(selections: Iterator[Selection], members: Rows) -> Iterator[list[_Place]]:
    """Processes with matched collectives are replayed together, and each other one alone."""
    _, firsts = number_rows([members["source_index"], members["process"]], len(members))
    examples = members.take(firsts)
    ranks = set(zip(examples["source_index"].tolist(), examples["process"].tolist(), strict=True))
    together = []
    for index, selection in enumerate(selections):
        for process in selection.processes:
            if (index, process.key) in ranks:
                together.append((index, selection, process))
            else:
                yield [(index, selection, process)]
    if together:
        yield together


class _Replays:
    def __init__(self, scales: Sequence[Scale], members: Rows, ranks: _Ranks) -> None:
        self._ranks = ranks
        self.rows: list[Row] = []
        self.inference: Counter[str] = Counter()
        self.circles = 0
        self.has_steps = False
        self._scales = scales
        self._unused = [scale for scale in scales if scale.name]
        self._members_by_place = {
            (int(own["source_index"][0]), int(own["process"][0])): own
            for own in members.split("source_index", "process")
        }
        self._steps: dict[int, Instances] = {}

    def add(self, group: Sequence[_Place]) -> None:
        needed = check_memory([(selection, process) for _, selection, process in group], "what_if")
        runs = []
        for index, selection, process in group:
            if graph := load_graph(selection, process):
                runs.append(Run(index, selection, graph, self._ranks.get((index, process.id))))
        if not runs:
            return
        for run in runs:
            self.inference.update(count_inference(run.graph))
            self._unused = [scale for scale in self._unused if not run.scaled_ops(scale).any()]
        collectives = self._collectives(runs)
        changes = [scaling(self._scales)] if self._scales else list(ladder(runs, collectives))
        steps = list(map(self._step_times, runs))
        replay = Replay([run.graph for run in runs], collectives)
        self.circles += replay.circles
        # Factors are made in this thread, since they may need a sweep.
        trials = (_Trial(change, list(map(change.factors, runs))) for change in changes)
        with Workers(replays_at_once(runs[0].selection, needed)) as workers:
            for rows in workers.map(partial(_predict, replay, runs, steps), trials):
                self.rows += rows

    def check_scales(self) -> None:
        if self._unused:
            scale = self._unused[0]
            report = _LISTING_REPORTS[scale.target]
            raise UsageError(f"--scale {scale} applies to no op. See -r {report} for names.")

    def _collectives(self, runs: Sequence[Run]) -> Collectives:
        parts = []
        for number, run in enumerate(runs):
            own = self._members_by_place.get((run.source_index, run.graph.process.key))
            if own:
                own["graph"] = np.full(len(own), number, np.int32)
                own["op"] = run.places_of(own["op_id"])
                parts.append(own.where(own["op"] >= 0))
        return _renumbered(Rows.concat(parts) if parts else None)

    def _step_times(self, run: Run) -> StepTimes | None:
        if run.source_index not in self._steps:
            self._steps[run.source_index] = find_steps(run.selection)[0]
        steps = self._steps[run.source_index].pop(run.graph.process, None)
        if not steps:
            return None
        self.has_steps = True
        return StepTimes(run.graph, steps)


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


def _ranked(rows: list[Row]) -> list[Row]:
    """A change is judged by the process whose run is longest, which leads its rows."""
    by_change = defaultdict(list)
    for row in sorted(rows, key=lambda row: (-row["run_ns"], row["source_index"])):
        by_change[row["change"]].append(row)
    changes = sorted(by_change.values(), key=lambda own: -own[0]["saved_ns"])
    return [row for own in changes for row in own]


def _caveats(rows: pa.Table) -> str:
    if not len(rows):
        return ""
    return (
        f"{longest_run(rows, 'run_ns').sentence}These are estimates, and do not add up. Contention "
        "between overlapping kernels is not modelled."
    )


WHAT_IF = Report(
    "what_if",
    "The run that a change would give, by a replay of its dependencies. The best change is first.",
    (
        Column("change", "text", "As `--scale` takes it; or `no synchronisation`, `no straggler`."),
        SOURCE.column,
        PROCESS.column,
        Column("run_ns", "ns", "From the first launch to the last op's end, or the window."),
        Column("predicted_ns", "ns", "The same after the change: an estimate."),
        Column("saved_ns", "ns", "`run_ns` minus `predicted_ns`."),
        Column("pct_of_run", "percent", "`saved_ns` over `run_ns`.", "% saved"),
        Column("step_ns", "ns", "The median elapsed time of the steps in the run, if it has any."),
        Column("predicted_step_ns", "ns", "The same after the change.", "new step"),
        Column("description", "text", "The change in words.", "change"),
    ),
    merge=_merge,
    shown=(
        "description",
        "source",
        "process",
        "run_ns",
        "predicted_ns",
        "saved_ns",
        "pct_of_run",
        "step_ns",
        "predicted_step_ns",
    ),
    footer="% saved: of the run.",
    drawing="gain_bars",
    heading="What if",
    builds_on=("members",),
    revisits_sources=True,
    needs=("ops", "calls", "synchronisations"),
    matched=("change", "description"),
    abridge=lambda rows: longest_run(rows, "run_ns").rows,
    remark=_caveats,
)
