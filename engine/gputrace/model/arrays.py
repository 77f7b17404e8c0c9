"""Between Arrow, where unknown is null, and kernels, where it is `NULL`. Copies are avoided."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gputrace_kernels.arrays import NULL as NULL

Array = NDArray[Any]

_FEW_STRETCHES = 1000


def known(value: int) -> int | None:
    return None if value == NULL else int(value)


def to_arrow(values: Array, valid: Array | None = None) -> pa.Array:
    """Numbers as Arrow: null where not `valid`, or by default where an int64 is NULL."""
    if values.dtype == np.bool_:
        kind, data = pa.bool_(), np.packbits(values, bitorder="little")
    else:
        kind, data = _arrow_type(values.dtype), np.ascontiguousarray(values)
    if valid is None and values.dtype == np.int64 and values.min(initial=0) == NULL:
        valid = values != NULL
    return pa.Array.from_buffers(kind, len(values), [_bitmap(valid), pa.py_buffer(data)])


def known_to_arrow(values: Array) -> pa.Array:
    """Of contiguous numbers that need no search for NULL."""
    buffers = [None, pa.py_buffer(values)]
    return pa.Array.from_buffers(_arrow_type(values.dtype), len(values), buffers)


def to_binary(text: Array, ends: Array, valid: Array | None = None) -> pa.Array:
    """Byte strings as Arrow. `ends` starts with 0."""
    buffers = [_bitmap(valid), pa.py_buffer(ends), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), len(ends) - 1, buffers)


def from_binary(column: pa.Array) -> tuple[Array, Array]:
    """The bytes of large byte strings, and where the first starts and each ends."""
    if not len(column):
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    _, offsets, data = column.buffers()
    ends = np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset)
    return np.frombuffer(data or b"", np.uint8), ends


def to_numpy(column: pa.Array | pa.ChunkedArray, null: int = NULL) -> Array:
    """Numbers or flags as NumPy, perhaps read-only, with `null` where they are null."""
    column = in_one_chunk(column)
    if column.null_count == len(column):
        dtype = _dtype(column.type)
        return np.full(len(column), null, dtype) if len(column) else np.empty(0, dtype)
    if not column.null_count:
        return _values(column)
    values, is_valid = values_and_validity(column)
    return np.where(is_valid, values, values.dtype.type(null))


def values_and_validity(column: pa.Array) -> tuple[Array, Array]:
    """Of a column with nulls. Their values mean nothing."""
    return _values(column), _bits(column.buffers()[0], column).view(np.bool_)


def in_one_chunk(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """`combine_chunks` would copy even a single one."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def distinct_and_places(column: pa.Array | pa.ChunkedArray) -> tuple[list[Any], pa.Array]:
    """The distinct values that are not null, and the place of each row's among them."""
    encoded = in_one_chunk(column).dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices


def texts_at(texts: Sequence[str | None], places: pa.Array) -> pa.Array:
    """As a dictionary, so that a long text is not copied for each row."""
    return pa.array(texts, pa.string()).dictionary_encode().take(places)


