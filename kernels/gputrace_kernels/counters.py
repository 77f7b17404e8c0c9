"""Lifting the counters out of range names, so that names that differ only there intern as one."""

import numpy as np

from gputrace_kernels.arrays import NULL, Bytes, Longs, OutBytes, OutLongs, OutTable
from gputrace_kernels.jit import helper, kernel
from gputrace_kernels.words import first_flagged, flag_equal, load_word, store_word

_OP_ID = int.from_bytes(b"op_id = ", "little")
_SEQ = int.from_bytes(b", seq = ", "little")
_PLACEHOLDER = int.from_bytes(b" {0}", "little")
_OPEN, _EQUALS, _ZERO, _COMMA, _SPACE = b"{=0, "


@helper
def _names_counter(text: Bytes, start: int, position: int, stop: int) -> bool:
    """Whether the equals sign just before `position` is that of a counter."""
    if position - 7 < start or position >= stop:
        return False
    word = load_word(text, position - 7)
    if word == _OP_ID and position - 9 >= start:
        return bool(text[position - 9] == _COMMA and text[position - 8] == _SPACE)
    return word == _SEQ


@kernel
def lift_counters(
    text: Bytes, ends: Longs, patterns: OutBytes, pattern_ends: OutLongs, counters: OutTable
) -> None:
    """Rewrite `, seq = 3, op_id = 17` as `, seq = {1}, op_id = {2}`, keeping the numbers.

    Only what can be put back exactly is lifted: the first two numbers of a name with no brace of
    its own. `patterns` has room for `text` and four more bytes a name, and eight.
    """
    used = pattern_ends[0] = 0
    for name in range(len(ends) - 1):
        position, stop = ends[name], ends[name + 1]
        counters[0, name] = counters[1, name] = NULL
        lifted = 0
        while position < stop:
            if position + 8 <= len(text):  # Copy up to the next byte that may matter.
                word = load_word(text, position)
                store_word(patterns, used, word)
                flags = flag_equal(word, _EQUALS) | flag_equal(word, _OPEN)
                plain = min(first_flagged(flags) if flags else 8, stop - position)
                position, used = position + plain, used + plain
                if not flags or position == stop:
                    continue
            byte = text[np.uint64(position)]
            if byte == _OPEN and lifted < 3:  # Start again, and lift nothing.
                counters[0, name] = counters[1, name] = NULL
                position, used, lifted = ends[name], pattern_ends[name], 3
                continue
            patterns[np.uint64(used)] = byte
            position, used = position + 1, used + 1
            if (
                byte != _EQUALS
                or lifted >= 2
                or not _names_counter(text, ends[name], position, stop)
            ):
                continue
            value, end = 0, position + 1
            while end < stop and _ZERO <= text[np.uint64(end)] <= _ZERO + 9:
                value = value * 10 + text[np.uint64(end)] - _ZERO
                end += 1
            digits = end - position - 1
            if digits == 1 or (1 < digits <= 18 and text[position + 1] != _ZERO):
                counters[lifted, name] = value
                lifted += 1
                store_word(patterns, used, _PLACEHOLDER + (lifted << 16))
                position, used = end, used + 4
        pattern_ends[name + 1] = used
