"""Columns of raw bytes as columns of names. Work in Python is per distinct name, not per event."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_binary
from gputrace_kernels.counters import lift_counters


def decode_texts(
    column: pa.Array | pa.ChunkedArray, decode: Callable[[bytes], str] | None = None
) -> pa.DictionaryArray:
    """Dictionary-encode byte strings. By default, what is not UTF-8 is replaced."""
    encoded = _whole(column).dictionary_encode()
    try:
        names = None if decode else encoded.dictionary.cast(pa.large_string())
    except pa.ArrowInvalid:
        names = None
    if names is None:
        decode = decode or (lambda raw: raw.decode(errors="replace"))
        names = pa.array([decode(raw) for raw in encoded.dictionary.to_pylist()], pa.large_string())
    return pa.DictionaryArray.from_arrays(encoded.indices, names, safe=False)


def split_counters(column: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """Range names as patterns, and two rows of counters. A null name gives an empty pattern."""
    column = _whole(column).cast(pa.large_binary())
    if not len(column):
        return column, np.empty((2, 0), np.int64)
    _, offsets, data = column.buffers()
    ends = np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset)
    patterns = np.empty(ends[-1] - ends[0] + 4 * len(column) + 8, np.uint8)
    pattern_ends, counters = np.empty_like(ends), np.empty((2, len(column)), np.int64)
    lift_counters(np.frombuffer(data or b"", np.uint8), ends, patterns, pattern_ends, counters)
    return to_binary(patterns, pattern_ends), counters


def _whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
