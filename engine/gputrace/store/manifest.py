"""`manifest.json`: what a store holds, and what it was made from."""

import hashlib
import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from gputrace.errors import InputError
from gputrace.model.notes import HEALTH_CODES, Note
from gputrace.model.record import record
from gputrace.model.tables import Content

FILE_NAME = "manifest.json"
SIGNATURE = "gputrace-store"

FORMAT_VERSION = 2
"""New tables, columns and keys need no new version: `captured` says what a store has. Any other
change raises this, and comes with a migration, since every old store must open."""

_CONTENT_OF: dict[str, Content] = {
    **dict.fromkeys(("ops", "calls", "regions"), "timeline"),
    **dict.fromkeys(("region_totals", "kernel_totals"), "totals"),
    "summary_rows": "summary",
    "metrics": "metrics",
}

_CAPTURED_IN_VERSION_1 = {
    "ops": "id start_ns duration_ns name_id process kind device stream correlation base_name_id "
    "mangled_name_id direction bytes pageable grid_x grid_y grid_z block_x block_y block_z",
    "calls": "start_ns duration_ns name_id process thread correlation",
    "regions": "start_ns duration_ns name_id process thread any_thread counter_1 counter_2",
    "operators": "start_ns duration_ns name_id process thread any_thread counter_1 counter_2",
    "threads": "process thread name",
    "region_totals": "name file function line count ops region_ns kernel_ns data_ns init_ns",
    "kernel_totals": "name file function line count total_ns min_ns max_ns elapsed_ns grid block",
    "metrics": "record name launch launches process device metric unit value min max text file "
    "line code address instruction",
    "names": "name_id name",
}


class DamagedStoreError(InputError):
    """The store is ours, but not whole."""

    def __init__(self, folder: Path | None, cause: str) -> None:
        super().__init__(folder, cause)

    def __str__(self) -> str:
        folder, cause = self.args
        return f"{folder}: the store is damaged ({cause}). Convert its source again."


class Run(NamedTuple):
    """Consecutive rows of a part: events of one process, in order of start."""

    process: int | None
    offset: int
    rows: int
    first_start_ns: int
    last_end_ns: int
    least_correlation: int
    greatest_correlation: int
    """Of the ids that can link; below the least if there are none."""


@record
class Part:
    """One Parquet file."""

    table: str
    file: str
    size: int
    crc32: int
    runs: tuple[Run, ...] = ()


@dataclass
class Manifest:
    path: str
    source_format: str = ""
    origin: dict[str, Any] = field(default_factory=dict)
    """The input files and settings; see `gputrace.ingest.origin`."""
    zero_ns: int = 0
    duration_ns: int | None = None
    """The capture's length from `zero_ns`, where the profiler states it."""
    rank: int | None = None
    world_size: int | None = None
    """The ranks of the whole job, where the profiler states it."""
    process_ranks: list[tuple[int, int]] = field(default_factory=list)
    """Pairs of process and rank, for a source that holds several ranks."""
    process: int | None = None
    """The process of the rows that name none."""
    notes: list[Note] = field(default_factory=list)
    """Those of the reader. What the events show is derived from them."""
    captured: dict[str, list[str]] = field(default_factory=dict)
    """The tables that were looked for, with their columns. One with no parts was found empty."""
    parts: list[Part] = field(default_factory=list)
    format_version: int = FORMAT_VERSION
    checksum: str = ""
    """Of all else in the file, and so of the whole store."""

    @property
    def salvaged(self) -> bool:
        return any(note.code == "truncated" for note in self.notes)

    @property
    def contents(self) -> frozenset[Content]:
        found = {_CONTENT_OF[part.table] for part in self.parts if part.table in _CONTENT_OF}
        return frozenset(found or {"timeline"})

    @property
    def ranks_by_process(self) -> dict[int | None, int | None]:
        """Of every process that has events."""
        stated: dict[int | None, int] = dict(self.process_ranks)
        owners = (run.process for part in self.parts for run in part.runs)
        processes = dict.fromkeys(self.process if each is None else each for each in owners)
        return {process: stated.get(process) if stated else self.rank for process in processes}

    def has_captured(self, what: str) -> bool:
        """`what` is a table, or `table.column`."""
        table, _, column = what.partition(".")
        return table in self.captured and (not column or column in self.captured[table])

    def write(self, folder: Path) -> None:
        content = {"format": SIGNATURE, "format_version": self.format_version} | vars(self)
        content["notes"] = [vars(note) for note in self.notes]
        content["parts"] = [
            vars(part) | {"runs": [run._asdict() for run in part.runs]} for part in self.parts
        ]
        self.checksum = _checksum(content)
        content["checksum"] = self.checksum
        (folder / FILE_NAME).write_text(json.dumps(content) + "\n", encoding="utf-8")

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
            if version == 1 and "checksum" not in content:
                content = _from_version_1(content)
            elif content["checksum"] != _checksum(content):
                raise DamagedStoreError(folder, f"{FILE_NAME} has changed")
            content.setdefault("process_ranks", [])
            content.setdefault("duration_ns", None)
            content.setdefault("world_size", None)
            manifest = cls(**{each.name: content[each.name] for each in fields(cls)})
            manifest.notes = list(map(_note, content["notes"]))
            manifest.process_ranks = list(map(tuple, content["process_ranks"]))
            manifest.parts = list(map(_part, content["parts"]))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DamagedStoreError(folder, f"{FILE_NAME} cannot be read: {error}") from error
        return manifest


def _note(content: dict[str, Any]) -> Note:
    return Note(content["code"], content["count"], content["message"])


def _part(content: dict[str, Any]) -> Part:
    runs = tuple(Run(*(run[name] for name in Run._fields)) for run in content["runs"])
    return Part(content["table"], content["file"], content["size"], content["crc32"], runs)


def _checksum(content: dict[str, Any]) -> str:
    covered = json.dumps(content | {"checksum": ""}, sort_keys=True)
    return hashlib.sha256(covered.encode()).hexdigest()


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept its events in no order, and beside them what we now derive."""
    captured = {table: columns.split() for table, columns in _CAPTURED_IN_VERSION_1.items()}
    return content | {
        "captured": captured,
        "notes": [note for note in content["notes"] if note["code"] not in HEALTH_CODES],
        "parts": [part | {"runs": []} for part in content["parts"] if part["table"] in captured],
        "checksum": _checksum(content),
    }
