"""Lifting the counters out of range names, so that names that differ only there intern as one."""

import numpy as np

from gputrace_kernels.arrays import NULL, Bytes, Longs, OutBytes, OutLongs, OutTable
from gputrace_kernels.jit import kernel

_OP_ID = int.from_bytes(b"op_id = ")
_SEQ = int.from_bytes(b", seq = ")
_OPEN, _CLOSE, _ZERO, _COMMA, _SPACE = b"{}0, "


@kernel
def lift_counters(
    text: Bytes, ends: Longs, patterns: OutBytes, pattern_ends: OutLongs, counters: OutTable
) -> None:
    """Rewrite `, seq = 3, op_id = 17` as `, seq = {1}, op_id = {2}`, keeping the numbers.

    Only what can be put back exactly is lifted: the first two numbers of a name with no brace of
    its own. `patterns` has room for `text` and four more bytes a name.
    """
    used = pattern_ends[0] = 0
    for name in range(len(ends) - 1):
        position, stop = ends[name], ends[name + 1]
        counters[0, name] = counters[1, name] = NULL
        lifted, recent = 0, 0
        while position < stop:
            byte = text[np.uint64(position)]
            if byte == _OPEN and lifted < 3:  # Start again, and lift nothing.
                counters[0, name] = counters[1, name] = NULL
                position, used, lifted = ends[name], pattern_ends[name], 3
                continue
            patterns[np.uint64(used)] = byte
            used += 1
            position += 1
            recent = recent << 8 | byte  # The last eight bytes.
            if lifted < 2 and (
                recent == _SEQ
                or (
                    recent == _OP_ID
                    and position - 10 >= ends[name]
                    and text[position - 10] == _COMMA
                    and text[position - 9] == _SPACE
                )
            ):
                value = digits = 0
                while position + digits < stop and _ZERO <= text[position + digits] <= _ZERO + 9:
                    value = value * 10 + text[position + digits] - _ZERO
                    digits += 1
                if digits == 1 or (1 < digits <= 18 and text[position] != _ZERO):
                    counters[lifted, name] = value
                    lifted += 1
                    patterns[used], patterns[used + 1] = _OPEN, _ZERO + lifted
                    patterns[used + 2] = _CLOSE
                    used += 3
                    position += digits
                    recent = 0
        pattern_ends[name + 1] = used
