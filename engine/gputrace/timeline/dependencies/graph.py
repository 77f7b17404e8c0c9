"""A process's run as a graph. Its nodes are, in order:

    ops | recorded stream waits | launches | waiting calls | the run's end | the run's start

Launches, waiting calls and the run's end are *moments* of the host. All that a thread does between
two of its moments is the work of the second.
"""

from dataclasses import replace

import numpy as np

from gputrace.model.arrays import NULL, Array
from gputrace.model.record import record
from gputrace.runtime.threads import Workers
from gputrace.timeline.dependencies.branch_ends import from_other_branches
from gputrace.timeline.dependencies.data_loader import paced, pacing_waits
from gputrace.timeline.dependencies.edges import Dependency, Edges, typical
from gputrace.timeline.dependencies.host_waits import HostWaits
from gputrace.timeline.dependencies.launch_queue import find_full_queues
from gputrace.timeline.dependencies.launches import Launches
from gputrace.timeline.dependencies.polling import polling_loops, unexplained_time
from gputrace.timeline.dependencies.records import Records
from gputrace.timeline.dependencies.silences import silent_time
from gputrace.timeline.dependencies.streams import Streams
from gputrace.timeline.dependencies.threads import Threads
from gputrace.timeline.dependencies.work import Work
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.window import Window


@record
class Graph:
    process: Process
    run: Window
    lead_in_ns: int
    """The host's time before the run, which decides how far apart ranks begin."""
    ops: Rows
    first_moment: int
    begins: Array
    """By node. Only an op's is before its finish. One that starts early begins at the end of the
    op that it follows."""
    finishes: Array
    threads: Array
    """By moment."""
    engine_threads: list[int]
    parts: list[Edges]
    loader_ns: int
    """The waits for a data loader that sets the pace."""
    polling_ns: int
    """How much of the run lies in loops that poll, but that could not be told to be waits."""
    silent_ns: int
    """How much of it a thread may have waited for another, which waited for the GPU."""

    def __len__(self) -> int:
        return len(self.finishes)

    @property
    def end(self) -> int:
        return len(self) - 2

    @property
    def origin(self) -> int:
        return len(self) - 1


def build_graph(work: Work, run: Window, lead_in_ns: int, workers: Workers) -> Graph:
    coming_launches = workers.submit(Launches, work)
    records = Records(work)
    streams = Streams(work, records)
    launches = coming_launches.result()
    loops = polling_loops(work)
    waits = HostWaits(work, records, streams, launches.rows, loops)
    first_launch = len(streams.finishes)
    first_wait = first_launch + len(launches.rows)
    end = first_wait + len(waits.rows)
    origin = end + 1

    launch_edges = launches.edges(first_launch)
    coming_stream_edges = workers.submit(streams.edges, launch_edges)
    coming_wait_edges = workers.submit(waits.edges, first_wait)
    queue_edges, launch_moments = _launch_moments(work, launches.rows, first_launch)
    wait_edges, wait_costs = coming_wait_edges.result()
    wait_moments = _moments(waits.rows, waits.rows["end"], waits.rows["start"], wait_costs)
    moments = Rows.concat([launch_moments, wait_moments])
    threads = Threads(work, moments)
    start_time = int(min(run.starts[0], work.issues.min(initial=run.starts[0])))
    end_time = int(run.ends[-1])
    end_edges, end_thread = _into_the_end(work, moments, first_launch, end, end_time)
    hand_overs, thread_order = threads.edges(first_launch, origin, start_time)
    loader_waits = pacing_waits(work.process, run, launches.rows)
    stream_edges = coming_stream_edges.result()
    parts = [
        *stream_edges,
        hand_overs,
        *paced(thread_order, loader_waits, first_launch, origin),
        *wait_edges,
        *queue_edges,
        *end_edges,
        _from_the_origin(work, origin, end, start_time),
    ]
    finishes = np.concatenate([streams.finishes, moments["finish"], [end_time, start_time]])
    begins = finishes.copy()
    begins[: len(work.ops)] = work.previous_ends.clip(work.ops["start"], work.ops["end"])
    parts += from_other_branches(work, launch_edges, stream_edges + wait_edges, begins, finishes)
    takers = hand_overs.targets - first_launch
    return Graph(
        process=work.process,
        run=run,
        lead_in_ns=lead_in_ns,
        ops=work.ops,
        first_moment=first_launch,
        begins=begins,
        finishes=finishes,
        threads=np.append(moments["thread"], [end_thread, NULL]),
        engine_threads=threads.engines,
        parts=[part for part in parts if part],
        loader_ns=int(loader_waits["length"].sum()),
        polling_ns=unexplained_time(work, loops, run),
        silent_ns=silent_time(work, threads, moments, waits.rows, takers, run),
    )


