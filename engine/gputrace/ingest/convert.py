"""From one source to its store: reused while it is fresh and whole, else built."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

from gputrace.errors import InputError
from gputrace.ingest.build import fill_store
from gputrace.ingest.origin import is_outdated, options_of, origin_of, unchanged_source
from gputrace.ingest.unpacking import unpack
from gputrace.model.conventions import NCU_REPORT_SUFFIXES, NSYS_REPORT_SUFFIXES, RANK_IN_FILE_NAME
from gputrace.model.labels import label_of
from gputrace.model.options import ReadOptions
from gputrace.model.record import record
from gputrace.readers.plumbing.files import CHANGED_MEANWHILE, InputFile
from gputrace.runtime.machine import Machine
from gputrace.runtime.progress import Progress
from gputrace.runtime.side_by_side import run_in_child
from gputrace.store import staging
from gputrace.store.files import is_store
from gputrace.store.location import is_writable
from gputrace.store.manifest import DamagedStoreError, Manifest
from gputrace.store.store import Store
from gputrace_kernels.jit import has_compiled_before

_SMALL_BYTES = 8 << 20
_LARGE_STORE_BYTES = 128 << 20
"""Checking fewer takes no longer than forking."""
_USUAL_EVENT_BYTES = 200
_USUAL_EXPANSION = {".gz": 15, ".zst": 15, ".xz": 25, ".bz2": 20}
_CLOSED_SUFFIXES = (*NSYS_REPORT_SUFFIXES, *NCU_REPORT_SUFFIXES)

ARROW_MODULES = ("pyarrow.compute", "pyarrow.parquet")
"""Both readers and reports need these, so they are imported before a reader is forked."""


@record
class Members:
    """The files of one source, by their paths inside an archive."""

    names: tuple[str, ...]
    folder: Path | None = None
    """Where the whole archive was unpacked. Another machine may not see it."""
    origin: dict[str, Any] | None = None
    """Of the archive, as it was then."""


@record
class Conversion:
    """One source, and how to read it. It can be sent to another machine."""

    paths: tuple[Path, ...]
    labels: tuple[str, ...]
    target: Path
    options: ReadOptions
    members: Members | None = None
    """With these, `paths` has only their archive, and `labels` has one for each of them."""

    sources: ClassVar[int] = 1

    def origin(self) -> dict[str, Any]:
        origin = origin_of(self.paths, self.options)
        if self.members:
            origin["members"] = list(self.members.names)
        return origin

    def unpacked_paths(self) -> list[Path] | None:
        """The files to read; None if they must be taken from their archive first."""
        if self.members is None:
            return list(self.paths)
        folder = self.members.folder
        if folder is None or not folder.is_dir():
            return None
        if self.members.origin != origin_of(self.paths, self.options):
            return None
        return [folder / name for name in self.members.names]

    @property
    def is_of_store(self) -> bool:
        """Whether the user gave the store itself."""
        return self.paths == (self.target,)

    @property
    def is_small(self) -> bool:
        try:
            return all(map(_is_small_file, self.unpacked_paths() or self.paths))
        except OSError:  # Converting it gives the message.
            return False

    @property
    def events(self) -> int:
        """A guess."""
        try:
            size = sum(map(_inflated_bytes, self.unpacked_paths() or self.paths))
        except OSError:
            return 0
        return size // _USUAL_EVENT_BYTES


def _is_small_file(path: Path) -> bool:
    """A closed format waits for its vendor's program."""
    if not path.is_file() or path.suffix in _CLOSED_SUFFIXES:
        return False
    return _inflated_bytes(path) < _SMALL_BYTES


def _inflated_bytes(path: Path) -> int:
    """A guess from its size and name."""
    return path.stat().st_size * _USUAL_EXPANSION.get(path.suffix, 1)


def convert_source(conversion: Conversion, machine: Machine) -> Store | InputError:
    """An error is returned, so that other sources go on and all that are bad get named."""
    try:
        if conversion.is_of_store:
            return _open_given_store(conversion.target, machine)
        return _store_of(conversion, machine)
    except InputError as error:
        return error


