"""The events of the PyTorch profiler, as rows of our tables."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow, to_numpy
from gputrace.model.conventions import PYTORCH_STEP
from gputrace.model.tables import LAUNCH_CONFIG, Kind
from gputrace.readers.chrome.events import Events
from gputrace.readers.chrome.vocabulary import Category
from gputrace.readers.plumbing.op_names import copy_named

_STEP = re.compile(rf"{PYTORCH_STEP}#\d+")


def pytorch_tables(events: Events) -> Iterator[tuple[str, pa.Table]]:
    category = events["category"]
    if ops := events.where((category >= Category.KERNEL) & (category <= Category.MEMSET)):
        yield "ops", _ops(ops)
    if calls := events.where(category == Category.CALL):
        ids = {"thread": to_arrow(calls["tid"]), "correlation": to_arrow(calls["correlation"])}
        yield "calls", pa.table(calls.times() | ids | {"name": calls.texts()})
    if regions := events.where(category == Category.REGION):
        yield "regions", _ranges(regions)
    if operators := events.where(category == Category.OPERATOR):
        rows = _ranges(operators)
        names = rows["name"].chunk(0)
        steps = [bool(_STEP.fullmatch(name)) for name in names.dictionary.to_pylist()]
        if any(steps):  # Old traces file their steps among the operators.
            is_step = _per_row(names, steps, np.bool_)
            yield "regions", rows.filter(to_arrow(is_step))
            rows = rows.filter(to_arrow(~is_step))
        yield "operators", rows


def _ops(events: Events) -> pa.Table:
    names = events.texts()
    kind = (events["category"] - Category.KERNEL).astype(np.int8)
    columns = events.times() | {
        "name": names,
        "kind": to_arrow(kind),
        "device": to_arrow(events.first_known("device", "pid")),
        "stream": to_arrow(events.first_known("stream", "tid")),
        **{name: to_arrow(events[name]) for name in ("correlation", "bytes", *LAUNCH_CONFIG)},
    }
    if (is_copy := kind == Kind.COPY).any():
        distinct = names.dictionary.to_pylist()
        directions = _per_row(names, list(map(_direction, distinct)), np.int8)
        pageable = _per_row(names, ["Pageable" in name for name in distinct], np.bool_)
        stated = ["Pinned" in name or "Device -> Device" in name for name in distinct]
        known = is_copy & (pageable | _per_row(names, stated, np.bool_))
        columns |= {
            "direction": to_arrow(directions, is_copy),
            "pageable": to_arrow(pageable, known),
        }
    return pa.table(columns)


def _direction(name: str) -> int:
    """From a name such as "Memcpy HtoD (Pinned -> Device)". Long names are of kernels."""
    return copy_named(name.partition(" (")[0]).direction or 0 if len(name) < 80 else 0


def _ranges(events: Events) -> pa.Table:
    names, counters = events.patterns()
    lifted = {"counter_1": to_arrow(counters[0]), "counter_2": to_arrow(counters[1])}
    return pa.table(events.times() | lifted | {"name": names, "thread": to_arrow(events["tid"])})


def _per_row(names: pa.DictionaryArray, per_name: list[int] | list[bool], dtype: type) -> Array:
    return np.array(per_name, dtype).take(to_numpy(names.indices))
