"""Many bytes at a time. The caller checks that all of them are there.

Each function is written here as it behaves. `instructions.py` has the machine's way to do it.
"""

from gputrace_kernels.arrays import Bytes, OutBytes
from gputrace_kernels.jit import helper

ONES = 0x0101010101010101
HIGH_BITS = 0x8080808080808080 - 2**64
_MIXER = 0x9E3779B97F4A7C15 - 2**64
VECTOR = 32
"""The bytes that are compared at once."""


def load_word(data: Bytes, position: int) -> int:
    """The first byte is the lowest."""
    return int.from_bytes(data[position : position + 8].data, "little", signed=True)


def load_big_endian(data: Bytes, position: int) -> int:
    return int.from_bytes(data[position : position + 8].data, "big", signed=True)


def store_word(data: OutBytes, position: int, word: int) -> None:
    data[position : position + 8] = list(word.to_bytes(8, "little", signed=True))


def copy_vector(target: OutBytes, to: int, data: Bytes, position: int) -> None:
    target[to : to + VECTOR] = data[position : position + VECTOR]


def flag_equal(data: Bytes, position: int, byte: int) -> int:
    """Bit i is set if the i-th of `VECTOR` bytes equals `byte`."""
    return sum(1 << i for i in range(VECTOR) if data[position + i] == byte)


def flag_below(data: Bytes, position: int, byte: int) -> int:
    """The same for those that are less than `byte`, or no ASCII."""
    return sum(1 << i for i in range(VECTOR) if not byte <= data[position + i] < 128)


def flag_different(data: Bytes, position: int, other: Bytes, other_position: int) -> int:
    """The same for those that differ from their counterparts in `other`."""
    return sum(1 << i for i in range(VECTOR) if data[position + i] != other[other_position + i])


def wrapped_product(first: int, second: int) -> int:
    """Modulo 2**64. With `*`, the compiler assumes that nothing overflows."""
    return (int(first) * int(second) + 2**63) % 2**64 - 2**63


def wrapped_difference(first: int, second: int) -> int:
    """Likewise for `-`."""
    return (int(first) - int(second) + 2**63) % 2**64 - 2**63


def lowest_bit(flags: int) -> int:
    """The number of the lowest bit that is set, or 64."""
    return (flags & -flags).bit_length() - 1 if flags else 64


@helper
def first_bytes(word: int, count: int) -> int:
    """With all but the first `count` bytes cleared."""
    return word if count >= 8 else word & (1 << 8 * count) - 1


@helper
def mixed(digest: int, word: int) -> int:
    """A hash that takes in one more word. Its high bits are the best."""
    digest ^= word
    return wrapped_product(digest ^ (digest >> 32 & 0xFFFFFFFF), _MIXER)
