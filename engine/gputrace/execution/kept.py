"""The health, finished reports and pages that stores keep; see `gputrace.store.derived`."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gputrace.execution.invocation import Invocation
from gputrace.execution.plan import Wanted
from gputrace.model.notes import Note
from gputrace.model.options import ReportOptions
from gputrace.reports.catalogue import RUNNABLE
from gputrace.store.derived import find_derived, keep_derived
from gputrace.store.store import Store
from gputrace.timeline.faults import Faults
from gputrace.timeline.health import Health


def find_health(store: Store) -> Health | None:
    table = find_derived(store, "health")
    if table is None:
        return None
    faults = {
        row["process"]: Faults(
            np.array(row["lost_launches"], np.int64), row["clocks_apart"], row["cut_short"]
        )
        for row in table.to_pylist()
    }
    return Health(_notes_of(table), faults)


def keep_health(store: Store, health: Health) -> None:
    rows = [vars(faults) | {"process": process} for process, faults in health.faults.items()]
    table = pa.Table.from_pylist(rows) if rows else pa.table({})
    keep_derived(store, "health", _with_notes(table, health.notes))


class KeptReports:
    """The reports of a set of stores under one set of options. The first store keeps them."""

    def __init__(
        self, stores: Sequence[Store], options: ReportOptions, invocation: Invocation
    ) -> None:
        self._store = stores[0]
        self._options = options
        # Rows name their sources, and findings print the command.
        self._sources = [(store.manifest.checksum, store.manifest.path) for store in stores]
        self.invocation = invocation

    def find(self, wanted: Wanted) -> tuple[pa.Table, list[Note]] | None:
        rows = find_derived(self._store, self._key(wanted))
        if rows is None:
            return None
        return rows.replace_schema_metadata(None), _notes_of(rows)

    def keep(self, wanted: Wanted, rows: pa.Table, notes: Sequence[Note]) -> None:
        keep_derived(self._store, self._key(wanted), _with_notes(rows, notes))

    def find_page(self, key: object) -> tuple[str, list[Note]] | None:
        """`key` is all else that the page depends on."""
        rows = find_derived(self._store, self._page_key(key))
        if rows is None:
            return None
        return rows["html"][0].as_py(), _notes_of(rows)

    def keep_page(self, key: object, html: str, notes: Sequence[Note]) -> None:
        rows = pa.table({"html": [html]})
        keep_derived(self._store, self._page_key(key), _with_notes(rows, notes))

    def _page_key(self, key: object) -> object:
        return "page", key, self._options, self._sources, self.invocation.aggregate

    def _key(self, wanted: Wanted) -> object:
        options = self._options.for_reader_of(RUNNABLE[wanted.report].reads_options)
        options = options.grouped_by(wanted.grouping)
        return wanted.report, options, self._sources, self.invocation.aggregate


def _with_notes(rows: pa.Table, notes: Sequence[Note]) -> pa.Table:
    return rows.replace_schema_metadata({"notes": json.dumps([vars(note) for note in notes])})


def _notes_of(rows: pa.Table) -> list[Note]:
    return [Note(**note) for note in json.loads(rows.schema.metadata[b"notes"])]
