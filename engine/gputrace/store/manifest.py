"""`manifest.json`: what a store holds, and what it was made from."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from gputrace.errors import InputError
from gputrace.model.notes import Note

FILE_NAME = "manifest.json"
SIGNATURE = "gputrace-store"

FORMAT_VERSION = 1
"""A change to the layout raises this, and comes with a migration: every old store must open."""


class DamagedStoreError(InputError):
    """The store is ours, but not whole."""

    def __init__(self, folder: Path, cause: str) -> None:
        super().__init__(folder, cause)

    def __str__(self) -> str:
        folder, cause = self.args
        return f"{folder}: the store is damaged ({cause}). Convert its source again."


@dataclass(frozen=True)
class Part:
    """One Parquet file."""

    table: str
    file: str
    size: int
    crc32: int
    groups: list[tuple[int | None, int]]
    """The process and the number of rows of each row group."""


@dataclass
class Manifest:
    path: str
    source_format: str = ""
    origin: dict[str, Any] = field(default_factory=dict)
    """The input files and settings. The store is rebuilt when these no longer hold."""
    zero_ns: int = 0
    rank: int | None = None
    process: int | None = None
    """The process of the rows that name none."""
    notes: list[Note] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    summaries: dict[str, str] = field(default_factory=dict)
    """Files with the results of queries, by a digest of the query. They only save time."""

    @property
    def salvaged(self) -> bool:
        return any(note.code == "truncated" for note in self.notes)

    @property
    def contents(self) -> frozenset[str]:
        kinds = {"metrics": "metrics", "region_totals": "totals", "kernel_totals": "totals"}
        held = {kinds[part.table] for part in self.parts if part.table in kinds}
        timed = any(part.table in ("ops", "calls", "regions") for part in self.parts)
        return frozenset(held | {"timeline"} if timed or not held else held)

    def write(self, folder: Path) -> None:
        content = {"format": SIGNATURE, "format_version": FORMAT_VERSION, **asdict(self)}
        (folder / FILE_NAME).write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            content = json.loads((folder / FILE_NAME).read_bytes())
            version = content["format_version"]
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{folder}: the store has format version {version}, and this gputrace reads "
                    f"up to version {FORMAT_VERSION}. Upgrade gputrace."
                )
            manifest = cls(**{name: content[name] for name in cls.__dataclass_fields__})
            manifest.notes = [Note(**note) for note in content["notes"]]
            manifest.parts = [Part(**part) for part in content["parts"]]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DamagedStoreError(folder, f"{FILE_NAME} cannot be read: {error}") from error
        return manifest
