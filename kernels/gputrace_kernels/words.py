"""Eight bytes at a time. The caller checks that all eight are there."""

import numpy as np

from gputrace_kernels.arrays import Bytes, OutBytes
from gputrace_kernels.jit import helper

ONES = 0x0101010101010101
HIGH_BITS = 0x8080808080808080 - 2**64


@helper
def load_word(data: Bytes, position: int) -> int:
    """The first byte is the lowest. The compiler makes this one load."""
    word = 0
    for i in range(8):
        word |= data[np.uint64(position + i)] << 8 * i
    return word


@helper
def load_big_endian(data: Bytes, position: int) -> int:
    word = 0
    for i in range(8):
        word |= data[np.uint64(position + i)] << 56 - 8 * i
    return word


@helper
def store_word(data: OutBytes, position: int, word: int) -> None:
    for i in range(8):
        data[np.uint64(position + i)] = word >> 8 * i & 255


@helper
def flag_equal(word: int, byte: int) -> int:
    """Sets the high bit of the first byte that equals `byte`, and of no earlier one."""
    word ^= byte * ONES
    return word - ONES & ~word & HIGH_BITS


@helper
def first_flagged(flags: int) -> int:
    """The number of the first byte whose high bit is set: the product carries it to the top."""
    return ((flags & -flags) >> 7 & ONES) * 0x0001020304050607 >> 56 & 7
