"""Events as JSON text."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa

from gputrace.export.events import Events
from gputrace.export.fields import Field, lines_of
from gputrace.export.recorded import RANGE_TABLES
from gputrace.export.tracks import nesting_order
from gputrace.model.arrays import NULL, Array, from_binary, order_by, to_arrow
from gputrace.model.conventions import with_counters
from gputrace.model.exported import TRIPLES
from gputrace.timeline.rows import Rows
from gputrace.timeline.texts import Texts

BATCH_EVENTS = 16_384
"""Names run to kilobytes, so a whole slice's text would not fit in memory."""


@dataclass(frozen=True)
class Batch:
    groups: list[Events]
    order: Array
    """Of the events of all groups, one group after the other."""


def in_batches(groups: Sequence[Events]) -> Iterator[Batch]:
    """In the order in which a viewer must meet events that start together: the outer before the
    inner, and else by group. So an arrow comes after the slices that it joins."""
    rows = Rows.concat([events.rows for events in groups])
    order = nesting_order(rows)
    offsets = np.cumsum([0, *map(len, groups)])
    for first in range(0, len(order), BATCH_EVENTS):
        places = order[first : first + BATCH_EVENTS]
        by_group = order_by(places)
        places = places[by_group]
        edges = places.searchsorted(offsets)
        parts = [
            events.take(places[start:stop] - offset)
            for events, offset, start, stop in zip(groups, offsets, edges, edges[1:], strict=False)
            if start < stop
        ]
        yield Batch(parts, order_by(by_group))


def as_json(pid: int, shift_ns: int, batch: Batch) -> memoryview:
    """Each event on a line, with a comma after it. Its time is `shift_ns` less than stored."""
    lines = pa.concat_arrays([_lines(events, pid, shift_ns) for events in batch.groups])
    text, ends = from_binary(lines.take(to_arrow(batch.order)))
    return text[ends[0] : ends[-1]].data


def _lines(events: Events, pid: int, shift_ns: int) -> pa.Array:
    rows = events.rows
    fields = [
        Field(f'{{"ph":"{events.phase}","cat":"{events.category}","name":"', _names(events), '"'),
        Field(f',"pid":{pid},"tid":', rows["tid"]),
        Field(',"ts":', rows["start"] - shift_ns, in_thousandths=True),
    ]
    if events.phase == "X":
        length = Field(',"dur":', rows["end"] - rows["start"], ',"args":{', in_thousandths=True)
        return lines_of([*fields, length, *_arguments(events)], "}},\n")
    binding = ',"bp":"e"' if events.phase == "f" else ""
    return lines_of([*fields, Field(',"id":', rows["id"], binding)], "},\n")


def _names(events: Events) -> Texts:
    names = events.names.renamed(_escaped).or_else("")
    if events.category not in RANGE_TABLES:
        return names
    whole = with_counters(names.to_arrow(), events.rows["counter_1"], events.rows["counter_2"])
    return Texts(np.arange(len(whole), dtype=np.int32), whole)


def _arguments(events: Events) -> Iterator[Field]:
    """What is unknown is left out."""
    rows = events.rows
    for name in events.numbers:
        yield Field(f',"{name}":', _widened(rows[name]))
    for name, texts in events.texts.items():
        yield Field(f',"{name}":"', texts.renamed(_escaped), '"')
    if events.category == "ops":
        for name in TRIPLES:
            sizes = np.stack([_widened(rows[f"{name}_{axis}"]) for axis in "xyz"])
            x, y, z = np.where((sizes != NULL).all(axis=0), sizes, NULL)
            yield from (Field(f',"{name}":[', x), Field(",", y), Field(",", z, "]"))


def _widened(numbers: Array) -> Array:
    """Narrower columns have -1 for what is unknown."""
    if numbers.dtype == np.int64:
        return numbers
    return np.where(numbers == -1, NULL, numbers.astype(np.int64))


@lru_cache(1 << 12)
def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
