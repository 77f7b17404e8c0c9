"""Many rows as text, a column at a time. Python spells each distinct value once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import (
    Array,
    from_binary,
    in_one_chunk,
    known_to_arrow,
    to_numpy,
    with_used_values,
)

BATCH_ROWS = 8192
FEW_ROWS = 1000
"""Up to this many, Python spells out every cell sooner than Arrow's functions are imported."""

Spell = Callable[[Any], str]
"""It must give an integer's plain digits, and is also given None."""

_TEXT = pa.large_string()


def are_few(rows: pa.Table) -> bool:
    return len(rows) <= FEW_ROWS


def rows_as_text(rows: pa.Table, spell: Spell, before_cells: Sequence[str], after_row: str) -> str:
    """`before_cells` has a text for each column."""
    pieces = [pa.array([after_row], _TEXT)]
    places = np.zeros((rows.num_columns + 1, len(rows)), np.int32)
    first_place = 1
    for number, (column, before) in enumerate(zip(rows.columns, before_cells, strict=True)):
        values, own_places = _distinct(column)
        pieces.append(_cells(values, spell, before))
        places[number] = first_place + own_places
        first_place += len(pieces[-1])
    in_order = pa.concat_arrays(pieces).take(known_to_arrow(places.T.ravel()))
    text, ends = from_binary(in_order)
    return str(text[: ends[-1]].data, "utf-8")


def _distinct(column: pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """The values, and each row's place among them. That of a null may be one beyond the last."""
    try:
        encoded = in_one_chunk(column.dictionary_encode())
    except pa.ArrowNotImplementedError:  # Lists and structs cannot be hashed.
        return in_one_chunk(column), np.arange(len(column))
    if pa.types.is_dictionary(column.type):
        encoded = with_used_values(encoded)
    return encoded.dictionary, to_numpy(encoded.indices, len(encoded.dictionary))


def _cells(values: pa.Array, spell: Spell, before: str) -> pa.Array:
    """With one more, for null."""
    import pyarrow.compute as pc

    if pa.types.is_integer(values.type):
        texts = values.cast(_TEXT)
    else:
        texts = pa.array(list(map(spell, values.to_pylist())), _TEXT)
    texts = pa.concat_arrays([texts, pa.array([spell(None)], _TEXT)])
    return pc.binary_join_element_wise(pa.scalar(before, _TEXT), texts, pa.scalar("", _TEXT))
