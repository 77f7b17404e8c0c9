"""Writing Thrift's compact protocol, as far as Parquet's headers need it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

Value = tuple[int, bytes]
"""The code of a type, and the encoded value."""

_TRUE = 1
_FALSE = 2
_INT32 = 5
_INT64 = 6
_BINARY = 8
_LIST = 9
_STRUCT = 12
_LONG_LIST = 15


def varint(number: int) -> bytes:
    """Of a number that is not negative: seven bits a byte, the lowest first."""
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


@lru_cache(256)
def int32(number: int) -> Value:
    """Not negative. The lowest bit would hold the sign."""
    return _INT32, varint(number << 1)


@lru_cache(256)
def int64(number: int) -> Value:
    return _INT64, varint(number << 1)


def flag(is_set: bool) -> Value:
    """Only as a field of a struct."""
    return _TRUE if is_set else _FALSE, b""


def text(value: str) -> Value:
    encoded = value.encode()
    return _BINARY, varint(len(encoded)) + encoded


def list_of(items: Sequence[Value]) -> Value:
    """There is at least one."""
    kind = items[0][0]
    header = bytes([min(len(items), _LONG_LIST) << 4 | kind])
    if len(items) >= _LONG_LIST:
        header += varint(len(items))
    return _LIST, header + b"".join(encoded for _, encoded in items)


def struct(fields: Mapping[int, Value]) -> Value:
    """By their ids, which rise in steps of at most 15."""
    content = bytearray()
    previous = 0
    for number, (kind, encoded) in fields.items():
        content.append((number - previous) << 4 | kind)
        content += encoded
        previous = number
    content.append(0)
    return _STRUCT, bytes(content)
