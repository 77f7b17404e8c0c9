"""A temporary folder that is made when first needed, and outlives no killed run for long."""

import fcntl
import os
import shutil
import tempfile
import threading
import weakref
from contextlib import suppress
from pathlib import Path

_PREFIX = "gputrace-scratch-"
_LOCK = "gputrace.lock"


class Scratch:
    def __init__(self) -> None:
        self._path: Path | None = None
        self._lock = threading.Lock()
        self._remove: weakref.finalize[..., Scratch] | None = None

    @property
    def path(self) -> Path:
        with self._lock:
            if self._path is None:
                _remove_abandoned()
                self._path = Path(tempfile.mkdtemp(prefix=_PREFIX))
                # Locked before it has its name, so that no other run finds it unlocked.
                descriptor = os.open(self._path / "new", os.O_CREAT | os.O_WRONLY)
                with suppress(OSError):  # Without locks, nothing is ever taken for abandoned.
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
                    (self._path / "new").rename(self._path / _LOCK)
                self._remove = weakref.finalize(self, _remove, self._path, descriptor)
            return self._path

    def close(self) -> None:
        with self._lock:
            if self._remove:
                self._remove()
            self._path = self._remove = None


def _remove(path: Path, descriptor: int) -> None:
    shutil.rmtree(path, ignore_errors=True)
    os.close(descriptor)


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), (folder / _LOCK).open("r+b") as file:  # In use, or not ours.
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)
