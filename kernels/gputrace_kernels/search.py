"""Searching sorted arrays."""

from gputrace_kernels.arrays import Longs
from gputrace_kernels.jit import helper


@helper
def seek(values: Longs, low: int, high: int, hint: int, wanted: int) -> int:
    """The first position in [low, high) whose value is at least `wanted`, else `high`.

    It gallops out from `hint`, so a run of nearby searches takes constant time each.
    """
    step = 1
    if hint < high and values[hint] < wanted:
        while hint + step < high and values[hint + step] < wanted:
            hint += step
            step *= 2
        low, high = hint + 1, min(high, hint + step)
    else:
        while hint - step >= low and values[hint - step] >= wanted:
            hint -= step
            step *= 2
        low, high = max(low, hint - step + 1), hint
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low
