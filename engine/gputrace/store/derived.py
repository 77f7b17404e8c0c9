"""What was worked out from a store, kept beside its parts. It only saves time, and may be deleted.

A key covers the store, our code and whatever the caller adds, so a stale entry is never found.
"""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import pyarrow as pa
from isal.isal_zlib import crc32

import gputrace_kernels
from gputrace.model.arrays import from_stream, to_stream
from gputrace.model.version import VERSION
from gputrace.store.files import DERIVED_FOLDER
from gputrace.store.location import is_writable
from gputrace.store.manifest import FORMAT_VERSION
from gputrace.store.store import Store

MOST_ENTRY_BYTES = 128 << 20
MOST_BYTES = 256 << 20
MOST_ENTRIES = 2000

_CHECKSUM_BYTES = 4
_WORTH_COMPRESSING_BYTES = 4 << 20


def find_derived(store: Store, key: object) -> pa.Table | None:
    """`key` is anything whose `repr` tells it apart."""
    path = _path(store, key)
    if path is None:
        return None
    try:
        content = path.read_bytes()
    except OSError:
        return None
    rows = content[_CHECKSUM_BYTES:]
    if not rows or content[:_CHECKSUM_BYTES] != crc32(rows).to_bytes(_CHECKSUM_BYTES):
        return None
    return from_stream(rows)


def keep_derived(store: Store, key: object, table: pa.Table) -> None:
    """Where nothing can be written, the next run works it out again."""
    path = _path(store, key)
    if path is None or table.nbytes > MOST_ENTRY_BYTES:
        return
    rows = to_stream(table, "lz4" if table.nbytes > _WORTH_COMPRESSING_BYTES else None)
    draft = path.with_name(uuid.uuid4().hex)
    with suppress(OSError):
        if not is_writable(path.parent.parent):
            return
        path.parent.mkdir(exist_ok=True)
        draft.write_bytes(crc32(rows).to_bytes(_CHECKSUM_BYTES) + rows)
        draft.replace(path)
        _remove_oldest(path.parent)


def _path(store: Store, key: object) -> Path | None:
    if store.folder is None or store.manifest.format_version != FORMAT_VERSION:
        return None
    folder = store.folder / DERIVED_FOLDER
    if folder.is_symlink():  # Old entries are removed, which must not reach outside the store.
        return None
    identity = repr((_code_digest(), store.manifest.checksum, key))
    return folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.arrows"


def _remove_oldest(folder: Path) -> None:
    with os.scandir(folder) as entries:
        newest_first = sorted(entries, key=lambda entry: -entry.stat().st_mtime_ns)
    size = 0
    for number, entry in enumerate(newest_first):
        size += entry.stat().st_size
        if number >= MOST_ENTRIES or size > MOST_BYTES:
            Path(entry.path).unlink()


@cache
def _code_digest() -> str:
    """By sizes and times, as Python judges its bytecode. Reading every file would slow a start."""
    packages = (Path(__file__).parents[1], Path(gputrace_kernels.__file__).parent)
    files = sorted(file for package in packages for file in _files_in(str(package)))
    return hashlib.sha256(repr((VERSION, files)).encode()).hexdigest()


def _files_in(folder: str) -> Iterator[tuple[str, int, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_file():
                yield entry.name, entry.stat().st_size, entry.stat().st_mtime_ns
            elif entry.name != "__pycache__":
                yield from _files_in(entry.path)
