"""Parquet's `DELTA_BINARY_PACKED`, in the form that is quickest to write.

    page     BLOCK, 1 miniblock to a block, the count, the first value, blocks
    block    its least difference, a width in bits, what each difference exceeds the least by

Widths are whole bytes, so that no bits are shifted and LZ4 still finds what repeats.
"""

from gputrace_kernels.arrays import GREATEST, NULL, Longs, OutBytes
from gputrace_kernels.jit import helper, kernel, large_helper
from gputrace_kernels.words import store_word, wrapped_difference, wrapped_product

BLOCK = 256

_AFTER_SEVEN_BITS = 2**57 - 1
_MOST_HEADER_BYTES = 24


def most_packed_bytes(count: int) -> int:
    blocks = count // BLOCK + 1
    return _MOST_HEADER_BYTES + blocks * (_MOST_HEADER_BYTES + 8 * BLOCK)


@kernel
def pack_differences(values: Longs, packed: OutBytes) -> int:
    """Of at least one value, into `most_packed_bytes`. Returns how many of those it used."""
    position = _put_unsigned(packed, 0, BLOCK)
    position = _put_unsigned(packed, position, 1)
    position = _put_unsigned(packed, position, len(values))
    position = _put_signed(packed, position, values[0])
    for first in range(1, len(values), BLOCK):
        stop = min(first + BLOCK, len(values))
        least = GREATEST
        greatest = NULL
        for row in range(first, stop):
            difference = wrapped_difference(values[row], values[row - 1])
            least = min(least, difference)
            greatest = max(greatest, difference)
        width = _bytes_for(wrapped_difference(greatest, least))
        position = _put_signed(packed, position, least)
        position = _put_unsigned(packed, position, 8 * width)
        if not width:
            continue
        end = position + BLOCK * width
        for row in range(first, stop):
            difference = wrapped_difference(values[row], values[row - 1])
            store_word(packed, position, wrapped_difference(difference, least))
            position += width
        while position < end:  # The last block is as long as the others.
            packed[position] = 0
            position += 1
    return position


@helper
def _bytes_for(unsigned: int) -> int:
    width = 0
    while width < 8 and unsigned >> 8 * width:
        width += 1
    return width


@large_helper
def _put_unsigned(packed: OutBytes, position: int, number: int) -> int:
    """Seven bits a byte, the lowest first. Returns the next position."""
    while number >> 7:
        packed[position] = number & 0x7F | 0x80
        position += 1
        number = number >> 7 & _AFTER_SEVEN_BITS
    packed[position] = number
    return position + 1


@helper
def _put_signed(packed: OutBytes, position: int, number: int) -> int:
    """The lowest bit holds the sign."""
    return _put_unsigned(packed, position, wrapped_product(number, 2) ^ (number >> 63))
