"""The framework operators of a slice, wherever its profiler records them."""

from functools import partial

import numpy as np

from gputrace.model import frameworks
from gputrace.model.arrays import Array
from gputrace.model.record import record
from gputrace.timeline.names import searcher
from gputrace.timeline.nesting import innermost_at, outermost
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.texts import Texts
from gputrace.timeline.window import Window


@record
class Operators:
    """Those in the slice, and those open when any of its ops was asked for."""

    ranges: Rows
    names: Texts
    from_nvtx: bool

    def recorded(self, piece: Slice, column: str) -> Texts:
        """For each: its `dims`, `types` or `arguments` as a JSON list, or its `stack`; or null."""
        if not self.from_nvtx:
            return Texts(self.ranges[f"{column}_id"], piece.names.details)
        names = Texts(self.ranges["name_id"], piece.names.texts)
        return names.renamed(frameworks.nvtx_dims if column == "dims" else lambda name: None)

    def shapes(self, piece: Slice, places: Array) -> Texts:
        """Of those at `places`; null for -1."""
        dims, types = (
            self.recorded(piece, name).take_or_null(places) for name in ("dims", "types")
        )
        return Texts.combined(frameworks.shape_text, dims, types)


def operators_of(piece: Slice) -> Operators:
    return piece.once("framework operators", partial(_find, piece))


def innermost_operators(piece: Slice) -> Array:
    """For each op, the place of the innermost operator on its launching thread, or -1."""
    return piece.once(
        "innermost operators", lambda: open_at_launch(piece, operators_of(piece).ranges)
    )


def open_at_launch(piece: Slice, ranges: Rows) -> Array:
    """For each op, the place of the innermost of `ranges` on its launching thread, or -1."""
    found = np.full(len(piece.ops), -1, np.int32)
    if ranges:
        found[piece.launches["op"]] = innermost_at(ranges, piece.launches)
    return found


def operator_table(process: Process) -> str:
    """Under `emit_nvtx`, operators are among the regions."""
    return "operators" if process.runs["operators"] else "regions"


def outermost_aten_at(process: Process, moments: Rows) -> Texts:
    """The operator that the program called: `aten::item`, and not what that calls."""
    table = operator_table(process)
    window = Window.of_instants(moments["start"])
    columns = ("start", "end", "name_id", "thread", "any_thread")
    ranges = outermost(process.copy_events(table, window, columns, searcher("^aten::")))
    names = Texts(ranges["name_id"], process.names.texts).renamed(frameworks.nvtx_operator_name)
    return names.take_or_null(innermost_at(ranges, moments))


def _find(piece: Slice) -> Operators:
    names = piece.names
    if piece.process.runs["operators"]:
        ranges = piece.all_ranges("operators")
        return Operators(ranges, names.plain[ranges["name_id"]], from_nvtx=False)
    regions = piece.all_ranges("regions")
    ranges = regions.where(names.satisfy(regions["name_id"], frameworks.is_nvtx_operator))
    return Operators(ranges, names.nvtx_operators[ranges["name_id"]], from_nvtx=True)
