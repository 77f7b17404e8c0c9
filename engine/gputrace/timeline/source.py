"""One store, open for sweeps."""

from collections import defaultdict

from gputrace.model.tables import EVENT_TABLES
from gputrace.store.store import Store
from gputrace.timeline.names import Names
from gputrace.timeline.process import Process, Runs
from gputrace.timeline.stored import PartCache

_PARTS_PER_THREAD = 8


def processes_of(store: Store, threads: int) -> list[Process]:
    names = Names(store)
    cache = PartCache(store.files, _PARTS_PER_THREAD * (threads + 1))
    runs: dict[int | None, dict[str, Runs]] = defaultdict(
        lambda: {table: Runs(cache) for table in EVENT_TABLES}
    )
    for part in store.manifest.parts:
        for run in part.runs if part.table in EVENT_TABLES else ():
            process = store.manifest.process if run.process is None else run.process
            runs[process][part.table].listed.append((part, run))
    in_order = sorted(runs, key=lambda process: (process is None, process))
    return [Process(process, names, runs[process]) for process in in_order]
