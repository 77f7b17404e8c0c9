"""The bins of `activity`, packed for `timeline.js`."""

from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import to_numpy
from gputrace.model.results import Result
from gputrace.render.html.chart import PARTS, Chart, labels, row_names
from gputrace.render.html.limits import Limits, left_out
from gputrace.render.text import sentences

_MOST_LANES = 16
_KEYS = ("source", "process", "device")
_FULL = 1000
"""A bin that one part fills. Finer steps would not show."""


def activity_chart(result: Result, limits: Limits) -> Chart | None:
    if not result.count_drawn_as("timeline"):
        return None
    table = result.drawn_as("timeline")[0].before_top
    keys = zip(*(table[key].to_pylist() for key in _KEYS), strict=True)
    sizes = {key: sum(1 for _ in rows) for key, rows in groupby(keys)}
    devices = list(sizes)[:_MOST_LANES]
    names = labels(row_names([dict(zip(_KEYS, device, strict=True)) for device in devices]))
    lanes, offset = [], 0
    for device, name in zip(devices, names, strict=True):
        lane = _lane(table.slice(offset, sizes[device]), limits.bins // len(devices))
        lanes.append(lane | {"name": name})
        offset += sizes[device]
    caption = sentences(
        "Each column shows what a GPU did in that stretch of time. Drag across to zoom.",
        "Each file's times count from its own zero." if len(result.sources) > 1 else "",
        left_out(len(devices), len(sizes), "GPUs"),
    )
    parts = [{"label": label, "colour": colour} for _, label, colour in PARTS]
    return Chart("timeline", "Timeline", caption, {"lanes": lanes, "parts": parts, "full": _FULL})


def _lane(rows: pa.Table, most_bins: int) -> dict[str, Any]:
    starts, width = to_numpy(rows["at_ns"]), rows["width_ns"][0].as_py()
    while starts[-1] // width - starts[0] // width > max(2, most_bins):
        width *= 2
    first = int(starts[0] // width)
    places = starts // width - first
    shares = (np.bincount(places, to_numpy(rows[name]) / width) for name, *_ in PARTS)
    return {
        "first": first,
        "width": width,
        "count": int(places[-1]) + 1,
        "shares": [np.rint(_FULL * s).astype(int).tolist() if s.any() else [] for s in shares],
    }