def with_short_dictionaries(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """No chunk's dictionary is longer than the chunk."""
    if not pa.types.is_dictionary(column.type):
        return column
    chunks = [
        with_used_values(chunk) if len(chunk.dictionary) > len(chunk) else chunk
        for chunk in column.chunks
    ]
    return pa.chunked_array(chunks, column.type)


def with_used_values(chunk: pa.DictionaryArray) -> pa.DictionaryArray:
    """Its dictionary has no other."""
    used = chunk.indices.dictionary_encode()
    codes = used.indices.cast(chunk.type.index_type)
    texts = chunk.dictionary.take(used.dictionary)
    return pa.DictionaryArray.from_arrays(codes, texts, ordered=chunk.type.ordered)


def columns_of(rows: pa.Table) -> dict[str, pa.ChunkedArray]:
    """Quicker than asking the table for each by name."""
    return dict(zip(rows.column_names, rows.columns, strict=True))


def take_rows(rows: pa.Table, places: Array) -> pa.Table:
    """`places` are not checked."""
    import pyarrow.compute as pc

    return pc.take(rows, known_to_arrow(places), boundscheck=False)


def take_stretches(rows: pa.Table, places: Sequence[int] | Array) -> pa.Table:
    """Like `take_rows`. A few stretches are copied whole, without importing Arrow's functions."""
    starts = np.flatnonzero(np.diff(places, prepend=-2) != 1).tolist()
    if len(starts) > _FEW_STRETCHES:
        return take_rows(rows, np.array(places))
    bounds = pairwise([*starts, len(places)])
    stretches = [rows.slice(places[start], stop - start) for start, stop in bounds]
    return pa.concat_tables([rows[:0], *stretches]).combine_chunks()


def to_stream(rows: pa.Table, compression: str | None = None) -> bytes:
    """In Arrow's streaming format."""
    output = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pa.ipc.new_stream(output, rows.schema, options=options) as writer:
        writer.write_table(rows)
    return bytes(output.getvalue())


def from_stream(content: bytes | BinaryIO) -> pa.Table:
    """A file is read only to the end of one stream."""
    options = pa.ipc.IpcReadOptions(use_threads=False)
    return pa.ipc.open_stream(content, options=options).read_all()


def order_by(*keys: Array) -> Array:
    """Like a stable `np.lexsort` with the main key first, but quick on what is nearly in order."""
    order = None
    for key in reversed(keys):
        if order is not None:
            key = key.take(order)
        if is_ascending(key):
            continue
        if int(key.max()) - int(key.min()) < 1 << 16:  # NumPy sorts these by radix.
            key = (key - key.min()).astype(np.uint16)
        steps = np.argsort(key, kind="stable")
        order = steps if order is None else order.take(steps)
    return np.arange(len(keys[0])) if order is None else order


def is_ascending(values: Array) -> bool:
    return not np.count_nonzero(values[1:] < values[:-1])


def distinct_values(values: Array) -> Array:
    """In ascending order. `np.unique` would import all of `numpy.ma`, which takes 20 ms."""
    in_order = np.sort(values, axis=None)
    is_first = np.ones(len(in_order), np.bool_)
    is_first[1:] = in_order[1:] != in_order[:-1]
    return in_order[is_first]


def is_among(values: Array, others: Array) -> Array:
    """Like `np.isin`, which would sort `values` too, and import `numpy.ma`."""
    in_order = np.sort(others)
    found: Array = in_order.searchsorted(values) < in_order.searchsorted(values, "right")
    return found


def _values(column: pa.Array) -> Array:
    """Arrow's own `to_numpy` imports pandas where that is installed, which takes 0.3 s."""
    _, data = column.buffers()
    kind = column.type
    if pa.types.is_boolean(kind):
        return _bits(data, column)
    dtype = _dtype(kind)
    return np.frombuffer(data, dtype, len(column), column.offset * dtype.itemsize)


def _bits(bitmap: pa.Buffer, column: pa.Array) -> Array:
    stop = column.offset + len(column)
    bits = np.unpackbits(np.frombuffer(bitmap, np.uint8), count=stop, bitorder="little")
    return bits[column.offset :]


_arrow_type = cache(pa.from_numpy_dtype)


@cache
def _dtype(kind: pa.DataType) -> np.dtype[Any]:
    if pa.types.is_boolean(kind):
        return np.dtype(np.uint8)
    letter = "f" if pa.types.is_floating(kind) else str(kind)[0]
    return np.dtype(f"{letter}{kind.byte_width}")


def _bitmap(valid: Array | None) -> pa.Buffer | None:
    if valid is None or np.count_nonzero(valid) == len(valid):
        return None
    return pa.py_buffer(np.packbits(valid, bitorder="little"))
