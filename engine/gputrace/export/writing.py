"""One process's events, from its slices to text."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from gputrace.errors import UsageError
from gputrace.export.derived import idle_events, path_events
from gputrace.export.events import Events, Track
from gputrace.export.lines import Batch, as_json, in_batches
from gputrace.export.placing import Placed
from gputrace.export.recorded import HOST_TRACKS, host_events, launched_by, op_events
from gputrace.export.tracks import Tracks
from gputrace.model.arrays import Array
from gputrace.model.exported import LAUNCH
from gputrace.model.notes import Note, make_note
from gputrace.timeline.dependencies.loading import load_graph
from gputrace.timeline.dependencies.memory import check_memory
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.texts import Texts


@dataclass(frozen=True)
class _Found:
    """In one slice."""

    host: dict[str, Events]
    ops: Events
    launched: Rows
    idle: list[Events]


class ProcessWriter:
    def __init__(
        self,
        selection: Selection,
        process: Process,
        placed: Placed,
        tracks: Tracks,
        process_count: int,
    ) -> None:
        """`process_count` is that of the whole file."""
        self.notes: list[Note] = []
        self._selection = selection
        self._process = process
        self._placed = placed
        self._tracks = tracks
        self._process_count = process_count

    def texts(self) -> Iterator[memoryview]:
        if not self._selection.scope_of(self._process).counting:
            return iter(())
        write = partial(as_json, self._placed.record["pid"], self._placed.shift_ns)
        return self._selection.workers_for(self._process).map(write, self._batches())

    def _batches(self) -> Iterator[Batch]:
        for found in self._selection.sweep(_find, [self._process]):
            slices = [*found.host.values(), found.ops, *found.idle]
            self._tracks.place(slices)
            launches = found.host["calls"].rows.take(found.launched["call"])
            launched = found.ops.rows.where(found.ops.rows["has_arrow"])
            arrows = [
                self._arrows("s", launches, found.launched["id"]),
                self._arrows("f", launched, launched["id"]),
            ]
            yield from in_batches([*slices, *arrows])
        if path := self._critical_path():
            self._tracks.place([path])
            yield from in_batches([path])

    def _arrows(self, phase: str, slices: Rows, op_ids: Array) -> Events:
        rows = Rows.of(
            start=slices["start"],
            end=slices["start"],
            track=np.full(len(slices), Track.STREAM),
            tid=slices["tid"],
            id=op_ids * self._process_count + self._placed.record["pid"],
        )
        return Events(LAUNCH, rows, Texts.repeat(LAUNCH, len(rows)), phase=phase)

    def _critical_path(self) -> Events | None:
        try:
            check_memory([(self._selection, self._process)], "The critical path")
        except UsageError as error:
            self.notes.append(make_note("no_critical_path", 1, str(error)))
            return None
        graph = load_graph(self._selection, self._process)
        return path_events(graph) if graph else None


def _find(piece: Slice) -> _Found:
    host = {table: host_events(piece, table) for table in HOST_TRACKS}
    return _Found(host, op_events(piece), launched_by(piece, host["calls"]), idle_events(piece))
