"""Fills a store from a reader, and adds what one sweep over it shows."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa

from gputrace.arrays import to_arrow
from gputrace.database import Database
from gputrace.options import Options
from gputrace.progress import Progress
from gputrace.reports.selection import SUMMARIES, Selection
from gputrace.resources import Resources, Workers
from gputrace.scratch import Scratch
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
        pa.default_memory_pool().release_unused()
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
            _summarise(source, writer)
    pa.default_memory_pool().release_unused()
    return source


def _summarise(source: Source, writer: StoreWriter) -> None:
    with closing(Scratch()) as scratch, closing(Database(source.resources, scratch)) as database:
        selection = Selection(source, Options(), database, writer.workers)
        for name, rows in zip(
            SUMMARIES, list(writer.workers.map(selection.summary, SUMMARIES)), strict=True
        ):
            writer.add_summary(selection.digest(name), rows)
    writer.flush()


def _inspect(view: View) -> tuple[Counter[str], list[pa.Table]]:
    tables = []
    for _, ops in view.devices:
        shares = view.shares(ops)
        shared = view.space.where(
            view.space.compute(
                lambda share, start, end: np.not_equal(share, end - start),
                *(shares, ops["start"], ops["end"]),
            )
        )
        columns = {"id": ops["id"], "share_ns": shares}
        tables.append(
            pa.table({k: to_arrow(view.space.take(v, shared)) for k, v in columns.items()})
        )
    return check_health(view), tables
