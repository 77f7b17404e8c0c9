"""The window that `--within NAME[/INDEX]` names."""

import re

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_numpy
from gputrace.reports.range_names import RangeNames
from gputrace.timeline.events import Rows
from gputrace.timeline.ownership import Ownership
from gputrace.timeline.ranges import load_ranges
from gputrace.timeline.view import View
from gputrace.timeline.window import Window

_INDEXED = re.compile(r"(.+)/(-?\d{1,9})", re.DOTALL)
_COUNTER = re.compile(r", (op_id|seq) = \d")


def find_window(view: View, names: RangeNames, within: str) -> tuple[Window, bool]:
    """The extents of the instances named, and whether this process has any."""
    ranges = load_ranges(view, "regions")
    places = instances(view, names, ranges, within)
    if not len(places) and (indexed := _INDEXED.fullmatch(within)):
        places, index = instances(view, names, ranges, indexed[1]), int(indexed[2])
        places = places[index:][:1] if index >= -len(places) else places[:0]
    ranges["group"] = view.space.full(len(ranges), -1, np.int32)
    ranges["group"][places] = 0
    return Ownership(view, ranges).extents(), bool(len(places))


def instances(view: View, names: RangeNames, ranges: Rows, name: str) -> Array:
    """The places of the regions of this name, by start. The name may be as recorded, without
    counters, or without numbers."""
    if _COUNTER.search(name):
        named = _equal(names.raw(view, "regions", ranges), name)
    else:
        by_id = _equal(view.names.texts, name) | _equal(names.plain.dictionary_decode(), name)
        if view.options.merge_numbered or not by_id.any():
            by_id |= _equal(names.folded.dictionary_decode(), name)
        named = view.space.take(by_id, ranges["name_id"])
    places = view.space.where(named)
    view.space.sort(view.space.take(ranges["start"], places), places)
    return places


def _equal(texts: pa.Array, name: str) -> Array:
    import pyarrow.compute as pc

    return to_numpy(pc.equal(texts, name)).view(np.bool_)
