"""A store appears whole or not at all: it is built beside its place, and renamed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gputrace.errors import InputError
from gputrace.runtime.locks import turn_at
from gputrace.runtime.scratch import Scratch, made, remove_abandoned
from gputrace.store.files import foreign_files, is_store


def is_claimed(target: Path) -> bool:
    """Whether a run that builds `target` is going on, or was killed."""
    return _lock_file(target).exists()


@contextmanager
def claimed(target: Path) -> Iterator[None]:
    """Wait for any other run that builds `target`, and clear away what a killed one left."""
    target.parent.mkdir(parents=True, exist_ok=True)
    was_claimed = is_claimed(target)
    with turn_at(_lock_file(target)):
        if was_claimed:
            remove_abandoned(target.parent, _prefix(target))
        yield


class Staging(Scratch):
    """`folder` is for the store, and `scratch` for temporary files."""

    def __init__(self, target: Path) -> None:
        _check_replaceable(target)
        super().__init__(target.parent, _prefix(target))
        self._target = target
        self.folder = made(self.path) / "store"
        self.folder.mkdir()
        self.scratch = made(self.path / "scratch")

    def publish(self) -> None:
        _check_replaceable(self._target)
        if self._target.exists():
            self._target.rename(self.path / "replaced")
        self.folder.rename(self._target)


def _check_replaceable(target: Path) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    advice = "Move it away, or choose another place for the store."
    if not is_store(target):
        raise InputError(f"{target}: exists and is not a gputrace store. {advice}")
    if foreign := foreign_files(target):
        raise InputError(f"{target}: must be rebuilt, but {foreign[0]} in it is not ours. {advice}")


def _prefix(target: Path) -> str:
    return f".{target.name}.staging-"


def _lock_file(target: Path) -> Path:
    return target.with_name(f".{target.name}.lock")
