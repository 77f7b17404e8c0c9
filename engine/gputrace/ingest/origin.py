"""What a store was made from, and whether that is still there unchanged. No content is read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gputrace.model.options import ReadOptions
from gputrace.store.manifest import FORMAT_VERSION, Manifest

READER_REVISION = 9
"""Raise this when a reader gives more, or is corrected, so that old stores are rebuilt."""


def origin_of(paths: Sequence[Path], options: ReadOptions) -> dict[str, Any]:
    return {
        "paths": [str(path) for path in paths],
        "files": _stamps(paths),
        "reader_revision": READER_REVISION,
        **options.shaping_store(),
    }


def is_outdated(manifest: Manifest) -> bool:
    """Whether converting its source again would give more."""
    revision = manifest.origin.get("reader_revision", 0)
    return manifest.format_version < FORMAT_VERSION or revision < READER_REVISION


def unchanged_source(manifest: Manifest) -> tuple[Path, ...]:
    """The paths that the store was made from, if each is just as it was then; else none."""
    try:
        paths = tuple(map(Path, manifest.origin["paths"]))
        every_one_stamped = all(_stamps([path]) for path in paths)
        return paths if every_one_stamped and _stamps(paths) == manifest.origin["files"] else ()
    except (OSError, KeyError, TypeError, ValueError):
        return ()


def options_of(manifest: Manifest) -> ReadOptions:
    """Those that the store was made under."""
    shaping = {name: manifest.origin.get(name) for name in ReadOptions().shaping_store()}
    return ReadOptions.parse(salvage=manifest.salvaged, **shaping)


def _stamps(paths: Sequence[Path]) -> list[list[str | int]]:
    stamps = []
    for path in paths:
        if path.is_dir():
            stamps += [_stamp(file) for file in sorted(path.iterdir())]
        else:
            # Opened by root, SQLite gives the log the database's owner, which changes its ctime.
            stamps += [_stamp(path), _stamp(path.with_name(f"{path.name}-wal"))[:-1]]
    return [stamp for stamp in stamps if stamp]


def _stamp(file: Path) -> list[str | int]:
    if not file.is_file():
        return []
    status = file.stat()
    if not status.st_size:
        return []
    return [file.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
