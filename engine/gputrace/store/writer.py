"""The sink that readers write to."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gputrace.errors import InputError
from gputrace.model.arrays import NULL, columns_of, known_to_arrow, to_arrow, to_numpy
from gputrace.model.notes import make_note, merge_notes
from gputrace.model.options import ReadOptions
from gputrace.model.tables import (
    DETAIL_COLUMNS,
    ENUMERATIONS,
    EVENT_TABLES,
    EVIDENCE_TABLES,
    MAX_TIME_NS,
    SCHEMAS,
    TIMELINE_TABLES,
    Kind,
)
from gputrace.runtime.threads import Workers
from gputrace.store.interning import Details, coded
from gputrace.store.store import Store
from gputrace.store.table_writers import EventWriter, PlainWriter
from gputrace_kernels.storing import find_durations

_UNNAMED = "[unknown]"
_NAME_COLUMNS = ("name", "base_name", "mangled_name", "operator")

_SECOND_NS = 10**9
_YEAR_NS = 365 * 86_400 * _SECOND_NS
_LOST_START_PCT = 99
"""A long event from time 0 has lost its start, if all others lie beyond this much of it."""


@dataclass
class StoreWriter:
    """Implements `gputrace.readers.base.Sink`."""

    store: Store
    options: ReadOptions
    workers: Workers
    scratch: Path
    progress: Callable[[int, int], None] = lambda done, total: None

    def __post_init__(self) -> None:
        self._start()

    def _start(self) -> None:
        files = self.store.files
        self._events = {
            table: EventWriter(table, files, self.workers, self.scratch) for table in EVENT_TABLES
        }
        self._tables = {
            table: self._events.get(table) or PlainWriter(table, files, self.workers)
            for table in SCHEMAS
        }
        self._names: dict[str, int] = {}
        self._details = Details()
        self._next_ids: Counter[str] = Counter()
        self._unclosed: list[tuple[str, pa.Table]] = []
        self._from_zero: list[tuple[str, pa.Table]] = []
        self._first_start_ns = MAX_TIME_NS
        self._zero_ns: int | None = None
        self._earlier_notes = list(self.store.manifest.notes)

    @property
    def salvage(self) -> bool:
        return self.options.salvage

    def add(self, table: str, rows: pa.Table | Mapping[str, Any]) -> None:
        if table not in SCHEMAS:
            raise self._error(f"there is no table {table}")
        columns = self._encode(table, _as_table(rows))
        encoded = self._timed(table, columns) if table in EVENT_TABLES else pa.table(columns)
        self._tables[table].add(encoded)

    def add_unclosed(self, table: str, rows: pa.Table | Mapping[str, Any]) -> None:
        events = _as_table(rows)
        if "end_ns" in events.column_names:
            events = events.drop_columns("end_ns")
        self._unclosed.append((table, events))

    def intern(self, names: Sequence[str]) -> NDArray[np.int32]:
        known = self._names
        return np.array([known.setdefault(name, len(known)) for name in names], np.int32)

    def note(self, code: str, count: int, detail: str = "") -> None:
        manifest = self.store.manifest
        if count:
            manifest.notes = merge_notes([*manifest.notes, make_note(code, int(count), detail)])

    def describe(
        self,
        *,
        zero_ns: int | None = None,
        duration_ns: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        process: int | None = None,
        format: str | None = None,
    ) -> None:
        manifest = self.store.manifest
        if zero_ns is not None:
            self._zero_ns = zero_ns
        if duration_ns is not None:
            manifest.duration_ns = duration_ns
        if rank is not None:
            manifest.rank = rank
        if world_size is not None:
            manifest.world_size = world_size
        if process is not None:
            manifest.process = process
        manifest.source_format = manifest.source_format or format or ""

    def name_ranks(self, ranks: Mapping[int, int]) -> None:
        manifest = self.store.manifest
        distinct = set(ranks.values())
        if len(distinct) == 1:
            (manifest.rank,) = distinct
        elif distinct:
            manifest.rank = None
            manifest.process_ranks = sorted(ranks.items())

    def start_over(self) -> None:
        for table in self._tables.values():
            for part in table.finish():
                self.store.files.remove(part.file)
        self.store.manifest.notes = self._earlier_notes
        self._start()

    def finish(self) -> None:
        """Call once, when the reader is done. The manifest is then complete."""
        manifest = self.store.manifest
        self._add_events_from_zero()
        self._close_ranges(TIMELINE_TABLES)
        self._close_ranges(list(EVENT_TABLES))
        self._add_texts()
        for table in self._tables.values():
            table.flush()
        if manifest.process is not None:
            for events in self._events.values():
                events.name_process(manifest.process)
        manifest.parts = [part for table in self._tables.values() for part in table.finish()]
        manifest.captured = {table: schema.names for table, schema in SCHEMAS.items()}
        timeline = (part for part in manifest.parts if part.table not in EVIDENCE_TABLES)
        starts = (run.first_start_ns for part in timeline for run in part.runs)
        manifest.zero_ns = self._zero(min(starts, default=None))

    def _zero(self, first_start_ns: int | None) -> int:
        if self._zero_ns is None:
            return first_start_ns or 0
        # A reader that seeks the earliest event passes over time 0, which may be a lost start.
        return min(self._zero_ns, 0) if first_start_ns == 0 else self._zero_ns

    def _add_texts(self) -> None:
        dropped = self._details.dropped
        lacking = sorted(column for column, count in dropped.items() if count)
        self.note("dropped_details", dropped.total(), f"{', '.join(lacking)}.")
        for name, texts in (("names", self._names), ("details", self._details.ids)):
            ids = to_arrow(np.arange(len(texts), dtype=np.int32))
            columns = [ids, pa.array(list(texts), pa.large_string())]
            self.add(name, pa.table(columns, schema=SCHEMAS[name]))

    def _timed(self, table: str, columns: dict[str, Any]) -> pa.Table:
        """The events that have a usable time, with their ids and durations."""
        starts = to_numpy(columns["start_ns"])
        ends = to_numpy(columns.pop("end_ns"))
        durations = np.empty(len(starts), np.int64)
        timed = np.empty(len(starts), np.uint8)
        may_be_at_zero = table in EVIDENCE_TABLES  # An instant may well lie there.
        count, first_start_ns = find_durations(
            starts, ends, MAX_TIME_NS, may_be_at_zero, durations, timed
        )
        columns["duration_ns"] = known_to_arrow(durations)
        columns = _without_empty(columns, len(timed))
        if count < len(timed):
            self._note_untimed(table, len(timed) - count)
            columns = columns_of(pa.table(columns).filter(to_arrow(timed.view(np.bool_))))
        first = self._next_ids[table]
        self._next_ids[table] += count
        columns["id"] = known_to_arrow(np.arange(first, first + count))
        rows = pa.table(columns)
        if first_start_ns <= 0:
            rows = self._without_events_from_zero(table, rows)
            first_start_ns = int(to_numpy(rows["start_ns"]).min(initial=MAX_TIME_NS))
        if table not in EVIDENCE_TABLES:
            self._first_start_ns = min(self._first_start_ns, first_start_ns)
        return rows

    def _note_untimed(self, table: str, count: int) -> None:
        if table in EVIDENCE_TABLES:
            self.note("untimed_evidence", count)
        else:
            self.note("untimed_events", count)

    def _without_events_from_zero(self, table: str, rows: pa.Table) -> pa.Table:
        """Profilers write 0 for a start that they lost. Only the other events can tell."""
        starts = to_numpy(rows["start_ns"])
        is_suspect = (starts == 0) & (to_numpy(rows["duration_ns"]) >= _SECOND_NS)
        if not is_suspect.any():
            return rows
        self._from_zero.append((table, rows.filter(to_arrow(is_suspect))))
        return rows.filter(to_arrow(~is_suspect))

    def _add_events_from_zero(self) -> None:
        while self._from_zero:
            table, rows = self._from_zero.pop(0)
            ends = to_numpy(rows["duration_ns"])
            is_lost = ends >= _YEAR_NS
            if self._first_start_ns < MAX_TIME_NS:
                is_lost |= ends // 100 * _LOST_START_PCT <= self._first_start_ns
            self._note_untimed(table, int(np.count_nonzero(is_lost)))
            self._tables[table].add(rows.filter(to_arrow(~is_lost)))

    def _encode(self, table: str, rows: pa.Table) -> dict[str, Any]:
        """Give the columns the store's names and types. Those left out are added later."""
        columns = columns_of(rows)
        types = _given_types(table)
        if table in EVENT_TABLES:
            self._intern_texts(table, columns)
        if table == "ops":
            self._complete_ops(columns, len(rows))
        if unknown := columns.keys() - types.keys():
            raise self._error(f"{table} has no column {min(unknown)}")
        for name, column in columns.items():
            if types[name] == pa.string():
                columns[name] = _in_dictionary(column)
            elif column.type != types[name]:
                columns[name] = column.cast(types[name])
        return columns

    def _intern_texts(self, table: str, columns: dict[str, Any]) -> None:
        """Replace the texts of events by their ids, and check for the columns that all need."""
        for name in (*DETAIL_COLUMNS, "collective"):
            if name in columns:
                texts = columns.pop(name)
                columns[f"{name}_id"] = self._details.intern(name, texts, columns.get("name"))
        for name in _NAME_COLUMNS:
            if name in columns:
                columns[f"{name}_id"] = coded(columns.pop(name), self.intern)
        if missing := {"start_ns", "end_ns", "name_id"} - columns.keys():
            raise self._error(f"{table} needs the column {min(missing).removesuffix('_id')}")
        if columns["name_id"].null_count:
            columns["name_id"] = columns["name_id"].fill_null(int(self.intern([_UNNAMED])[0]))

    def _complete_ops(self, columns: dict[str, Any], count: int) -> None:
        for name, choices in ENUMERATIONS.items():
            if name in columns and not pa.types.is_integer(columns[name].type):
                columns[name] = coded(columns[name], self._positions_in(name, choices))
        kinds = columns.get("kind", pa.nulls(count, pa.int8()))
        columns["kind"] = to_arrow(to_numpy(kinds, Kind.KERNEL)) if kinds.null_count else kinds

    def _positions_in(
        self, column: str, choices: Sequence[str]
    ) -> Callable[[Sequence[str]], NDArray[np.int32]]:
        def positions(texts: Sequence[str]) -> NDArray[np.int32]:
            if unknown := set(texts) - set(choices):
                raise self._error(f"{column} is {min(unknown)!r}, not one of {', '.join(choices)}")
            return np.array([choices.index(text) for text in texts], np.int32)

        return positions

    def _close_ranges(self, tables: Sequence[str]) -> None:
        """End the open ranges of these tables at their process's last time in any of them."""
        unclosed = [(table, rows) for table, rows in self._unclosed if table in tables]
        self._unclosed = [(table, rows) for table, rows in self._unclosed if table not in tables]
        if not unclosed:
            return
        lasts: dict[int, int] = {}
        for table in tables:
            for process, end in self._events[table].last_ends():
                lasts[process] = max(end, lasts.get(process, end))
        owners = [_processes_of(rows) for _, rows in unclosed]
        for (_, rows), processes in zip(unclosed, owners, strict=True):
            for process, start in zip(processes, to_numpy(rows["start_ns"]).tolist(), strict=True):
                lasts[process] = max(start, lasts.get(process, start))
        for (table, rows), processes in zip(unclosed, owners, strict=True):
            ends = to_arrow(np.array([lasts[process] for process in processes], np.int64))
            self.add(table, rows.append_column("end_ns", ends))
            if table not in EVIDENCE_TABLES:  # Some frames are open whenever a capture stops.
                self.note("unclosed_ranges", len(rows))
        self._add_events_from_zero()

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self.store.manifest.path}: {cause}")


