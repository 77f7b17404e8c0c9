"""The sink that readers write to."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gputrace.errors import InputError
from gputrace.model.arrays import to_arrow, to_numpy
from gputrace.model.notes import make_note, merge_notes
from gputrace.model.tables import ENUMERATIONS, EVENT_TABLES, Kind
from gputrace.runtime.threads import Workers
from gputrace.store.parts import Written, part_name, write_part
from gputrace.store.store import SCHEMAS, Store
from gputrace_kernels.arrays import NULL

PART_ROWS = 1 << 18

_UNNAMED = "[unknown]"
_NAME_COLUMNS = ("name", "base_name", "mangled_name")


@dataclass
class StoreWriter:
    """Implements `gputrace.readers.base.Sink`."""

    store: Store
    workers: Workers
    scratch: Path
    progress: Callable[[int, int], None]
    keep_bytes: int
    """How much to keep in memory, so that the first sweeps need not read it back."""
    salvage: bool = False
    decimal: str | None = None

    def __post_init__(self) -> None:
        self._names: dict[str, int] = {}
        self._buffers: dict[str, list[pa.Table]] = defaultdict(list)
        self._buffered: Counter[str] = Counter()
        self._part_numbers: Counter[str] = Counter()
        self._writing: deque[Future[Written]] = deque()
        self._unclosed: list[tuple[str, pa.Table]] = []
        self._reach: dict[int | None, tuple[int, int]] = {}
        self._next_op = 0
        self._zero_ns: int | None = None

    @property
    def threads(self) -> int:
        return self.workers.threads

    def add(self, table: str, rows: pa.Table | Mapping[str, Any]) -> None:
        rows = self._encode(table, rows if isinstance(rows, pa.Table) else pa.table(dict(rows)))
        for start in range(0, len(rows), PART_ROWS):
            self._buffers[table].append(piece := rows.slice(start, PART_ROWS))
            self._buffered[table] += len(piece)
            if self._buffered[table] >= PART_ROWS:
                self._start_writing(table)

    def add_unclosed(self, table: str, rows: pa.Table | Mapping[str, Any]) -> None:
        rows = rows if isinstance(rows, pa.Table) else pa.table(dict(rows))
        self._unclosed.append((table, rows.drop_columns(list({"end_ns"} & set(rows.column_names)))))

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
        rank: int | None = None,
        process: int | None = None,
        format: str | None = None,
    ) -> None:
        manifest = self.store.manifest
        self._zero_ns = self._zero_ns if zero_ns is None else zero_ns
        manifest.rank = manifest.rank if rank is None else rank
        manifest.process = manifest.process if process is None else process
        manifest.source_format = manifest.source_format or format or ""

    def finish_events(self) -> None:
        """Call once, when the reader is done."""
        if self._unclosed:
            self.flush()
            self._close_ranges()
        ids = to_arrow(np.arange(len(self._names), dtype=np.int32))
        self.add("names", {"name_id": ids, "name": pa.array(list(self._names), pa.large_string())})
        self._names = {}
        self.flush()
        earliest = min((first for first, _ in self._reach.values()), default=0)
        self.store.manifest.zero_ns = earliest if self._zero_ns is None else self._zero_ns

    def add_summary(self, digest: str, rows: pa.Table) -> None:
        self.store.manifest.summaries[digest] = part_name("summary", self._part_numbers["summary"])
        self._buffers["summary"] = [rows]
        self._start_writing("summary")
        self.flush()

    def flush(self) -> None:
        for table in list(self._buffers):
            self._start_writing(table)
        while self._writing:
            self._collect(self._writing.popleft().result())

    def _encode(self, table: str, rows: pa.Table) -> pa.Table:
        """Give the columns the store's names and types. Those left out are added later."""
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        types = {field.name: field.type for field in SCHEMAS[table]}
        if table in EVENT_TABLES:
            types["end_ns"] = types.pop("duration_ns")
            for name in (name for name in _NAME_COLUMNS if name in columns):
                columns[f"{name}_id"] = _coded(columns.pop(name), self.intern)
            if missing := {"start_ns", "end_ns", "name_id"} - columns.keys():
                raise self._error(f"{table} needs the column {min(missing).removesuffix('_id')}")
            if columns["name_id"].null_count:
                columns["name_id"] = columns["name_id"].fill_null(int(self.intern([_UNNAMED])[0]))
        if table == "ops":
            self._complete_ops(columns, len(rows))
        if unknown := columns.keys() - types.keys():
            raise self._error(f"{table} has no column {min(unknown)}")
        return pa.table({name: column.cast(types[name]) for name, column in columns.items()})

    def _complete_ops(self, columns: dict[str, Any], count: int) -> None:
        for name, choices in ENUMERATIONS.items():
            if name in columns and not pa.types.is_integer(columns[name].type):
                columns[name] = _coded(columns[name], self._positions_in(name, choices))
        kinds = columns.get("kind", pa.nulls(count, pa.int8()))
        columns["kind"] = to_arrow(to_numpy(kinds, Kind.KERNEL)) if kinds.null_count else kinds
        columns["id"] = to_arrow(np.arange(self._next_op, self._next_op + count))
        self._next_op += count

    def _positions_in(
        self, column: str, choices: Sequence[str]
    ) -> Callable[[Sequence[str]], NDArray[np.int32]]:
        def positions(texts: Sequence[str]) -> NDArray[np.int32]:
            if unknown := set(texts) - set(choices):
                raise self._error(f"{column} is {min(unknown)!r}, not one of {', '.join(choices)}")
            return np.array([choices.index(text) for text in texts], np.int32)

        return positions

    def _start_writing(self, table: str) -> None:
        job = (self.store.folder, table, self._part_numbers[table], self._buffers.pop(table))
        self._part_numbers[table] += 1
        self._buffered[table] = 0
        keep = self.keep_bytes > 0
        self._writing.append(self.workers.submit(lambda job: write_part(*job, keep), job))
        while self._writing and (self._writing[0].done() or len(self._writing) > self.threads):
            self._collect(self._writing.popleft().result())

    def _collect(self, written: Written) -> None:
        self.note("untimed_events", written.untimed)
        for process, (first, last) in written.reach.items():
            known_first, known_last = self._reach.get(process, (first, last))
            self._reach[process] = min(first, known_first), max(last, known_last)
        if written.part is None:
            return
        self.store.manifest.parts.append(written.part)
        for number, rows in enumerate(written.groups):
            self.keep_bytes -= rows.nbytes
            self.store.held[written.part.file, number] = rows

    def _close_ranges(self) -> None:
        lasts = {NULL if key is None else key: last for key, (_, last) in self._reach.items()}
        owners = [
            to_numpy(rows["process"].cast(pa.int64())).tolist()
            if "process" in rows.column_names
            else [NULL] * len(rows)
            for _, rows in self._unclosed
        ]
        for (_, rows), processes in zip(self._unclosed, owners, strict=True):
            for process, start in zip(processes, to_numpy(rows["start_ns"]).tolist(), strict=True):
                lasts[process] = max(start, lasts.get(process, start))
        for (table, rows), processes in zip(self._unclosed, owners, strict=True):
            ends = to_arrow(np.array([lasts[process] for process in processes], np.int64))
            self.add(table, rows.append_column("end_ns", ends))
            self.note("unclosed_ranges", len(rows))

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self.store.manifest.path}: {cause}")


def _coded(
    column: pa.ChunkedArray, code: Callable[[Sequence[str]], NDArray[np.int32]]
) -> pa.ChunkedArray:
    """Replace texts by their codes, asking once for each distinct text."""
    if column.null_count == len(column):
        return pa.chunked_array([pa.nulls(len(column), pa.int32())])
    chunks = []
    for chunk in (column.combine_chunks(),) if column.num_chunks > 8 else column.chunks:
        if not pa.types.is_dictionary(chunk.type) or chunk.dictionary.null_count:
            chunk = chunk.cast(pa.large_string()).dictionary_encode()
        chunks.append(to_arrow(code(chunk.dictionary.to_pylist())).take(chunk.indices))
    return pa.chunked_array(chunks, pa.int32())
