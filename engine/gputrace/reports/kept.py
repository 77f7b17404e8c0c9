"""The results that are worked out at conversion and kept in the store, since nearly every run
asks for them. With `kernels` kept whole, that report needs neither DuckDB nor Numba."""

from collections.abc import Callable
from contextlib import closing

import pyarrow as pa

from gputrace.model.columns import schema_of
from gputrace.model.options import Options
from gputrace.reports.by_name import KERNELS
from gputrace.reports.digests import digest
from gputrace.reports.merging import Merge
from gputrace.reports.partials import Partials
from gputrace.reports.reducing import Plan, Wanted
from gputrace.reports.selection import Selection
from gputrace.runtime.database import Database
from gputrace.runtime.scratch import Scratch
from gputrace.runtime.threads import Workers
from gputrace.store.store import Store
from gputrace.timeline.source import Source

_QUERIES = ("reduce_kernels", "reduce_memory", "reduce_calls", "reduce_spans")


def keep_results(source: Source, workers: Workers, keep: Callable[[str, pa.Table], None]) -> None:
    options, manifest = Options(), source.store.manifest
    with (
        closing(Scratch()) as scratch,
        closing(Database(source.resources, scratch)) as database,
        closing(Partials()) as partials,
    ):
        selection = Selection(source, options, database, workers)
        for name, rows in zip(
            _QUERIES, list(workers.map(selection.summary, _QUERIES)), strict=True
        ):
            keep(digest(name, options), rows)
        partials.add(0, Plan(options, [(KERNELS.name, ())]).reduce(source, database))
        merge = Merge(options, [manifest], manifest.contents, "", partials, database)
        keep(digest(KERNELS.name, options), merge.run(KERNELS, ()))


def kept_reports(store: Store, options: Options) -> dict[Wanted, pa.Table]:
    rows = store.summary(digest(KERNELS.name, options.grouped_by(())))
    if rows is None or rows.schema != schema_of(KERNELS.columns):
        return {}
    return {(KERNELS.name, ()): rows}
