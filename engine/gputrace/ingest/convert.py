"""From an input to its store: reused while it is fresh and whole, else built."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gputrace.errors import InputError
from gputrace.runtime.limits import Resources
from gputrace.runtime.progress import Progress, silent
from gputrace.store import staging
from gputrace.store.manifest import DamagedStoreError, Manifest
from gputrace.store.store import Store, is_store
from gputrace.timeline.source import Source

READER_REVISION = 1
"""Raise this when a reader's result is corrected, so that stores with a source are rebuilt."""

_RANK_IN_NAME = re.compile(r"rank[-_.]?(\d{1,9})", re.IGNORECASE)


@dataclass(frozen=True)
class Conversion:
    """One source, and how to read it. It can be sent to another machine."""

    paths: tuple[Path, ...]
    labels: tuple[str, ...]
    target: Path
    salvage: bool = False
    decimal: str | None = None

    def run(self, resources: Resources, progress: Progress = silent) -> Source:
        try:
            if self.paths == (self.target,):
                return _open_store(self.target, resources, progress)
            if not staging.has_litter(self.target) and (store := self._fresh_store()):
                return Source(store, resources)
            with staging.locked(self.target):
                store = self._fresh_store()
                return Source(store, resources) if store else self._build(resources, progress)
        except OSError as error:
            cause = error.strerror or str(error)
            if error.filename and Path(error.filename) in self.paths:
                raise InputError(f"{self.labels[0]}: cannot be read ({cause})") from error
            raise InputError(
                f"{self.labels[0]}: its store cannot be written to {self.target} ({cause}). "
                "Choose another place with --store."
            ) from error

    def _origin(self) -> dict[str, Any]:
        files = []
        for path in self.paths:
            log = path.with_name(f"{path.name}-wal")
            for file in sorted(path.iterdir()) if path.is_dir() else [path, log]:
                if file.is_file() and (status := file.stat()).st_size:
                    files.append(
                        [file.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
                    )
        return {
            "paths": [str(path) for path in self.paths],
            "files": files,
            "decimal": self.decimal,
            "reader_revision": READER_REVISION,
        }

    def _fresh_store(self) -> Store | None:
        if not is_store(self.target):
            return None
        try:
            store = Store.open(self.target)
        except DamagedStoreError:
            return None
        if store.manifest.origin != self._origin() or store.manifest.salvaged > self.salvage:
            return None
        store.manifest.path = self.labels[0]
        return store

    def _build(self, resources: Resources, progress: Progress) -> Source:
        from gputrace.ingest.build import build
        from gputrace.readers.plumbing.files import InputFile
        from gputrace.readers.registry import read_files

        rank = _RANK_IN_NAME.search(self.paths[0].name)
        manifest = Manifest(self.labels[0], origin=self._origin(), rank=rank and int(rank[1]))
        files = [InputFile(*pair) for pair in zip(self.paths, self.labels, strict=True)]
        with staging.staged(self.target) as (folder, scratch):
            source = build(
                Store(manifest, folder),
                lambda sink: read_files(files, sink),
                *(scratch, resources, progress),
                salvage=self.salvage,
                decimal=self.decimal,
            )
            if manifest.origin != self._origin():
                raise files[0].error("changed while it was being read. Wait until it is complete.")
            manifest.write(folder)
        source.store.folder = self.target
        return source


def _open_store(folder: Path, resources: Resources, progress: Progress) -> Source:
    """A store that was given as an input. If damaged, it is rebuilt from a source that exists."""
    try:
        return Source(Store.open(folder), resources)
    except DamagedStoreError as damage:
        try:
            manifest = Manifest.read(folder)
            paths = tuple(map(Path, manifest.origin["paths"]))
            settings = manifest.salvaged, manifest.origin["decimal"]
        except (DamagedStoreError, KeyError):
            paths, settings = (folder.with_suffix(""),), (False, None)
        if paths == (folder,) or not all(path.exists() for path in paths):
            raise damage from None
        labels = tuple(map(str, paths))
        return Conversion(paths, labels, folder, *settings).run(resources, progress)
