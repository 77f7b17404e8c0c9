"""Fills a store from a reader."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from gputrace.model.options import ReadOptions
from gputrace.runtime.machine import Machine
from gputrace.runtime.threads import Workers
from gputrace.store.store import Store
from gputrace.store.writer import StoreWriter


def fill_store(
    store: Store, read: Callable[[StoreWriter], str], options: ReadOptions, machine: Machine
) -> None:
    """`read` writes the source's tables, and returns its format."""
    progress = partial(machine.progress, f"reading {Path(store.manifest.path).name}")
    with Workers(machine.resources.threads) as workers:
        writer = StoreWriter(store, options, workers, machine.scratch, progress)
        writer.describe(format=read(writer))
        writer.finish()
