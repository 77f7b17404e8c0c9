"""`what_if`: each process's run, replayed with changed durations."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial

import pyarrow as pa

from gputrace.errors import UsageError
from gputrace.model.arrays import to_numpy
from gputrace.model.columns import Column
from gputrace.model.groupings import PROCESS, SOURCE
from gputrace.model.record import record
from gputrace.model.scales import Scale
from gputrace.reports.paths.inference import note_inference
from gputrace.reports.paths.longest_run import longest_run
from gputrace.reports.paths.replaying import Outcome, Subject, replay_together
from gputrace.reports.spec import Merger, Report, Row
from gputrace.runtime.sql import Sql
from gputrace.timeline.dependencies.memory import surely_fits
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.steps import find_steps, no_such_step

_RANKS = Sql("FROM process_ranks ORDER BY source_index, process", reads=("process_ranks",))
_LISTING_REPORTS = {
    "kernel": "kernels",
    "category": "categories",
    "region": "regions",
    "rank": "ranks",
}
_MEMBER_COLUMNS = ("source_index", "process", "op_id", "collective", "wait_ns", "transfer_ns")


@record
class _Source:
    index: int
    ranks: dict[int | None, int | None]
    """By the id of a process."""
    members: dict[int, Rows]
    """By its key, its ops that belong to matched collectives."""


def _merge(merger: Merger) -> pa.Table:
    merger.pass_on_notes("links")
    outcomes = list(_outcomes(merger))
    if merger.options.step is not None and not any(outcome.has_steps for outcome in outcomes):
        raise no_such_step(merger.options.step)
    _check_scales(merger.options.scales, outcomes)
    note_inference(merger, sum((outcome.inference for outcome in outcomes), Counter()))
    if circles := sum(outcome.circles for outcome in outcomes):
        merger.note("contradictory_waits", circles)
    if unsplit := sum(outcome.unsplit for outcome in outcomes):
        merger.note("unsplit_communication", unsplit)
    rows = _ranked([row for outcome in outcomes for row in outcome.rows])
    for row in rows:
        row["source"] = merger.source_name(row["source_index"])
    return WHAT_IF.table(rows)


def _outcomes(merger: Merger) -> Iterator[Outcome]:
    """Processes with matched collectives are replayed together, and each other one alone."""
    sources = _sources(merger)
    apart = {index: source for index, source in sources.items() if not source.members}
    replayed = merger.revisit(_replayed_if_room, apart) if len(apart) > 1 else {}
    together: list[Subject] = []
    with merger.selections() as selections:
        for index, selection in enumerate(selections):
            if (outcomes := replayed.get(index)) is not None:
                yield from outcomes
            elif index in sources:
                subjects = _subjects(selection, sources[index])
                together += [subject for subject in subjects if subject.members]
                yield from _alone(selection, [each for each in subjects if not each.members])
        if together:
            yield from replay_together(together, merger.options.scales)


def _replayed_if_room(selection: Selection, source: _Source) -> list[Outcome] | None:
    """None for a source that may need more than its share of the memory."""
    if not surely_fits(selection.store, selection.memory_for_events):
        return None
    return list(_alone(selection, _subjects(selection, source)))


def _subjects(selection: Selection, source: _Source) -> list[Subject]:
    steps = cache(partial(find_steps, selection))
    subjects = []
    for process in selection.processes_with_ops:
        rank = source.ranks.get(process.id)
        members = source.members.get(process.key)
        subjects.append(Subject(source.index, selection, process, rank, steps, members))
    return subjects


def _alone(selection: Selection, subjects: Sequence[Subject]) -> Iterator[Outcome]:
    if len(subjects) > 1:
        subjects[0].find_steps()  # Here, and not in each child.
    by_process = {subject.process: subject for subject in subjects}
    replay = partial(_each_alone, by_process, selection.options.scales)
    return selection.for_processes(replay, list(by_process))


def _each_alone(
    subjects: Mapping[Process, Subject], scales: Sequence[Scale], processes: Sequence[Process]
) -> Iterator[Outcome]:
    for process in processes:
        yield from replay_together([subjects[process]], scales)


def _sources(merger: Merger) -> dict[int, _Source]:
    """Those with events. If no process has a rank, they count from 0."""
    rows = merger.query(_RANKS).to_pylist()
    has_ranks = any(row["rank"] is not None for row in rows)
    sources: dict[int, _Source] = {}
    for number, row in enumerate(rows):
        source = sources.setdefault(row["source_index"], _Source(row["source_index"], {}, {}))
        source.ranks[row["process"]] = row["rank"] if has_ranks else number
    matched = merger.report("links", lambda rows: rows["collective"].is_valid())
    members = Rows.of(
        **{name: to_numpy(matched[name].cast(pa.int64())) for name in _MEMBER_COLUMNS}
    )
    for own in members.split("source_index", "process"):
        sources[int(own["source_index"][0])].members[int(own["process"][0])] = own
    return sources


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
    builds_on=("links",),
    reads_options=("scale",),
    revisits_sources=True,
    needs=("ops", "calls", "synchronisations"),
    matched=("change", "description"),
    abridge=lambda rows: longest_run(rows, "run_ns").rows,
    remark=_caveats,
)
