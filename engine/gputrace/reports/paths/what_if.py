"""`what_if`: each process's run, replayed with changed durations."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial

import pyarrow as pa

from gputrace.errors import UsageError
from gputrace.model.arrays import to_numpy
from gputrace.model.columns import Column
from gputrace.model.groupings import PROCESS, SOURCE
from gputrace.model.scales import Scale
from gputrace.reports.paths.inference import note_inference
from gputrace.reports.paths.longest_run import longest_run
from gputrace.reports.paths.replaying import Outcome, Subject, replay_together
from gputrace.reports.spec import Merger, Report, Row
from gputrace.runtime.sql import Sql
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.steps import find_steps, no_such_step

_Ranks = dict[tuple[int, int | None], int | None]

_RANKS = Sql("FROM process_ranks ORDER BY source_index, process", reads=("process_ranks",))
_LISTING_REPORTS = {
    "kernel": "kernels",
    "category": "categories",
    "region": "regions",
    "rank": "ranks",
}
_MEMBER_COLUMNS = ("source_index", "process", "op_id", "collective", "wait_ns", "transfer_ns")


def _merge(merger: Merger) -> pa.Table:
    merger.pass_on_notes("members")
    outcomes = list(_outcomes(merger))
    if merger.options.step is not None and not any(outcome.has_steps for outcome in outcomes):
        raise no_such_step(merger.options.step)
    _check_scales(merger.options.scales, outcomes)
    note_inference(merger, sum((outcome.inference for outcome in outcomes), Counter()))
    if circles := sum(outcome.circles for outcome in outcomes):
        merger.note("contradictory_waits", circles)
    rows = _ranked([row for outcome in outcomes for row in outcome.rows])
    for row in rows:
        row["source"] = merger.source_name(row["source_index"])
    return WHAT_IF.table(rows)


def _outcomes(merger: Merger) -> Iterator[Outcome]:
    """Processes with matched collectives are replayed together, and each other one alone."""
    scales = merger.options.scales
    ranks = _ranks(merger)
    members = _members(merger)
    together: list[Subject] = []
    with merger.selections() as selections:
        for index, selection in enumerate(selections):
            steps = cache(partial(find_steps, selection))
            alone = {}
            for process in selection.processes_with_ops:
                rank = ranks.get((index, process.id))
                own_members = members.get((index, process.key))
                subject = Subject(index, selection, process, rank, steps, own_members)
                if own_members:
                    together.append(subject)
                else:
                    alone[process] = subject
            if len(alone) > 1:
                steps()  # Here, and not in each child.
            yield from selection.for_processes(partial(_each_alone, alone, scales), list(alone))
        if together:
            yield from replay_together(together, scales)


def _each_alone(
    subjects: Mapping[Process, Subject], scales: Sequence[Scale], processes: Sequence[Process]
) -> Iterator[Outcome]:
    for process in processes:
        yield from replay_together([subjects[process]], scales)


def _members(merger: Merger) -> dict[tuple[int, int], Rows]:
    """Those of matched collectives, by source and process."""
    matched = merger.report("members", lambda rows: rows["collective"].is_valid())
    members = Rows.of(
        **{name: to_numpy(matched[name].cast(pa.int64())) for name in _MEMBER_COLUMNS}
    )
    return {
        (int(own["source_index"][0]), int(own["process"][0])): own
        for own in members.split("source_index", "process")
    }


def _ranks(merger: Merger) -> _Ranks:
    """By source and process. If no process has a rank, they count from 0."""
    rows = merger.query(_RANKS).to_pylist()
    ranks = [row["rank"] for row in rows]
    if set(ranks) == {None}:
        ranks = list(range(len(rows)))
    places = [(row["source_index"], row["process"]) for row in rows]
    return dict(zip(places, ranks, strict=True))


def _check_scales(scales: Sequence[Scale], outcomes: Sequence[Outcome]) -> None:
    for scale in scales:
        if scale.name and not any(str(scale) in outcome.used_scales for outcome in outcomes):
            report = _LISTING_REPORTS[scale.target]
            raise UsageError(f"--scale {scale} applies to no op. See -r {report} for names.")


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
    reads_options=("scale",),
    revisits_sources=True,
    needs=("ops", "calls", "synchronisations"),
    matched=("change", "description"),
    abridge=lambda rows: longest_run(rows, "run_ns").rows,
    remark=_caveats,
)
