"""Temporary folders, which a later run clears away if their owner was killed.

A folder's name says which process of which machine owns it. A lock would prove nothing: Lustre
with `localflock` grants one on every node.
"""

import glob
import hashlib
import os
import platform
import shutil
import tempfile
import time
import uuid
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

ABANDONED_AFTER_SECONDS = 7 * 24 * 3600
"""For another machine's folder, since we cannot see whether its owner lives."""

_PREFIX = "gputrace-scratch-"


class Scratch:
    """Only a name until something is written: `made` creates the folder."""

    def __init__(self, parent: Path, prefix: str) -> None:
        self.path = parent / f"{prefix}{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:12]}"
        self._remove = weakref.finalize(self, _remove, self.path, os.getpid())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._remove()


def temporary_scratch() -> Scratch:
    """In the system's temporary folder."""
    parent = Path(tempfile.gettempdir())
    remove_abandoned(parent, _PREFIX)
    return Scratch(parent, _PREFIX)


def made(folder: Path) -> Path:
    """A scratch folder, which now exists and is private."""
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def remove_abandoned(parent: Path, prefix: str) -> None:
    for folder in parent.glob(f"{glob.escape(prefix)}*"):
        with suppress(OSError):  # It is another user's, or has just gone.
            if _is_abandoned(folder, owner=folder.name.removeprefix(prefix)):
                shutil.rmtree(folder)


def _is_abandoned(folder: Path, owner: str) -> bool:
    machine, _, rest = owner.partition("-")
    process = rest.partition("-")[0]
    if machine != _machine() or not process.isdecimal():
        last_change = max(path.lstat().st_mtime for path in (folder, *folder.rglob("*")))
        return time.time() - last_change > ABANDONED_AFTER_SECONDS
    if int(process) == os.getpid():
        return False
    import psutil

    return not psutil.pid_exists(int(process))


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked child leaves its parent's files alone.
        shutil.rmtree(folder, ignore_errors=True)


@cache
def _machine() -> str:
    """The same wherever process ids mean the same: containers and nodes may share a host name."""
    identity = platform.node()
    with suppress(OSError):  # Only Linux has these.
        identity += Path("/proc/sys/kernel/random/boot_id").read_text()
        identity += str(Path("/proc/self/ns/pid").readlink())
    return hashlib.sha256(os.fsencode(identity)).hexdigest()[:8]
