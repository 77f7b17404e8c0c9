"""Rows that must wait, on disk, for something that comes later in their file."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa


class SetAside:
    def __init__(self, prefix: Path) -> None:
        self._prefix = prefix
        self._paths: list[bytes] = []

    def __bool__(self) -> bool:
        return bool(self._paths)

    def add(self, rows: pa.Table) -> None:
        self._paths.append(bytes(self._prefix) + b"-%d.arrows" % len(self._paths))
        with pa.OSFile(self._paths[-1], "wb") as file, pa.ipc.new_stream(file, rows.schema) as out:
            out.write_table(rows)

    def __iter__(self) -> Iterator[pa.Table]:
        for path in self._paths:
            with pa.OSFile(path) as file:
                yield pa.ipc.open_stream(file).read_all()
