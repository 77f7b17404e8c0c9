"""Columns of raw bytes as columns of names. Work in Python is per distinct name, not per event."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, from_binary, in_one_chunk, to_binary
from gputrace.model.conventions import COUNTER_MARKERS
from gputrace.readers.plumbing.files import as_text
from gputrace_kernels.counters import lift_counters
from gputrace_kernels.words import VECTOR

_MARKERS = np.frombuffer("".join(COUNTER_MARKERS).encode(), np.uint8)
_MARKER_ENDS = np.cumsum([0, *map(len, COUNTER_MARKERS)], dtype=np.int64)


def decode_texts(
    column: pa.Array | pa.ChunkedArray, decode: Callable[[bytes], str] = as_text
) -> pa.DictionaryArray:
    """Dictionary-encode byte strings."""
    encoded = in_one_chunk(column).dictionary_encode()
    names = pa.array(map(decode, encoded.dictionary.to_pylist()), pa.large_string())
    return pa.DictionaryArray.from_arrays(encoded.indices, names, safe=False)


def split_counters(column: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """Range names as patterns, and two rows of counters. A null name gives an empty pattern."""
    text, ends = from_binary(in_one_chunk(column).cast(pa.large_binary()))
    patterns = np.empty(ends[-1] - ends[0] + 4 * len(column) + VECTOR, np.uint8)
    pattern_ends = np.empty_like(ends)
    counters = np.empty((2, len(column)), np.int64)
    lift_counters(text, ends, _MARKERS, _MARKER_ENDS, patterns, pattern_ends, counters)
    return to_binary(patterns, pattern_ends), counters
