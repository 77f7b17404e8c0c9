"""The machine's instructions against the plain Python that `words.py` gives for each."""

import numpy as np
import pytest

from gputrace_kernels import words
from gputrace_kernels.arrays import Bytes, OutBytes, OutLongs
from gputrace_kernels.jit import kernel


def use_every_word(data: Bytes, position: int, byte: int, found: OutLongs, copy: OutBytes) -> None:
    little = words.load_word(data, position)
    big = words.load_big_endian(data, position)
    equal = words.flag_equal(data, position, byte)
    found[0] = words.mixed(little, big)
    found[1] = equal
    found[2] = words.flag_below(data, position, byte)
    found[3] = words.lowest_bit(equal)
    found[4] = words.first_bytes(little, position)
    found[5] = words.flag_different(data, position, data, 7)
    found[6] = words.wrapped_difference(little, big)
    words.copy_vector(copy, 1, data, position)
    words.store_word(copy, words.VECTOR + 2, words.wrapped_product(little, big))


COMPILED = kernel(use_every_word)


@pytest.mark.parametrize("seed", range(20))
def test_instructions_do_what_their_python_does(seed):
    rng = np.random.default_rng(seed)
    data = rng.choice(np.array([0, 9, 32, 34, 92, 127, 128, 255], np.uint8), 2 * words.VECTOR)
    position, byte = int(rng.integers(12)), int(rng.choice([1, 32, 34, 127]))
    results = []
    for function in (use_every_word, COMPILED):
        found, copy = np.zeros(7, np.int64), np.zeros(2 * words.VECTOR, np.uint8)
        function(data, position, byte, found, copy)
        results.append((found.tolist(), copy.tolist()))
    assert results[0] == results[1]
