"""The health counts and finished reports that stores keep; see `gputrace.store.derived`."""

import json
from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from gputrace.execution.plan import Wanted
from gputrace.model.notes import Note
from gputrace.model.options import ReportOptions
from gputrace.store.derived import find_derived, keep_derived
from gputrace.store.store import Store


def find_health(store: Store) -> Counter[str] | None:
    table = find_derived(store, "health")
    return None if table is None else Counter(json.loads(table.schema.metadata[b"counts"]))


def keep_health(store: Store, counts: Counter[str]) -> None:
    keep_derived(store, "health", pa.table({}, metadata={"counts": json.dumps(counts)}))


class KeptReports:
    """The reports of a set of stores under one set of options. The first store keeps them."""

    def __init__(self, stores: Sequence[Store], options: ReportOptions, invocation: str) -> None:
        self._store = stores[0]
        self._options = options
        # Rows name their sources, and findings print the command.
        self._sources = [(store.manifest.checksum, store.manifest.path) for store in stores]
        self._invocation = invocation

    def find(self, wanted: Wanted) -> tuple[pa.Table, list[Note]] | None:
        rows = find_derived(self._store, self._key(wanted))
        if rows is None:
            return None
        notes = [Note(**note) for note in json.loads(rows.schema.metadata[b"notes"])]
        return rows.replace_schema_metadata(None), notes

    def keep(self, wanted: Wanted, rows: pa.Table, notes: Sequence[Note]) -> None:
        metadata = {"notes": json.dumps([vars(note) for note in notes])}
        keep_derived(self._store, self._key(wanted), rows.replace_schema_metadata(metadata))

    def _key(self, wanted: Wanted) -> object:
        options = self._options.grouped_by(wanted.grouping)
        return wanted.report, options, self._sources, self._invocation
