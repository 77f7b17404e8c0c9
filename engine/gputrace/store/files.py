"""The files of a store: in a folder, or in memory."""

import re
from contextlib import suppress
from pathlib import Path

from isal.isal_zlib import crc32

from gputrace.errors import InputError
from gputrace.model.tables import SCHEMAS
from gputrace.store.manifest import FILE_NAME, SIGNATURE, DamagedStoreError, Manifest, Part

DERIVED_FOLDER = "_derived"
"""Parquet tools pass over names that start with an underscore."""

_PART_NAME = re.compile(r"([a-z_]+)\.\d{5,}\.parquet")
_TABLES = frozenset({*SCHEMAS, "shares", "summary"})  # Version 1 had those two as well.


class StoreChangedError(InputError):
    def __init__(self, folder: Path | None) -> None:
        super().__init__(folder)

    def __str__(self) -> str:
        return f"{self.args[0]}: the store changed after it was opened. Open it again."


class Files:
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._in_memory: dict[str, bytes] = {}

    def write(self, name: str, content: bytes) -> None:
        if self.folder is None:
            self._in_memory[name] = content
        else:
            (self.folder / name).write_bytes(content)

    def rename(self, name: str, new_name: str) -> None:
        if self.folder is None:
            self._in_memory[new_name] = self._in_memory.pop(name)
        else:
            (self.folder / name).rename(self.folder / new_name)

    def remove(self, name: str) -> None:
        if self.folder is None:
            del self._in_memory[name]
        else:
            (self.folder / name).unlink()

    def release(self) -> None:
        self._in_memory.clear()

    def read(self, part: Part) -> bytes:
        """Checked against the manifest, since another run may have rebuilt the store."""
        if self.folder is None:
            return self._in_memory[part.file]
        try:
            content = (self.folder / part.file).read_bytes()
        except FileNotFoundError as error:
            raise StoreChangedError(self.folder) from error
        except OSError as error:
            cause = f"{part.file} cannot be read: {error.strerror}"
            raise DamagedStoreError(self.folder, cause) from error
        if (len(content), crc32(content)) != (part.size, part.crc32):
            raise StoreChangedError(self.folder)
        return content

    def check(self, part: Part) -> None:
        if not _PART_NAME.fullmatch(str(part.file)):
            raise DamagedStoreError(self.folder, f"{part.file} is no name of a part")
        try:
            self.read(part)
        except StoreChangedError as error:
            raise DamagedStoreError(self.folder, f"{part.file} is gone or has changed") from error


def part_name(table: str, number: int) -> str:
    return f"{table}.{number:05}.parquet"


def is_store(folder: Path) -> bool:
    """Whether `folder` is a store, whole or damaged."""
    if not folder.is_dir():
        return False
    manifest = folder / FILE_NAME
    if manifest.is_file():
        with manifest.open("rb") as file:
            if SIGNATURE.encode() in file.read(4096):
                return True
    return any(_is_part(path.name) for path in folder.iterdir())


def foreign_files(folder: Path) -> list[str]:
    """What a store's folder holds that gputrace did not put there."""
    ours = {FILE_NAME, DERIVED_FOLDER, ".DS_Store"}
    with suppress(DamagedStoreError):  # A later gputrace may have written tables of its own.
        ours.update(part.file for part in Manifest.read(folder).parts)
    names = (path.name for path in folder.iterdir())
    return sorted(name for name in names if name not in ours and not _is_part(name))


def _is_part(name: str) -> bool:
    found = _PART_NAME.fullmatch(name)
    return found is not None and found[1] in _TABLES
