"""The events of the PyTorch profiler, as rows of our tables."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, Array, to_arrow
from gputrace.model.conventions import PYTORCH_STEP
from gputrace.model.record import record
from gputrace.model.tables import LAUNCH_CONFIG, Kind
from gputrace.readers.chrome import evidence
from gputrace.readers.chrome.collectives import collective_columns
from gputrace.readers.chrome.copies import copy_columns
from gputrace.readers.chrome.events import Events, name_matches
from gputrace.readers.chrome.vocabulary import COMMON_WORD, Category

_STEP = re.compile(rf"^{PYTORCH_STEP}#\d+$")
_OP_NUMBERS = ("correlation", "bytes", *LAUNCH_CONFIG, "registers", "shared_bytes")


@record
class Rows:
    """Rows for one table. They have no process yet, but their `pid` and `position` in the batch."""

    table: str
    rows: pa.Table
    is_unclosed: bool = False


def categories(codes: Array) -> Array:
    """What each span is if PyTorch wrote it; 0 for any other category."""
    codes = np.where(codes > COMMON_WORD, codes - COMMON_WORD, codes)
    return np.where((codes > 0) & (codes <= max(Category)), codes, 0)


def proves_pytorch(events: Events, codes: Array) -> bool:
    """A common word such as `runtime` is no proof, unless it comes with PyTorch's arguments."""
    if ((codes > 0) & (codes < COMMON_WORD)).any():
        return True
    doubted = events.where(categories(codes) > 0)
    arguments = ("correlation", "stream", "forward_thread")
    return any((doubted[argument] != NULL).any() for argument in arguments)


def pytorch_rows(events: Events, category: Array, positions: Array) -> Iterator[Rows]:
    is_op = (category >= Category.KERNEL) & (category <= Category.MEMSET)
    if ops := events.where(is_op):
        kinds = (category[is_op] - Category.KERNEL).astype(np.int8)
        yield Rows("ops", pa.table(_ops(ops, kinds) | _origin(ops, positions[is_op])))
    is_call = category == Category.CALL
    if calls := events.where(is_call):
        yield Rows("calls", pa.table(_calls(calls) | _origin(calls, positions[is_call])))
    is_region = category == Category.REGION
    if regions := events.where(is_region):
        yield Rows("regions", pa.table(_ranges(regions) | _origin(regions, positions[is_region])))
    is_operator = category == Category.OPERATOR
    if operators := events.where(is_operator):
        yield from _operators(operators, positions[is_operator])


def _origin(events: Events, positions: Array) -> dict[str, pa.Array]:
    return {"pid": to_arrow(events["pid"]), "position": to_arrow(positions)}


def _ops(events: Events, kinds: Array) -> dict[str, pa.Array]:
    names = events.texts()
    return {
        **events.times(),
        "name": names,
        "kind": to_arrow(kinds),
        "device": to_arrow(events.first_known("device", "pid")),
        "stream": to_arrow(events.first_known("stream", "tid")),
        **{name: to_arrow(events[name]) for name in _OP_NUMBERS},
        **copy_columns(names, kinds == Kind.COPY),
        **collective_columns(events),
    }


def _calls(events: Events) -> dict[str, pa.Array]:
    ids = {"thread": to_arrow(events["tid"]), "correlation": to_arrow(events["correlation"])}
    return events.times() | ids | {"name": events.texts()}


def _ranges(events: Events) -> dict[str, pa.Array]:
    names, counters = events.patterns()
    lifted = {"counter_1": to_arrow(counters[0]), "counter_2": to_arrow(counters[1])}
    own = {"name": names, "thread": to_arrow(events["tid"])}
    return events.times() | lifted | own | collective_columns(events, names)


def _operators(events: Events, positions: Array) -> Iterator[Rows]:
    """Only an operator of the backward pass names the thread that ran its forward one."""
    ranges = _ranges(events)
    forward_threads = events["forward_thread"]
    backward = to_arrow(forward_threads != 0, forward_threads != NULL)
    details = evidence.operator_details(events)
    rows = pa.table(ranges | _origin(events, positions) | details | {"backward": backward})
    is_step = name_matches(ranges["name"], _STEP)
    if is_step.any():  # Old traces file their steps among the operators.
        steps = rows.filter(to_arrow(is_step))
        yield Rows("regions", steps.drop_columns(["backward", *details]))
        rows = rows.filter(to_arrow(~is_step))
    yield Rows("operators", rows)
    if links := evidence.sequence_links(events, positions):
        yield Rows("links", links)
