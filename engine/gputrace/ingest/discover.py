"""From the files, stores, folders and globs that a user names, to sources."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from gputrace.errors import InputError, UsageError
from gputrace.ingest.convert import Conversion
from gputrace.runtime.scratch import Scratch, made
from gputrace.store.location import SUFFIX, store_path
from gputrace.store.store import is_store

Input = str | os.PathLike[str]

_NUMBERS = re.compile(r"(\d+)")


@dataclass
class Inputs:
    """Collects sources. What cannot be one goes to `errors`, or if it is no trace, to `ignored`."""

    store: Path | None
    scratch: Scratch
    salvage: bool
    decimal: str | None
    conversions: list[Conversion] = field(default_factory=list)
    errors: list[InputError] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)

    def collect(self, names: Iterable[str]) -> None:
        files: dict[Path, tuple[Path, bool]] = {}  # Each once, and whether the user named it.
        for name in names:
            try:
                for path, named in self._expand(name):
                    files.setdefault(path.resolve(), (path, named))
            except InputError as error:
                self.errors.append(error)
            except OSError as error:
                self.errors.append(InputError(f"{name}: cannot be read ({error.strerror})"))
        if len(files) == 1 and all(named for _, named in files.values()):
            self._add([path for path, _ in files.values()])  # A fresh store then needs no reader.
        elif files:
            from gputrace.ingest.runs import sort_into_runs

            runs = sort_into_runs(list(files.values()))
            self.errors += runs.errors
            self.ignored += runs.ignored
            for paths in runs.sources:
                self._add(paths)
        if not self.conversions and not self.errors:
            if not self.ignored:
                raise UsageError("no input was given")
            raise InputError(f"no trace was found, only other files such as {self.ignored[0]}")

    def _expand(self, name: str) -> list[tuple[Path, bool]]:
        path = Path(name)
        if name == "-":
            self._add_stream(sys.stdin.buffer, "standard input")
            return []
        if name and path.exists():
            return self._expand_path(path, named=True)
        matches = sorted(map(Path, glob.glob(name, recursive=True)), key=_natural)  # noqa: PTH207
        if not matches:
            raise InputError(f"{name}: no such file or folder")
        others = [match for match in matches if match.suffix != SUFFIX]
        return [found for match in others or matches for found in self._expand_path(match, False)]

    def _expand_path(self, path: Path, named: bool) -> list[tuple[Path, bool]]:
        if is_store(path):
            folder = path.resolve()
            self.conversions += [Conversion((folder,), (str(path),), folder)] * all(
                other.target != folder for other in self.conversions
            )
            return []
        if path.is_file() or (path.is_dir() and _is_one_export(path)):
            return [(path, named)]
        if not path.is_dir():
            with path.open("rb") as pipe:
                self._add_stream(pipe, str(path))
            return []
        children = sorted((c for c in path.iterdir() if c.name[0] != "."), key=_natural)
        stores = [child for child in children if is_store(child)]
        children = [c for c in children if c not in stores and (c.is_file() or c.is_dir())]
        before = len(self.conversions)
        folders = (child for child in children if child.is_dir() and not child.is_symlink())
        found = [(child, False) for child in children if child.is_file()]
        # Stores and subfolders count only where the folder has no trace of its own.
        if not any(_may_be_trace(file) for file, _ in found):
            found += [
                file for child in stores or folders for file in self._expand_path(child, False)
            ]
        if named and not found and len(self.conversions) == before:
            raise InputError(f"{path}: the folder holds no trace")
        return found

    def _add_stream(self, stream: BinaryIO, label: str) -> None:
        """Formats are told from content, and some are read out of order, so it goes to a file."""
        path = made(self.scratch.path) / f"stream-{len(self.conversions)}"
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        target = path.with_suffix(SUFFIX)
        self.conversions.append(Conversion((path,), (label,), target, self.salvage, self.decimal))

    def _add(self, paths: list[Path]) -> None:
        absolute = tuple(path.absolute() for path in paths)
        labels = tuple(str(path).encode(errors="replace").decode() for path in paths)
        target = store_path(absolute, self.store)
        resolved = tuple(path.resolve() for path in paths)
        self.conversions.append(Conversion(resolved, labels, target, self.salvage, self.decimal))


def _is_one_export(folder: Path) -> bool:
    from gputrace.readers.plumbing.files import InputFile
    from gputrace.readers.registry import find_reader

    return find_reader(InputFile(folder, str(folder))) is not None


def _may_be_trace(path: Path) -> bool:
    from gputrace.ingest.runs import sort_into_runs

    return not sort_into_runs([(path, False)]).ignored


def _natural(path: Path) -> list[str | int]:
    """Puts rank-2 before rank-10."""
    return [int(part) if i % 2 else part for i, part in enumerate(_NUMBERS.split(str(path)))]
