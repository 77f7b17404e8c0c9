"""Times each stage on one thread and on several, and gives its serial share.

    python bench/scaling.py TRACE... [--threads N]

The stages are those of a default run, and then the reports that build graphs.
The share is Karp and Flatt's: the part of the one thread's time that, by Amdahl's law, the further
threads did not shorten. Start-up is left out, by one run that is not timed.
"""

import argparse
import gc
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from functools import wraps

from gputrace.runtime.allocator import reuse_freed_memory
from gputrace.runtime.limits import allowed_threads

ROUNDS = 5
GRAPH_REPORTS = ("critical_path", "what_if")


def stage_seconds(path, threads):
    import gputrace
    from gputrace.execution import batches

    seconds = Counter()
    reduce_source = batches.reduce_source

    @wraps(reduce_source)
    def timed(*arguments):
        started = time.perf_counter()
        reduced = reduce_source(*arguments)
        seconds["sweeping"] += time.perf_counter() - started
        return reduced

    batches.reduce_source = timed
    with tempfile.TemporaryDirectory() as store:
        started = time.perf_counter()
        with gputrace.open(path, store=store, threads=threads) as trace:
            opened = time.perf_counter()
            trace.aggregate()
            finished = time.perf_counter()
            batches.reduce_source = reduce_source
            graphs = {f"`{name}`": report_seconds(trace, name) for name in GRAPH_REPORTS}
    merging = finished - opened - seconds["sweeping"]
    return {"reading": opened - started, **seconds, "merging": merging, **graphs}


def report_seconds(trace, name):
    started = time.perf_counter()
    trace.report(name)
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="+", help="each a single file")
    parser.add_argument("--threads", type=int, default=allowed_threads())
    arguments = parser.parse_args()
    many = arguments.threads
    reuse_freed_memory()
    gc.set_threshold(100_000)
    print(f"| trace | stage | 1 thread | {many} threads | ratio | serial share |")
    print("|---|---|---|---|---|---|")
    for path in arguments.traces:
        stages = stage_seconds(path, many)
        times = defaultdict(list)
        for threads in (1, many) * ROUNDS:
            for stage, seconds in stage_seconds(path, threads).items():
                times[stage, threads].append(seconds)
        for stage in stages:
            alone, together = (statistics.median(times[stage, threads]) for threads in (1, many))
            serial = (together / alone - 1 / many) / (1 - 1 / many)
            cells = (
                f"{alone:.2f} s",
                f"{together:.2f} s",
                f"{alone / together:.2f}",
                f"{serial:.0%}",
            )
            print(f"| {path} | {stage} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
