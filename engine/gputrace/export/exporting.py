"""The file as a whole: its checks, its header, and each process in turn."""

import json
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import BinaryIO, cast

from isal import igzip, igzip_threaded

from gputrace.errors import UsageError
from gputrace.execution.plan import Wanted
from gputrace.execution.session import Session
from gputrace.export.placing import Place, header_of, place_processes
from gputrace.export.sources import Remainder, event_texts
from gputrace.model.exported import HEADER_KEY, Header
from gputrace.model.notes import Note, make_note, merge_notes
from gputrace.model.options import ReportOptions
from gputrace.reports.collectives.members import MEMBERS
from gputrace.reports.selected import SELECTED
from gputrace.runtime.output import check_not_input, replacing
from gputrace.runtime.processes import starting_workers

_COMPRESSION_LEVEL = 1
_THREADS_FOR_A_COMPRESSOR = 4
"""Compressing is a quarter of the work."""


def export(session: Session, path: Path, options: ReportOptions) -> list[Note]:
    _check_destination(session, path)
    notes = list(_without_timeline(session))
    offsets = _clock_offsets(session) if session.has_several_ranks else {}
    with session.merged([SELECTED] if options.names_region else [], options) as merging:
        if options.names_region:
            notes += merging.report(Wanted(SELECTED.name)).notes
    with session.selections(options) as selections:
        placed = place_processes(selections, offsets)
    if not placed:
        raise UsageError(f"{session.stores[0].manifest.path} holds no timed events to export")
    is_of_part = any(note.code == "exported_part" for note in merging.source_notes)
    header = header_of(list(placed.values()), options.narrowed or is_of_part)
    remainder = Remainder()
    with (
        replacing(path) as file,
        closing(event_texts(session, options, placed, remainder)) as texts,
        _compressing(file, path, session.machine.resources.threads) as stream,
    ):
        _write(stream, header, texts, remainder)
    return [*merging.source_notes, *merge_notes([*notes, *remainder.notes])]


def _check_destination(session: Session, path: Path) -> None:
    inputs = {Path(name).resolve() for name in session.inputs}
    for store in session.stores:
        sources = (store.manifest.path, *store.manifest.origin.get("paths", ()))
        inputs |= {Path(name).resolve() for name in sources}
        if store.folder and store.folder.resolve() in path.resolve().parents:
            raise UsageError(f"{path} lies in a store, and inputs are never written to")
    check_not_input(path, inputs)
    if not path.name.lower().endswith((".json", ".json.gz")):
        raise UsageError(f"an export is a file named NAME.json.gz or NAME.json, not {path}")


def _without_timeline(session: Session) -> Iterator[Note]:
    manifests = [store.manifest for store in session.stores]
    lacking = [manifest for manifest in manifests if "timeline" not in manifest.contents]
    if len(lacking) == len(manifests):
        first = lacking[0]
        raise UsageError(
            f"{first.path} ({first.source_format}) holds {' and '.join(sorted(first.contents))}, "
            "but no timeline, so there is nothing to export. `gputrace aggregate` reads it."
        )
    if lacking:
        yield make_note("no_timeline", len(lacking), f"The first is {lacking[0].path}.")


def _clock_offsets(session: Session) -> dict[Place, int]:
    """From the whole of each source, so that every window has the same. A process takes that of
    its first matched GPU."""
    offsets: dict[Place, int] = {}
    columns = ["source_index", "process", "clock_offset_ns"]
    with session.merged([MEMBERS], ReportOptions()) as merging:
        for rows in merging.report(Wanted(MEMBERS.name)).rows:
            for row in rows.group_by(columns, use_threads=False).aggregate([]).to_pylist():
                if row["clock_offset_ns"] is not None:
                    place = row["source_index"], row["process"]
                    offsets.setdefault(place, row["clock_offset_ns"])
    return offsets


def _compressing(stream: BinaryIO, path: Path, threads: int) -> AbstractContextManager[BinaryIO]:
    if path.suffix.lower() != ".gz":
        return nullcontext(stream)
    if threads == 1:
        return cast(BinaryIO, igzip.IGzipFile("", "wb", _COMPRESSION_LEVEL, stream, mtime=0))
    compressors = math.ceil(threads / _THREADS_FOR_A_COMPRESSOR)
    with starting_workers():
        compressed = igzip_threaded.open(stream, "wb", _COMPRESSION_LEVEL, threads=compressors)
    return cast(BinaryIO, compressed)


def _write(
    stream: BinaryIO, header: Header, texts: Iterator[memoryview], remainder: Remainder
) -> None:
    stream.write(f'{{"{HEADER_KEY}":{json.dumps(header)},\n'.encode())
    stream.write(b'"displayTimeUnit":"ns",\n"traceEvents":[\n')
    for text in texts:
        stream.write(text)
    if not remainder.metadata:
        raise UsageError("the options select no events, so there is nothing to export")
    stream.write(",\n".join(remainder.metadata).encode())
    stream.write(b"\n]}\n")
