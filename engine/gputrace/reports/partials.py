"""Collects the partial tables of any number of sources, in bounded memory."""

import threading
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa

from gputrace.errors import InputError
from gputrace.model.arrays import to_arrow
from gputrace.model.options import Options
from gputrace.reports.reducing import Grouping, Reduced
from gputrace.runtime.database import Relation, parquet_query
from gputrace.runtime.scratch import Scratch, made

HELD_BYTES = 16 << 20


class Partials:
    def __init__(self) -> None:
        self.found_within = False
        self._held: dict[tuple[Grouping, str], list[pa.Table]] = defaultdict(list)
        self._files: dict[tuple[Grouping, str], list[Path]] = defaultdict(list)
        self._held_bytes = self._file_count = 0
        self._scratch, self._spilling = Scratch(), threading.Lock()

    def add(self, index: int, reduced: Reduced) -> None:
        if self._held_bytes > HELD_BYTES:
            self._spill()
        self.found_within |= reduced.found_within
        for (grouping, name), table in reduced.tables.items():
            indexes = to_arrow(np.full(len(table), index, np.int32))
            by_source = "source" in Options(by=grouping).keys
            table = table.append_column("source_index", indexes).append_column(
                "by_source", indexes if by_source else pa.nulls(len(table), pa.int32())
            )
            self._held[grouping, name].append(table)
            self._held_bytes += table.nbytes

    def relations(self, grouping: Grouping) -> dict[str, Relation]:
        """Several threads may ask at once, after the last `add`."""
        if self._files:
            with self._spilling:
                self._spill()
            return {name: parquet_query(f) for (g, name), f in self._files.items() if g == grouping}
        return {name: pa.concat_tables(t) for (g, name), t in self._held.items() if g == grouping}

    def close(self) -> None:
        self._scratch.close()

    def _spill(self) -> None:
        import pyarrow.parquet as pq

        for key, tables in self._held.items():
            self._file_count += 1
            path = made(self._scratch.path) / f"{self._file_count}.parquet"
            try:
                pq.write_table(pa.concat_tables(tables), path)
            except OSError as error:
                raise InputError(f"{path}: {error}. Set TMPDIR to a larger disk.") from error
            self._files[key].append(path)
        self._held.clear()
        self._held_bytes = 0
