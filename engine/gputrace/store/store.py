"""A store that is open for reading."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
from isal.isal_zlib import crc32

from gputrace.model.tables import EVENT_TABLES, PLAIN_TABLES
from gputrace.store.manifest import FILE_NAME, SIGNATURE, DamagedStoreError, Manifest, Part

SCHEMAS = {
    **EVENT_TABLES,
    **PLAIN_TABLES,
    "names": pa.schema([("name_id", pa.int32()), ("name", pa.large_string())]),
    # Only for ops that overlap others: every other op's share is its duration.
    "shares": pa.schema([("id", pa.int64()), ("share_ns", pa.float64())]),
}

_PART_NAME = re.compile(rf"({'|'.join(SCHEMAS)}|summary)\.\d{{5,}}\.parquet")


class Store:
    """`held` keeps row groups in memory: all of them if there is no folder, and otherwise those
    just written, until they are first read."""

    def __init__(self, manifest: Manifest, folder: Path | None) -> None:
        self.manifest, self.folder = manifest, folder
        self.held: dict[tuple[str, int], pa.Table] = {}

    @classmethod
    def open(cls, folder: Path) -> "Store":
        """Checks every byte against the manifest."""
        manifest = Manifest.read(folder)
        for part in manifest.parts:
            try:
                intact = _PART_NAME.fullmatch(part.file) and checksum(folder / part.file)
            except (OSError, TypeError) as error:
                raise DamagedStoreError(folder, f"{part.file} cannot be read") from error
            if intact != (part.size, part.crc32):
                raise DamagedStoreError(folder, f"{part.file} has changed")
        return cls(manifest, folder)

    def parts(self, table: str) -> list[Part]:
        return [part for part in self.manifest.parts if part.table == table]

    def processes(self) -> list[int | None]:
        found = {
            self._or_default(process)
            for part in self.manifest.parts
            if part.table in EVENT_TABLES
            for process, _ in part.groups
        }
        return sorted(found, key=lambda process: (process is None, process))

    def count(self, table: str, process: int | None) -> int:
        return sum(part.groups[group][1] for part, group in self._groups(table, process))

    def read(self, table: str, process: int | None, columns: Sequence[str]) -> Iterator[pa.Table]:
        """The events of one process, a row group at a time."""
        for part, group in self._groups(table, process):
            yield self._read_group(part, group, columns)

    def read_all(self, table: str) -> pa.Table:
        schema = SCHEMAS[table]
        groups = [
            self._read_group(part, group, schema.names)
            for part in self.parts(table)
            for group in range(len(part.groups))
        ]
        return pa.concat_tables(groups) if groups else schema.empty_table()

    def summary(self, digest: str) -> pa.Table | None:
        file = self.manifest.summaries.get(digest)
        part = next((part for part in self.parts("summary") if part.file == file), None)
        if part and (part.file, 0) not in self.held:
            self.held[part.file, 0] = self._read_group(part, 0, None)
        return part and self.held[part.file, 0]

    def _groups(self, table: str, process: int | None) -> Iterator[tuple[Part, int]]:
        for part in self.parts(table):
            for group, (owner, _) in enumerate(part.groups):
                if self._or_default(owner) == process:
                    yield part, group

    def _or_default(self, process: int | None) -> int | None:
        return self.manifest.process if process is None else process

    def _read_group(self, part: Part, group: int, columns: Sequence[str] | None) -> pa.Table:
        if self.folder is None:
            rows = self.held[part.file, group]
            return rows.select(columns) if columns else rows
        rows = self.held.pop((part.file, group), None)
        if rows is not None and set(columns or ()) <= set(rows.column_names):
            return rows.select(columns) if columns else rows
        import pyarrow.parquet as pq

        try:
            with (self.folder / part.file).open("rb") as file:
                return pq.ParquetFile(file).read_row_group(group, columns, use_threads=False)
        except (OSError, pa.ArrowInvalid, IndexError) as error:
            raise DamagedStoreError(self.folder, f"{part.file}: {error}") from error


def checksum(path: Path) -> tuple[int, int]:
    """The size and CRC-32 of a file."""
    size = crc = 0
    buffer = memoryview(bytearray(1 << 18))
    with path.open("rb", buffering=0) as file:
        while filled := file.readinto(buffer):
            size, crc = size + filled, crc32(buffer[:filled], crc)
    return size, crc


def is_store(folder: Path) -> bool:
    """Whether `folder` is a store, whole or damaged."""
    if not folder.is_dir():
        return False
    manifest = folder / FILE_NAME
    if manifest.is_file():
        with manifest.open("rb") as file:
            if SIGNATURE.encode() in file.read(4096):
                return True
    return any(_PART_NAME.fullmatch(path.name) for path in folder.iterdir())


def foreign_files(folder: Path) -> list[str]:
    """What a store's folder holds that gputrace did not put there."""
    ours = (FILE_NAME, ".DS_Store")
    names = (path.name for path in folder.iterdir())
    return sorted(name for name in names if name not in ours and not _PART_NAME.fullmatch(name))