def _moments(calls: Rows, finishes: Array, met: Array, latencies: Array) -> Rows:
    return Rows.of(
        thread=calls["thread"], start=calls["start"], finish=finishes, met=met, latency=latencies
    )


def _launch_moments(work: Work, launches: Rows, first_node: int) -> tuple[list[Edges], Rows]:
    """With the edges from the ops that launches waited for."""
    finishes = launches["finish"]
    met = finishes.copy()
    costs = np.zeros(len(launches), np.int64)
    parts = []
    for queue in find_full_queues(work, launches):
        delayed = queue.delayed[~launches["blocks"][queue.delayed]]
        met[delayed] = launches["start"][delayed]
        costs[delayed] = queue.cost
        ends = work.ops["end"][queue.awaited_ops]
        is_delayed = np.isin(queue.launches, delayed)
        latency = typical(finishes[queue.launches[is_delayed]] - ends[is_delayed])
        targets = queue.launches + first_node
        edges = Edges(
            Dependency.FULL_QUEUE, queue.awaited_ops, targets, ends, latency, is_inferred=True
        )
        in_time = ends <= finishes[queue.launches]
        parts.append(edges.where(in_time & is_delayed))
        parts.append(replace(edges, kind=Dependency.QUEUE_LIMIT).where(in_time & ~is_delayed))
    return parts, _moments(launches, finishes, met, costs)


def _into_the_end(
    work: Work, moments: Rows, first_moment: int, end: int, time: int
) -> tuple[list[Edges], int]:
    """From the last ops that have begun. If a window ends while none runs, also from the op that
    is queued, or else from the thread that acted last. Also gives that thread."""
    ops = work.ops
    begun = int(ops["start"].searchsorted(time, "right"))
    is_last = np.ones(len(ops) + 1, np.bool_)
    is_last[work.previous[:begun]] = False
    last_ops = np.flatnonzero(is_last[:begun])
    met = np.minimum(ops["end"][last_ops], time)
    parts = [Edges(Dependency.ORDER, last_ops, np.full(len(last_ops), end), met)]
    if (met == time).any():
        return parts, NULL
    launch_ends = ops["launch_end"][begun:]
    queued = np.flatnonzero((launch_ends != NULL) & (launch_ends <= time))
    earlier = np.flatnonzero(moments["finish"] <= time)
    if len(queued):
        source, thread = begun + int(queued[0]), NULL
    elif len(earlier):
        moment = int(earlier[moments["finish"][earlier].argmax()])
        source, thread = first_moment + moment, int(moments["thread"][moment])
    elif moments:
        source, thread = end + 1, int(moments["thread"][0])
    else:
        return parts, NULL
    last = Edges(Dependency.ORDER, np.array([source]), np.array([end]), np.array([time]))
    return [*parts, last], thread


def _from_the_origin(work: Work, origin: int, end: int, time: int) -> Edges:
    unbound = np.flatnonzero((work.previous < 0) & (work.ops["launch_start"] == NULL))
    targets = np.append(unbound, end)
    count = len(targets)
    return Edges(Dependency.ORDER, np.full(count, origin), targets, np.full(count, time))
