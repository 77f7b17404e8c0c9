"""A Parquet file of integers and flags, after the Apache Parquet format's `parquet.thrift`.

Half of all stored values are in columns that are null or constant throughout a part. pyarrow's
writer takes as long for those as for any other, which made it a quarter of reading a large export.
A file here has one row group, and each column one page.
"""

from collections.abc import Collection, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_numpy, values_and_validity
from gputrace.model.group_by import varies
from gputrace.store.thrift import Value, flag, int32, int64, list_of, struct, text, varint
from gputrace_kernels.differences import most_packed_bytes, pack_differences

_MAGIC = b"PAR1"
_BOOLEAN, _INT32, _INT64 = range(3)
_REQUIRED, _OPTIONAL = range(2)
_PLAIN = 0
_RLE = 3
_DELTA_BINARY_PACKED = 5
_LZ4_RAW = 7
_DATA_PAGE_V2 = 3
_INT_8 = 15

_PHYSICAL_TYPE = {pa.bool_(): _BOOLEAN, pa.int8(): _INT32, pa.int32(): _INT32, pa.int64(): _INT64}


class Column(NamedTuple):
    name: str
    physical_type: int
    is_byte: bool
    is_required: bool
    as_differences: bool


class _Page(NamedTuple):
    content: bytes
    uncompressed_size: int
    encoding: int


def columns_for(
    schema: pa.Schema, required: Collection[str], as_differences: Collection[str]
) -> tuple[Column, ...]:
    """Only 64-bit columns are written as differences."""
    return tuple(
        Column(
            name=field.name,
            physical_type=_PHYSICAL_TYPE[field.type],
            is_byte=field.type == pa.int8(),
            is_required=field.name in required,
            as_differences=field.name in as_differences and field.type == pa.int64(),
        )
        for field in schema
    )


def encode(columns: tuple[Column, ...], arrays: Mapping[str, pa.Array], rows: int) -> bytes:
    """There is at least one row. A column that `arrays` lacks is null."""
    pieces = [_MAGIC]
    chunks = []
    offset = len(_MAGIC)
    uncompressed_size = 0
    for column in columns:
        page = _page_of(column, arrays.get(column.name), rows)
        pieces.append(page.content)
        chunks.append(_column_chunk(column, page, rows, offset))
        offset += len(page.content)
        uncompressed_size += page.uncompressed_size
    row_group = struct({1: list_of(chunks), 2: int64(uncompressed_size), 3: int64(rows)})
    _, footer = struct(
        {
            1: int32(2),  # version
            2: _schema(columns),
            3: int64(rows),
            4: list_of([row_group]),
            6: text("gputrace version 2"),  # created_by
        }
    )
    return b"".join([*pieces, footer, len(footer).to_bytes(4, "little"), _MAGIC])


def _page_of(column: Column, array: pa.Array | None, rows: int) -> _Page:
    if array is None or array.null_count == rows:
        return _null_page(column.is_required, rows)
    if array.null_count:
        assert not column.is_required, column.name
        values, is_valid = values_and_validity(array)
        validity = np.packbits(is_valid, bitorder="little")
        levels = varint(len(validity) << 1 | 1) + validity.tobytes()
        return _page_of_values(column, levels, values.compress(is_valid), rows)
    values = to_numpy(array)
    if not varies(values):
        return _constant_page(column, int(values[0]), rows)
    return _page_with_no_nulls(column, values)


@lru_cache(16)
def _null_page(is_required: bool, rows: int) -> _Page:
    assert not is_required
    return _page(_same_levels(0, rows), np.empty(0, np.uint8), _PLAIN, rows, nulls=rows)


@lru_cache(256)
def _constant_page(column: Column, value: int, rows: int) -> _Page:
    """The parts of a large table are of one length, and repeat their constants."""
    return _page_with_no_nulls(column, np.full(rows, value))


def _page_with_no_nulls(column: Column, values: Array) -> _Page:
    levels = b"" if column.is_required else _same_levels(1, len(values))
    return _page_of_values(column, levels, values, len(values))


def _same_levels(level: int, rows: int) -> bytes:
    """A row's level is 1 if it has a value."""
    return varint(rows << 1) + bytes([level])


def _page_of_values(column: Column, levels: bytes, values: Array, rows: int) -> _Page:
    nulls = rows - len(values)
    if column.as_differences:
        packed = np.empty(most_packed_bytes(len(values)), np.uint8)
        size = pack_differences(values, packed)
        return _page(levels, packed[:size], _DELTA_BINARY_PACKED, rows, nulls)
    if column.physical_type == _BOOLEAN:
        plain = np.packbits(values, bitorder="little")
    else:
        plain = values.astype("<i8" if column.physical_type == _INT64 else "<i4", copy=False)
    return _page(levels, plain, _PLAIN, rows, nulls)


def _page(levels: bytes, values: Array, encoding: int, rows: int, nulls: int) -> _Page:
    compressed = _codec().compress(values)
    uncompressed_size = len(levels) + values.nbytes
    details = {
        1: int32(rows),  # num_values
        2: int32(nulls),
        3: int32(rows),
        4: int32(encoding),
        5: int32(len(levels)),  # definition_levels_byte_length
        6: int32(0),  # repetition_levels_byte_length
        7: flag(True),  # is_compressed
    }
    _, header = struct(
        {
            1: int32(_DATA_PAGE_V2),
            2: int32(uncompressed_size),
            3: int32(len(levels) + len(compressed)),
            8: struct(details),
        }
    )
    content = b"".join([header, levels, compressed])
    return _Page(content, len(header) + uncompressed_size, encoding)


def _column_chunk(column: Column, page: _Page, rows: int, offset: int) -> Value:
    metadata = {
        **_description(column, page.encoding),
        5: int64(rows),  # num_values
        6: int64(page.uncompressed_size),
        7: int64(len(page.content)),
        9: int64(offset),  # data_page_offset
    }
    return struct({2: int64(0), 3: struct(metadata)})  # The first is an offset that is not used.


@cache
def _description(column: Column, encoding: int) -> dict[int, Value]:
    return {
        1: int32(column.physical_type),
        2: list_of([int32(_RLE), int32(encoding)]),  # That of levels, and that of values.
        3: list_of([text(column.name)]),  # path_in_schema
        4: int32(_LZ4_RAW),
    }


@cache
def _schema(columns: tuple[Column, ...]) -> Value:
    elements = [struct({4: text("schema"), 5: int32(len(columns))})]
    for column in columns:
        element = {
            1: int32(column.physical_type),
            3: int32(_REQUIRED if column.is_required else _OPTIONAL),
            4: text(column.name),
        }
        if column.is_byte:
            element[6] = int32(_INT_8)  # converted_type
        elements.append(struct(element))
    return list_of(elements)


@cache
def _codec() -> pa.Codec:
    return pa.Codec("lz4_raw")
