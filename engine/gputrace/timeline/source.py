"""One store, open for sweeps."""

from collections import defaultdict
from collections.abc import Mapping

from gputrace.model.tables import EVENT_TABLES
from gputrace.runtime.limits import Resources
from gputrace.store.store import Store
from gputrace.timeline.faults import Faults
from gputrace.timeline.names import Names
from gputrace.timeline.process import Process, Runs
from gputrace.timeline.stored import PartCache


def processes_of(
    store: Store, resources: Resources, faults: Mapping[int | None, Faults]
) -> list[Process]:
    names = Names(store)
    cache = PartCache(store.files, resources)
    runs: dict[int | None, dict[str, Runs]] = defaultdict(
        lambda: {table: Runs(cache) for table in EVENT_TABLES}
    )
    for part in store.manifest.parts:
        if part.table not in EVENT_TABLES:
            continue
        for run in part.runs:
            process = store.manifest.process if run.process is None else run.process
            runs[process][part.table].listed.append((part, run))
    in_order = sorted(runs, key=lambda process: (process is None, process))
    return [Process(id, names, runs[id], faults.get(id, Faults())) for id in in_order]
