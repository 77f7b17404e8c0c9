"""Sorts many files into sources: some belong together, and some are no traces at all."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gputrace.errors import InputError
from gputrace.model.labels import label_of
from gputrace.readers.base import Reader
from gputrace.readers.plumbing import compression
from gputrace.readers.plumbing.files import HEAD_BYTES, InputFile
from gputrace.readers.registry import find_reader, unrecognised

_TRACE_SUFFIXES = frozenset(
    {".json", ".sqlite", ".sqlite3", ".db", ".nvvp", ".nvprof", ".rocpd", *compression.SUFFIXES}
)
"""A file with one of these that no reader knows is a bad trace, and not some other file."""

_JSON_START = re.compile(rb'[\s\[]*[\[{]\s*["\d-]')
_TRACE_KEY = re.compile(rb'"(ph|traceEvents)"\s*:')

_EXPORTED_AS = {
    "nsys-rep": "nsys-sqlite",
    "nsys-csv": "nsys-sqlite",
    "chrome-json": "rocprof-v1",
    "rocprofv3-csv": "rocpd",
}
"""Where a folder holds one run in both formats, the first would count its events again."""

_JAX_COPY = "perfetto_trace.json"
"""With `create_perfetto_trace`, JAX writes its trace again under this name."""
_JAX_TRACE = ".trace.json"


@dataclass
class Runs:
    sources: list[list[Path]] = field(default_factory=list)
    errors: list[InputError] = field(default_factory=list)
    ignored: list[Path] = field(default_factory=list)
    summaries: list[list[Path]] = field(default_factory=list)
    """Those that may repeat a trace. They are in `ignored` too."""

    def fall_back_on_summaries(self) -> None:
        """Where there is no trace that they could repeat, they are the sources."""
        if not self.sources and not self.errors:
            self.sources = self.summaries
            self.summaries = []
            taken = {path for paths in self.sources for path in paths}
            self.ignored = [path for path in self.ignored if path not in taken]


class _Run(NamedTuple):
    folder: Path
    format: str
    name: str


def sort_into_runs(
    files: Sequence[tuple[Path, bool]], name_of: Callable[[Path], str] = str
) -> Runs:
    """Each file comes with whether the user named it. One that is named is ignored only if it
    is a summary of a trace that is read."""
    sorter = _Sorter({path for path, named in files if named}, name_of)
    others = []
    for path, _ in files:
        if not sorter.take_trace(path):
            others.append(path)
    for path in others:
        sorter.take_other(path)
    runs = sorter.finish()
    places = {path: place for place, (path, _) in enumerate(files)}
    runs.sources.sort(key=lambda paths: places[paths[0]])
    return runs


class _Sorter:
    def __init__(self, named: set[Path], name_of: Callable[[Path], str]) -> None:
        self._name_of = name_of
        self._named = named
        self._runs = Runs()
        self._groups: dict[_Run, list[Path]] = defaultdict(list)
        self._readers: dict[Path, Reader | None] = {}

    def take_trace(self, path: Path) -> bool:
        """False for a file that holds no events. It waits until every run is known."""
        file = self._file(path)
        try:
            reader = find_reader(file)
            self._readers[path] = reader
            if reader is None or reader.format == "refused":
                return False
            self._add(file, reader)
        except InputError as error:
            self._runs.errors.append(error)
        return True

    def take_other(self, path: Path) -> None:
        file = self._file(path)
        reader = self._readers[path]
        is_named = path in self._named
        try:
            if run := self._accompanied_run(file):
                self._groups[run].append(path)
            elif reader and is_named:
                self._add(file, reader)
            elif reader is None and (is_named or _should_be_trace(file)):
                raise unrecognised(file)
            else:
                self._runs.ignored.append(path)
        except InputError as error:
            self._runs.errors.append(error)

    def finish(self) -> Runs:
        known = set(self._groups)
        for run, paths in self._groups.items():
            known.update(run._replace(name=path.stem) for path in paths)
        for run, paths in self._groups.items():
            is_named = not self._named.isdisjoint(paths)
            if run.format == "summary" and (not is_named or known & _traces_behind(run)):
                self._runs.summaries.append(paths)
                self._runs.ignored += paths
            elif not is_named and _is_exported_again(run, paths[0], known):
                self._runs.ignored += paths
            else:
                self._runs.sources.append(paths)
        return self._runs

    def _file(self, path: Path) -> InputFile:
        return InputFile(path, label_of(self._name_of(path)))

    def _add(self, file: InputFile, reader: Reader) -> None:
        name = reader.run_name(file)
        run = _Run(file.path.parent, reader.format, file.path.name if name is None else name)
        self._groups[run].append(file.path)

    def _accompanied_run(self, file: InputFile) -> _Run | None:
        """Of runs whose names start alike, the longest fits best."""
        folder = file.path.parent
        fitting = []
        for run, paths in self._groups.items():
            reader = self._readers[paths[0]]
            if reader and run.folder == folder and reader.accompanies(file, run.name):
                fitting.append(run)
        return max(fitting, key=lambda run: len(run.name), default=None)


def _is_exported_again(run: _Run, path: Path, known: set[_Run]) -> bool:
    if run.name.startswith(_JAX_COPY):
        return any(other.folder == run.folder and _JAX_TRACE in other.name for other in known)
    better = _EXPORTED_AS.get(run.format, "")
    return any(_Run(run.folder, better, name) in known for name in (run.name, path.stem))


def _traces_behind(summary: _Run) -> set[_Run]:
    """`nsys stats` names its files after the report, so a shell's pattern takes in both."""
    stem = summary.name.removesuffix("_*")
    return {
        _Run(summary.folder, "nsys-csv", summary.name),
        _Run(summary.folder, "nsys-sqlite", stem),
        _Run(summary.folder, "nsys-rep", stem),
    }


def _should_be_trace(file: InputFile) -> bool:
    if not file.head.strip():
        return file.path.suffix in _TRACE_SUFFIXES | {".csv"}
    if len(file.head) == HEAD_BYTES and _JSON_START.match(file.head):
        # Too long to parse here, but a trace whose start is damaged still shows its events.
        return bool(_TRACE_KEY.search(file.head))
    try:
        json.loads(file.head)
    except (ValueError, RecursionError):
        return file.path.suffix in _TRACE_SUFFIXES
    return False  # Whole JSON of some other kind, such as a job's settings.
