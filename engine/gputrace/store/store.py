"""A store that is open for reading."""

from pathlib import Path

import pyarrow as pa

from gputrace.model.tables import SCHEMAS
from gputrace.store.files import Files, StoreChangedError
from gputrace.store.manifest import DamagedStoreError, Manifest, Part
from gputrace.store.parts import OpenPart


class Store:
    """It holds no file open, and can be sent to another machine."""

    def __init__(self, manifest: Manifest, folder: Path | None) -> None:
        """With no folder, it lives in memory."""
        self.manifest = manifest
        self.files = Files(folder)

    @property
    def folder(self) -> Path | None:
        return self.files.folder

    @property
    def op_count(self) -> int:
        return sum(run.rows for part in self.parts("ops") for run in part.runs)

    def check(self) -> None:
        """Every byte, against the manifest."""
        for part in self.manifest.parts:
            self.files.check(part)

    def check_not_replaced(self) -> None:
        """For those who read its files by their paths."""
        if self.folder is None:
            return
        try:
            present = Manifest.read(self.folder)
        except DamagedStoreError as error:
            raise StoreChangedError(self.folder) from error
        if _contents(present) != _contents(self.manifest):
            raise StoreChangedError(self.folder)

    def parts(self, table: str) -> list[Part]:
        return [part for part in self.manifest.parts if part.table == table]

    def read(self, table: str) -> pa.Table:
        tables = [OpenPart(self.files, part).read() for part in self.parts(table)]
        return pa.concat_tables(tables) if tables else SCHEMAS[table].empty_table()


def _contents(manifest: Manifest) -> list[tuple[str, int, int]]:
    return [(part.file, part.size, part.crc32) for part in manifest.parts]
