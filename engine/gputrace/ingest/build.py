"""Fills a store from a reader, and adds what one sweep over it shows."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow as pa

from gputrace.model.arrays import to_arrow
from gputrace.model.options import Options
from gputrace.reports.kept import keep_results
from gputrace.runtime.limits import Resources
from gputrace.runtime.progress import Progress
from gputrace.runtime.threads import Workers
from gputrace.store.store import Store
from gputrace.store.writer import StoreWriter
from gputrace.timeline.health import check_health
from gputrace.timeline.source import Source
from gputrace.timeline.view import View

_MOST_KEPT_BYTES = 250 * 10**6


def build(
    store: Store,
    read: Callable[[StoreWriter], str],
    scratch: Path,
    resources: Resources,
    progress: Progress,
    *,
    salvage: bool = False,
    decimal: str | None = None,
) -> Source:
    """`read` writes the source's tables, and returns its format."""
    stage = f"reading {Path(store.manifest.path).name}"
    with Workers(resources.threads) as workers:
        writer = StoreWriter(
            store,
            workers,
            scratch,
            lambda done, total: progress(stage, done, total),
            min(_MOST_KEPT_BYTES, resources.array_memory),
            salvage,
            decimal,
        )
        writer.describe(format=read(writer))
        writer.finish_events()
        source = Source(store, resources)
        if store.parts("ops") or store.parts("calls"):
            progress("checking the capture", 0, 0)
            for counts, shares in workers.map(_inspect, source.views(Options())):
                for code, count in counts.items():
                    writer.note(code, count)
                for rows in shares:
                    writer.add("shares", rows)
        if "timeline" in store.manifest.contents and not store.parts("ops"):
            writer.note("no_gpu_work", 1)
        writer.flush()
        if store.folder and store.parts("ops"):
            keep_results(source, workers, writer.add_summary)
    return source


def _inspect(view: View) -> tuple[Counter[str], list[pa.Table]]:
    return view.space.together(partial(check_health, view), partial(_shares_of_overlaps, view))


def _shares_of_overlaps(view: View) -> list[pa.Table]:
    space, tables = view.space, []
    for _, ops in view.devices:
        shares = view.shares(ops)
        differs = space.compute(lambda s, a, b: s != b - a, shares, ops["start"], ops["end"])
        shared = space.where(differs)
        ids, shares = space.take(ops["id"], shared), space.take(shares, shared)
        tables.append(pa.table({"id": to_arrow(ids), "share_ns": to_arrow(shares)}))
    return tables
