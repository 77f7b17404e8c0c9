"""Tells which reader a file is for."""

import shutil
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module

from gputrace.errors import InputError
from gputrace.readers import ENTRY_POINT_GROUP
from gputrace.readers.base import Reader, Sink
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.sqlite import is_sqlite, table_names

_MODULES = ("nsys", "chrome", "closed", "nvprof", "rocprof", "nsys_csv", "counters", "acc_time")
"""Imported one at a time, the commonest first. Each has `READERS`."""

_LAST_MODULES = ("nvprof.trace_text", "summaries", "refusals")
"""These search any text, which can also hold one of the other formats or a plug-in's."""

_FOLDER_MODULES = ("nsys",)
"""Those with a format that is a folder."""


def find_reader(file: InputFile) -> Reader | None:
    return next((reader for reader in _readers_for(file) if reader.recognises(file)), None)


def read_files(files: Sequence[InputFile], sink: Sink) -> str:
    """Read the files of one source, and return their format."""
    first = files[0]
    reader = find_reader(first)
    if reader is None:
        raise unrecognised(first)
    reader.read(files, sink)
    return reader.format


def read_exported(file: InputFile, sink: Sink) -> None:
    """Read a file that another reader has made out of its input."""
    sink.describe(format=read_files([file], sink))


def unrecognised(file: InputFile) -> InputError:
    if file.path.is_dir():
        return file.error("the folder holds no trace")
    if not file.head.strip():
        cause = "is cut short before any content" if file.compressed else "is empty"
        return file.error(f"the file {cause}. Export or copy it again.")
    if not any(file.head[:16]):
        return file.error("starts with zeros, as an interrupted export does. Export it again.")
    if tables := table_names(file):
        return file.error(f"is an SQLite file of no known profiler (it has {min(tables)}, ...)")
    if file.head.lstrip()[:1] in b"{[":
        return file.error('looks like JSON, but has no "traceEvents" array, or is cut short')
    return file.error(
        "is in no known format. gputrace reads exports of Nsight Systems, Nsight Compute, the "
        "PyTorch profiler, nvprof, rocprof, XLA and OpenACC timing logs."
    )


def _is_compressed_database(file: InputFile) -> bool:
    return is_sqlite(file) and file.compressed


def _read_compressed_database(files: Sequence[InputFile], sink: Sink) -> None:
    plain = sink.scratch / "inflated.sqlite"  # Pages are read in any order.
    with files[0].open() as stream, plain.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    read_exported(InputFile(plain, files[0].label), sink)


def _readers_for(file: InputFile) -> Iterator[Reader]:
    if file.path.is_dir():
        yield from _readers_in(_FOLDER_MODULES)
        yield from _registered()
    elif not file.opening:
        yield from _readers_in(["summaries"])  # Only a summary is known by its name alone.
    else:
        yield from _readers()


def _readers() -> Iterator[Reader]:
    yield Reader("sqlite", _is_compressed_database, _read_compressed_database)
    yield from _readers_in(_MODULES)
    yield from _registered()
    yield from _readers_in(_LAST_MODULES)


def _readers_in(modules: Sequence[str]) -> Iterator[Reader]:
    for module in modules:
        yield from import_module(f"gputrace.readers.{module}").READERS


@cache
def _registered() -> list[Reader]:
    from importlib.metadata import entry_points

    readers = []
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            reader = entry.load()
        except Exception as error:
            raise InputError(f"the reader plug-in {entry.value} fails to load: {error}") from error
        if not isinstance(reader, Reader):
            raise InputError(f"the reader plug-in {entry.value} is not a gputrace.Reader")
        readers.append(reader)
    return readers