def _open_given_store(folder: Path, machine: Machine) -> Store:
    """One that is damaged or outdated is rebuilt, but only from a source that has not changed."""
    manifest = Manifest.read(folder)
    store = Store(manifest, folder)
    try:
        _check(store, machine)
    except DamagedStoreError:
        if rebuilt := _rebuilt(manifest, folder, machine):
            return rebuilt
        raise
    if is_outdated(manifest) and is_writable(folder):
        with suppress(InputError):  # It is whole, so it can still be read as it is.
            return _rebuilt(manifest, folder, machine) or store
    return store


def _rebuilt(manifest: Manifest, folder: Path, machine: Machine) -> Store | None:
    paths = unchanged_source(manifest)
    if not paths:
        return None
    names = manifest.origin.get("members")
    members = Members(tuple(names)) if names else None
    labels = (manifest.path, *(label_of(str(other)) for other in (names or paths)[1:]))
    return _store_of(Conversion(paths, labels, folder, options_of(manifest), members), machine)


def _store_of(conversion: Conversion, machine: Machine) -> Store:
    label, target = conversion.labels[0], conversion.target
    try:
        if not staging.is_claimed(target) and (store := _fresh_store(conversion, machine)):
            return store
        with staging.claimed(target):
            return _fresh_store(conversion, machine) or _build(conversion, machine)
    except OSError as error:
        cause = error.strerror or str(error)
        if error.filename and Path(error.filename) in conversion.paths:
            raise InputError(f"{label}: cannot be read ({cause})") from error
        raise InputError(
            f"{label}: its store cannot be written to {target} ({cause}). "
            "Choose another place with --store."
        ) from error


def _fresh_store(conversion: Conversion, machine: Machine) -> Store | None:
    if not is_store(conversion.target):
        return None
    try:
        manifest = Manifest.read(conversion.target)
        if is_outdated(manifest) or manifest.origin != conversion.origin():
            return None
        if manifest.salvaged and not conversion.options.salvage:
            return None
        store = Store(manifest, conversion.target)
        _check(store, machine)
    except DamagedStoreError:
        return None
    manifest.path = conversion.labels[0]
    return store


def _check(store: Store, machine: Machine) -> None:
    is_large = sum(part.size for part in store.manifest.parts) >= _LARGE_STORE_BYTES
    meanwhile = machine.while_reading if is_large else ()
    run_in_child(lambda _: store.check(), machine.progress, meanwhile)


def _unpack_members(conversion: Conversion, scratch: Path) -> list[Path]:
    assert conversion.members is not None
    archive = InputFile(conversion.paths[0], conversion.labels[0])
    names = conversion.members.names
    folder = unpack(archive, scratch, salvage=conversion.options.salvage, only=names).folder
    return [folder / name for name in names]


def _build(conversion: Conversion, machine: Machine) -> Store:
    manifest = Manifest(conversion.labels[0], origin=conversion.origin())
    with staging.Staging(conversion.target) as staged:
        paths = conversion.unpacked_paths() or _unpack_members(conversion, staged.path / "archive")
        if rank := re.search(RANK_IN_FILE_NAME, paths[0].name):
            manifest.rank = int(rank[1])
        files = [
            InputFile(path, label) for path, label in zip(paths, conversion.labels, strict=True)
        ]
        store = Store(manifest, staged.folder)
        manifest = _read_into(store, files, conversion, replace(machine, scratch=staged.scratch))
        if manifest.origin != conversion.origin():
            raise files[0].error(CHANGED_MEANWHILE)
        manifest.write(staged.folder)
        # Where locks do not hold, another run may have built the same store, and be reading it.
        if theirs := _fresh_store(conversion, machine):
            return theirs
        try:
            staged.publish()
        except OSError:
            if theirs := _fresh_store(conversion, machine):
                return theirs
            raise
    return Store(manifest, conversion.target)


def _read_into(
    store: Store, files: list[InputFile], conversion: Conversion, machine: Machine
) -> Manifest:
    """The store's folder stays this process's to publish or remove, even if a child fills it."""

    def read(progress: Progress) -> Manifest:
        # Imported here, since a fresh store needs no reader.
        from gputrace.readers.registry import read_files

        reading = replace(machine, progress=progress)
        fill_store(store, partial(read_files, files), conversion.options, reading)
        return store.manifest

    # In a first run, a child and this process would each have to start Numba.
    if not machine.while_reading or not has_compiled_before():
        return read(machine.progress)
    for module in ARROW_MODULES:
        import_module(module)
    return run_in_child(read, machine.progress, machine.while_reading)
