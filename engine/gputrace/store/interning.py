"""Texts as numbers, so that a store holds each text once."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gputrace.model.arrays import to_arrow, to_numpy

USUAL_DETAIL_BYTES = 16 << 20
"""Once a column's texts take this much, only operators that have FLOPs may add to them."""
MOST_DETAIL_BYTES = 64 << 20

_BYTES_PER_TEXT = 120
"""What Python needs for an entry, beside its characters."""
_HAS_FLOPS = r"(?i)conv(?:[^e]|$)|attention|attn|mha|gemm|mm(?:[^a-z]|$)|matmul|linear|einsum"
_REFUSED = -1
_MOST_CHUNKS = 8


class Details:
    """The texts of the operators' `DETAIL_COLUMNS`. Each column has a budget of its own, since
    arguments can differ for every event and must not leave the shapes without room."""

    def __init__(self) -> None:
        self.ids: dict[str, int] = {}
        self.dropped: Counter[str] = Counter()
        """For each column, the operators whose text found no room."""
        self._bytes: Counter[str] = Counter()

    def intern(
        self, column: str, texts: pa.ChunkedArray, names: pa.ChunkedArray | None
    ) -> pa.ChunkedArray:
        """The id of each text, or null. `names` are those of the operators."""
        ids = coded(texts, partial(self._ids_within, USUAL_DETAIL_BYTES, column))
        if self._bytes[column] < USUAL_DETAIL_BYTES:
            return ids
        is_refused = to_numpy(ids, null=0) == _REFUSED
        numbers = to_numpy(ids, null=_REFUSED).copy()
        if names is not None:
            is_needed = is_refused & _has_flops(names)
            needed = texts.filter(to_arrow(is_needed)).cast(pa.large_string())
            more_ids = coded(needed, partial(self._ids_within, MOST_DETAIL_BYTES, column))
            numbers[is_needed] = to_numpy(more_ids, null=_REFUSED)
        self.dropped[column] += int(np.count_nonzero(numbers[is_refused] == _REFUSED))
        return pa.chunked_array([to_arrow(numbers, numbers != _REFUSED)])

    def _ids_within(self, budget: int, column: str, texts: Sequence[str]) -> NDArray[np.int32]:
        ids = self.ids
        used = self._bytes[column]
        for text in texts:
            if text not in ids and used < budget:
                ids[text] = len(ids)
                used += len(text) + _BYTES_PER_TEXT
        self._bytes[column] = used
        return np.array([ids.get(text, _REFUSED) for text in texts], np.int32)


def _has_flops(names: pa.ChunkedArray) -> NDArray[np.bool_]:
    import pyarrow.compute as pc

    matches = pc.match_substring_regex(names.cast(pa.large_string()), _HAS_FLOPS)
    return to_numpy(matches, null=0).astype(np.bool_)


def coded(
    column: pa.ChunkedArray, code: Callable[[Sequence[str]], NDArray[np.int32]]
) -> pa.ChunkedArray:
    """Replace texts by their codes, asking once for each distinct text."""
    if column.null_count == len(column):
        return pa.chunked_array([pa.nulls(len(column), pa.int32())])
    chunks = []
    pieces = [column.combine_chunks()] if column.num_chunks > _MOST_CHUNKS else column.chunks
    for chunk in pieces:
        if not pa.types.is_dictionary(chunk.type) or chunk.dictionary.null_count:
            chunk = chunk.cast(pa.large_string()).dictionary_encode()
        chunks.append(to_arrow(code(chunk.dictionary.to_pylist())).take(chunk.indices))
    return pa.chunked_array(chunks, pa.int32())
