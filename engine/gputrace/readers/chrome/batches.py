"""Sorts a batch of events by what can be done with them. This runs on any thread."""

from collections import Counter

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, Array, to_arrow
from gputrace.model.record import record
from gputrace.readers.chrome import evidence
from gputrace.readers.chrome.events import Events
from gputrace.readers.chrome.pytorch import Rows, categories, proves_pytorch, pytorch_rows
from gputrace.readers.chrome.vocabulary import (
    BACKWARD_FLOW,
    COLUMNS,
    FRAME,
    LAUNCH_FLOW,
    SYNCHRONISATION,
    Category,
)
from gputrace_kernels import json_events as kernels

_FLOW_COLUMNS = ("phase", "id", "pid", "tid", "start_ns")


@record
class Spans:
    """Read both ways, until it is known who wrote the trace."""

    pytorch: list[Rows]
    foreign: pa.Table | None
    proves_pytorch: bool
    other_categories: Counter[int]
    """The spans that are left out if PyTorch wrote it."""


@record
class Batch:
    spans: Spans
    marks: pa.Table | None
    flows: pa.Table | None
    metadata: list[tuple[int | None, int | None, str, str]]
    """The pid, the tid, what is stated, and the name that is given."""
    other_phases: Counter[int]
    spellings: dict[str, dict[int, str]]
    """For `phase`, `category` and `pid`: the text of the codes that stand for unlisted words."""


def sort_out(events: Events) -> Batch:
    phase = events["phase"]
    codes = events["category"]
    marks = events.where((phase >= kernels.BEGIN) & (phase <= kernels.ASYNC_END))
    flows = events.where(_is_flow(phase) & (codes == LAUNCH_FLOW))
    metadata = events.where(phase == kernels.METADATA)
    return Batch(
        spans=_read_spans(events, phase, codes),
        marks=marks.to_table() if marks else None,
        flows=_flow_table(flows) if flows else None,
        metadata=_metadata(metadata) if metadata else [],
        other_phases=_counted(phase[phase <= kernels.UNKNOWN]),
        spellings={word: _spellings(events, word) for word in ("phase", "category", "pid")},
    )


def read_paired(spans: Events) -> Spans:
    """Spans that were made from marks."""
    return _read_spans(spans, np.full(len(spans), kernels.SPAN), spans["category"])


def _read_spans(events: Events, phase: Array, codes: Array) -> Spans:
    """`codes` are those of the categories."""
    is_span = phase == kernels.SPAN
    is_frame = is_span & (codes == FRAME)
    is_synchronisation = is_span & (codes == SYNCHRONISATION)
    is_span &= ~(is_frame | is_synchronisation)
    span_codes = np.where(is_span, codes, kernels.UNKNOWN)
    category = categories(span_codes)
    is_proven = proves_pytorch(events, span_codes)
    # Only the spans of the timeline count. Other events share the position of the one before.
    positions = np.cumsum(is_span) - 1
    pytorch = list(pytorch_rows(events, category, positions))
    for table, read, chosen in (
        ("frames", evidence.frames, is_frame),
        ("synchronisations", evidence.synchronisations, is_synchronisation),
        ("links", evidence.flow_links, _is_flow(phase) & (codes == BACKWARD_FLOW)),
        ("memory_events", evidence.memory_events, phase == kernels.INSTANT),
        ("profiler_work", evidence.profiler_work, category == Category.OVERHEAD),
    ):
        if chosen.any():
            pytorch.append(Rows(table, read(events.where(chosen), positions[chosen])))
    return Spans(
        pytorch=pytorch,
        foreign=_as_table(events.where(is_span)) if is_span.any() and not is_proven else None,
        proves_pytorch=is_proven,
        other_categories=_counted(codes[is_span & (category == 0)]),
    )


def _is_flow(phase: Array) -> Array:
    is_flow: Array = (phase == kernels.FLOW_START) | (phase == kernels.FLOW_END)
    return is_flow


def _flow_table(flows: Events) -> pa.Table:
    return pa.table({name: to_arrow(flows[name]) for name in _FLOW_COLUMNS})


def _metadata(events: Events) -> list[tuple[int | None, int | None, str, str]]:
    pids, tids = (to_arrow(events[name]).to_pylist() for name in ("pid", "tid"))
    kinds, names = (events.texts(text).to_pylist() for text in ("name", "label"))
    return list(zip(pids, tids, kinds, names, strict=True))


def _spellings(events: Events, word: str) -> dict[int, str]:
    codes = events[word]
    is_unlisted = (codes <= kernels.STAND_INS) & (codes != NULL)
    return events.spellings(word, is_unlisted) if is_unlisted.any() else {}


def _counted(codes: Array) -> Counter[int]:
    if not len(codes):
        return Counter()
    distinct, counts = np.unique(codes, return_counts=True)
    return Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))


def _as_table(events: Events) -> pa.Table:
    numbers = {name: to_arrow(events[name]) for name in COLUMNS}
    texts = {name: events.texts(name) for name in ("name", "detail")}
    texts["label"] = events.recorded("label")
    return pa.table(numbers | events.times() | texts)
