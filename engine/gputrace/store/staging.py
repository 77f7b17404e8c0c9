"""A store appears whole or not at all: it is built beside its place, under a lock, and renamed."""

import fcntl
import glob
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gputrace.errors import InputError
from gputrace.store.store import foreign_files, is_store


def has_litter(target: Path) -> bool:
    """Whether a run that builds `target` is going on, or was killed."""
    return _lock_file(target).exists()


@contextmanager
def locked(target: Path) -> Iterator[None]:
    """Wait for any other run that builds `target`, and clear away what a killed one left."""
    target.parent.mkdir(parents=True, exist_ok=True)
    path = _lock_file(target)
    while True:
        with path.open("ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
            except OSError:
                pass  # Some cluster file systems have no locks. The rename is still atomic.
            else:
                if os.fstat(file.fileno()).st_nlink == 0:
                    continue  # The run before removed this file; lock the next one.
                for litter in target.parent.glob(f".{glob.escape(target.name)}.staging-*"):
                    shutil.rmtree(litter, ignore_errors=True)
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
            return


@contextmanager
def staged(target: Path) -> Iterator[tuple[Path, Path]]:
    """A folder that becomes `target` if the block succeeds, and one for temporary files."""
    _check_replaceable(target)
    staging = target.with_name(f".{target.name}.staging-{uuid.uuid4().hex[:12]}")
    try:
        for name in ("store", "scratch"):
            (staging / name).mkdir(parents=True)
        yield staging / "store", staging / "scratch"
        _check_replaceable(target)
        if target.exists():
            target.rename(staging / "replaced")
        (staging / "store").rename(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _check_replaceable(target: Path) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    advice = "Move it away, or choose another place for the store."
    if not is_store(target):
        raise InputError(f"{target}: exists and is not a gputrace store. {advice}")
    if foreign := foreign_files(target):
        raise InputError(f"{target}: must be rebuilt, but {foreign[0]} in it is not ours. {advice}")


def _lock_file(target: Path) -> Path:
    return target.with_name(f".{target.name}.lock")
