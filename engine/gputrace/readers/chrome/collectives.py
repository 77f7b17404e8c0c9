"""What PyTorch records of a collective: on its kernel, its operator, or the range around it."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, Array, to_arrow, to_numpy
from gputrace.model.collectives import LAUNCHING_RANGE, Record
from gputrace.model.frameworks import parse_list
from gputrace.model.group_by import number_rows
from gputrace.readers.chrome.events import Events, name_matches

_LAUNCHING_RANGE = re.compile(LAUNCHING_RANGE)
_TEXT = pa.dictionary(pa.int32(), pa.large_string())
_NUMBERS = ("collective_in", "collective_out", "collective_seq")
_MOST_ELEMENTS = 2**62


def collective_columns(events: Events, names: pa.Array | None = None) -> dict[str, pa.Array]:
    """With `names`, the events may be ranges, which record only their input tensors."""
    has_arguments = events.has("collective")
    is_range = np.zeros(len(events), np.bool_)
    if names is not None:
        is_range = name_matches(names, _LAUNCHING_RANGE) & ~has_arguments
    if not has_arguments.any() and not is_range.any():
        nulls = dict.fromkeys(_NUMBERS, pa.nulls(len(events), pa.int64()))
        return nulls | {"collective": pa.nulls(len(events), _TEXT)}
    numbers = {name: np.where(has_arguments, events[name], NULL) for name in _NUMBERS}
    codes = np.full(len(events), -1, np.int32)
    records: list[Record] = []
    if has_arguments.any():
        codes[has_arguments], records = _from_arguments(events.where(has_arguments))
    if is_range.any():
        range_codes, range_records, elements = _from_inputs(events.where(is_range))
        codes[is_range] = len(records) + range_codes
        numbers["collective_in"][is_range] = elements[range_codes]
        records += range_records
    texts = [json.dumps(record._asdict()) for record in records]
    dictionary = pa.array(texts, pa.large_string())
    columns = {name: to_arrow(values) for name, values in numbers.items()}
    indices = to_arrow(codes, codes >= 0)
    return columns | {"collective": pa.DictionaryArray.from_arrays(indices, dictionary)}


def _from_arguments(events: Events) -> tuple[Array, list[Record]]:
    texts = [events.recorded(name) for name in ("collective", "type", "group", "group_ranks")]
    codes, rows = _distinct(*texts, to_arrow(events["group_size"]))
    return codes, [Record(*row) for row in rows]


def _from_inputs(ranges: Events) -> tuple[Array, list[Record], Array]:
    """Also the elements that go with each record."""
    codes, rows = _distinct(ranges.recorded("dims"), ranges.recorded("types"))
    records = []
    elements = np.full(len(rows), NULL)
    for place, (dims, types) in enumerate(rows):
        kinds = set(map(str, parse_list(types)))
        records.append(Record(type=kinds.pop() if len(kinds) == 1 else None))
        elements[place] = _count_elements(parse_list(dims))
    return codes, records, elements


def _count_elements(shapes: Sequence[Any]) -> int:
    if not shapes or not all(map(_is_shape, shapes)):
        return NULL
    count: int = sum(map(math.prod, shapes))
    return count if count < _MOST_ELEMENTS else NULL


def _is_shape(sizes: object) -> bool:
    return isinstance(sizes, list) and all(isinstance(size, int) and size >= 0 for size in sizes)


def _distinct(*columns: pa.Array) -> tuple[Array, list[tuple[Any, ...]]]:
    """A number for each row, and the values of each number."""
    keys = [
        to_numpy(column.indices, -1) if pa.types.is_dictionary(column.type) else to_numpy(column)
        for column in columns
    ]
    numbers, firsts = number_rows(keys, len(columns[0]))
    return numbers, [tuple(column[row].as_py() for column in columns) for row in firsts.tolist()]
