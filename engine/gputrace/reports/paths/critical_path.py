"""`critical_path`: the chain of work and waits that decided how long a run took."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, Array
from gputrace.model.columns import Column
from gputrace.model.group_by import take_or
from gputrace.model.groupings import PROCESS, SOURCE
from gputrace.reports.paths.inference import (
    INFERENCE_COUNTS,
    NOTABLE_DOUBT_PCT,
    count_inference,
    note_inference,
)
from gputrace.reports.paths.longest_run import longest_run
from gputrace.reports.spec import Extract, Merger, Report
from gputrace.runtime.sql import sql_file
from gputrace.timeline.dependencies.graph import Graph
from gputrace.timeline.dependencies.loading import graph_workers, load_graph
from gputrace.timeline.dependencies.memory import graphs_that_fit
from gputrace.timeline.dependencies.path import find_path
from gputrace.timeline.host_activity import NO_THREAD, Stretches, measure_activity, share_out
from gputrace.timeline.host_evidence import HostEvidence
from gputrace.timeline.op_labels import COMMUNICATION, COMPUTE, MEMORY, classes_of, styled_names
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import TEXT, Texts

_KINDS = ("compute", "communication", "memory", "host", "call", "queued", "unknown")
_COMPUTE, _COMMUNICATION, _MEMORY, _HOST, _CALL, _QUEUED, _UNKNOWN = range(len(_KINDS))
_NO_LAUNCH = "(no launch record)"

_SCHEMA = pa.schema(
    {"kind": TEXT, "name": TEXT}
    # A communication op has a row of its own, since only the merge knows how long it waited.
    | dict.fromkeys(("process", "op_id", "tail_ns", "total_ns", *INFERENCE_COUNTS), pa.int64())
)


def _extract(selection: Selection) -> pa.Table:
    processes = selection.processes_with_ops
    room = graphs_that_fit(selection, processes, "critical_path")

    def tables(some: Sequence[Process]) -> Iterator[pa.Table]:
        with graph_workers(some, selection.threads, room) as workers:
            yield from workers.map(partial(_rows_of, selection), some)

    return pa.concat_tables([_SCHEMA.empty_table(), *selection.for_processes(tables, processes)])


def _rows_of(selection: Selection, process: Process) -> pa.Table:
    graph = load_graph(selection, process)
    if graph is None:
        return _SCHEMA.empty_table()
    steps = find_path(graph)
    is_op = steps["node"] < len(graph.ops)
    threads = np.full(len(steps), NULL)
    is_moment = steps["node"] >= graph.first_moment
    threads[is_moment] = graph.threads[steps["node"][is_moment] - graph.first_moment]
    steps["thread"] = threads
    workers = selection.workers_for(process)
    coming_gpu_tallies = workers.submit(partial(_on_the_gpu, selection, graph), steps.where(is_op))
    host_tallies = list(_on_the_host(selection, graph, steps.where(threads != NULL)))
    tallies = [
        *coming_gpu_tallies.result(),
        *host_tallies,
        _unexplained(graph, steps.where(~is_op & (threads == NULL))),
    ]
    total = Tally.total(tallies)
    total = total.take(np.flatnonzero(total.sums["total_ns"]))
    columns = total.columns() | {
        "process": pa.repeat(pa.scalar(graph.process.id, pa.int64()), total.length)
    }
    for name, count in count_inference(graph).items():
        columns[name] = pa.repeat(count, total.length)
    return pa.table(columns, schema=_SCHEMA)


def _tally(
    kinds: Array, names: Texts, times: Array, op_ids: Array | int = NULL, tails: Array | int = 0
) -> Tally:
    keys = {"kind": Texts.choices(_KINDS, kinds), "name": names, "op_id": op_ids, "tail_ns": tails}
    return Tally.of(keys, {"total_ns": times})


def _on_the_gpu(selection: Selection, graph: Graph, steps: Rows) -> list[Tally]:
    ops = graph.ops.take(steps["node"])
    names = styled_names(ops, graph.process.names, selection.options)
    classes = classes_of(ops, graph.process.names, selection.options)
    kinds = np.select([classes == COMPUTE, classes == MEMORY], [_COMPUTE, _MEMORY], _COMMUNICATION)
    times = graph.run.overlap(steps["begin"], steps["finish"])
    is_member = classes == COMMUNICATION
    # Waiting comes first in an op, so it matters how much of the op's end is not counted.
    tails = ops["end"] - np.minimum(steps["finish"], graph.run.ends[-1])
    running = _tally(
        kinds, names, times, np.where(is_member, ops["id"], NULL), np.where(is_member, tails, 0)
    )
    is_launched = ops["launch_start"] != NULL
    waiting = _tally(
        np.where(is_launched, _QUEUED, _UNKNOWN),
        names.where(is_launched).or_else(_NO_LAUNCH),
        graph.run.overlap(steps["since"], steps["begin"]),
    )
    return [running, waiting]


def _on_the_host(selection: Selection, graph: Graph, steps: Rows) -> Iterator[Tally]:
    """Across a hand-over, the thread that gave is looked at where the other shows nothing."""
    causes = np.where(steps["cause"] < graph.first_moment, -1, steps["cause"] - graph.first_moment)
    givers = take_or(graph.threads, causes, NULL)
    is_handed = (givers != NULL) & (givers != steps["thread"])
    to_engine = is_handed & np.isin(steps["thread"], graph.engine_threads)
    others = np.where(to_engine, steps["thread"], givers)
    stretches = Stretches(
        starts=steps["since"],
        ends=steps["begin"],
        threads=np.where(to_engine, givers, steps["thread"]),
        helpers=np.where(is_handed, others, NO_THREAD),
        shares_regions=np.isin(steps["thread"], graph.engine_threads),
    )
    process = graph.process
    on_threads = selection.workers_for(process).map
    measured = list(
        measure_activity(process, selection.options, stretches, {}, graph.run, on_threads)
    )
    if measured:
        named = share_out(Tally.total(measured))
        kinds = np.where(named.integers("evidence") == HostEvidence.CALL, _CALL, _HOST)
        yield _tally(kinds, named.texts("name"), named.sums["time_ns"])


def _unexplained(graph: Graph, steps: Rows) -> Tally:
    times = graph.run.overlap(steps["since"], steps["begin"])
    return _tally(np.full(len(steps), _UNKNOWN), Texts.repeat(_NO_LAUNCH, len(steps)), times)


def _merge(merger: Merger) -> pa.Table:
    (counts,) = merger.query(sql_file(__file__, "inference")).to_pylist()
    note_inference(merger, counts)
    merger.pass_on_notes("links")
    members = merger.relation("links")
    if counts["communicates"]:
        sql = sql_file(__file__, "unsplit")
        if unsplit := merger.query(sql, members=members, notable_pct=NOTABLE_DOUBT_PCT):
            merger.note("unsplit_communication", len(unsplit))
    return merger.query(sql_file(__file__, "critical_path"), members=members)


def _by_kind(rows: pa.Table) -> str:
    rows, whose = longest_run(rows, "total_ns")
    # Arrow's `group_by` would import more than all else that a kept report needs.
    totals: Counter[str] = Counter()
    for row in rows.select(["kind", "total_ns"]).to_pylist():
        totals[row["kind"]] += row["total_ns"]
    shares = [
        f"{kind.replace('_', ' ')} {time / totals.total():.1%}"
        for kind, time in totals.most_common()
    ]
    return f"{whose}The path is {', '.join(shares)}." if shares else ""


CRITICAL_PATH = Report(
    "critical_path",
    "The chain of work and waits that decided each process's run. Its rows add up to the run.",
    (
        SOURCE.column,
        PROCESS.column,
        Column(
            "kind",
            "text",
            "`compute`, `communication`, `peer_wait` (in a collective, for a late rank), `memory`, "
            "`host`, `call`, `queued` (submitted, but not yet begun) or `unknown`.",
        ),
        Column("name", "name", "The op, the late rank, the call, or what `host` names."),
        Column("total_ns", "ns", "Its time on the path."),
        Column("pct_of_run", "percent", "`total_ns` over its process's run.", "% run"),
    ),
    merge=_merge,
    shown=("source", "process", "kind", "name", "total_ns", "pct_of_run"),
    footer="% run: of the time from the first launch to the last op's end, or of the window.",
    partials=(Extract("path_partials", _extract, schema=lambda keys: _SCHEMA),),
    builds_on=("links",),
    revisits_sources=True,
    needs=("ops", "calls", "synchronisations"),
    matched=("name", "kind"),
    drawing="path_bars",
    ranked_by="total_ns",
    abridge=lambda rows: longest_run(rows, "total_ns").rows,
    remark=_by_kind,
)