@cache
def _given_types(table: str) -> dict[str, pa.DataType]:
    types = {field.name: field.type for field in SCHEMAS[table]}
    if table in EVENT_TABLES:
        types["end_ns"] = types.pop("duration_ns")
        del types["id"]
    return types


def _in_dictionary(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """As Parquet stores them. A long name that many rows share is then never copied for each."""
    is_encoded = pa.types.is_dictionary(texts.type)
    if not is_encoded or any(chunk.dictionary.null_count for chunk in texts.chunks):
        texts = texts.cast(pa.string())
    return texts.cast(pa.dictionary(pa.int32(), pa.string()))


def _without_empty(columns: dict[str, Any], length: int) -> dict[str, Any]:
    """Sorting those would take time. Events always have the columns that order them."""
    always = {"process": pa.nulls(length, pa.int64())}
    always |= {name: columns[name] for name in ("start_ns", "duration_ns")}
    return always | {name: each for name, each in columns.items() if each.null_count < length}


def _as_table(rows: pa.Table | Mapping[str, Any]) -> pa.Table:
    return rows if isinstance(rows, pa.Table) else pa.table(dict(rows))


def _processes_of(rows: pa.Table) -> list[int]:
    if "process" not in rows.column_names:
        return [NULL] * len(rows)
    return list(to_numpy(rows["process"].cast(pa.int64())).tolist())
