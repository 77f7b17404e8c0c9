"""Units as profilers print them, turned into base units."""

import re
from fractions import Fraction
from functools import cache

_NS_PER_SECOND = 10**9
_TIMES = {
    **dict.fromkeys(("ns", "nsecond"), 1),
    **dict.fromkeys(("us", "usecond", "µs", "μs"), 10**3),
    **dict.fromkeys(("ms", "msecond"), 10**6),
    **dict.fromkeys(("s", "second"), _NS_PER_SECOND),
}
_PREFIXES = " kmgtp"
_SCALED = re.compile(r"([kmgtp]?)(byte|hz|cycle|inst|sector|request|warp|thread)s?")
_BINARY = re.compile(r"([kmgtp]?)i?b")


@cache
def base_unit(unit: str) -> tuple[str, Fraction]:
    """The base unit, and what to multiply by. Times become `ns`, rates `/s`, hertz `cycle/s`."""
    above, _, below = unit.strip().lower().partition("/")
    name, factor = _simple(above)
    if below in _TIMES:
        return f"{name}/s", factor * Fraction(_NS_PER_SECOND, _TIMES[below])
    if below:
        per, divisor = _simple(below)
        return f"{name}/{per}", factor / divisor
    return name, factor


def _simple(unit: str) -> tuple[str, Fraction]:
    if unit in _TIMES:
        return "ns", Fraction(_TIMES[unit])
    if scaled := _SCALED.fullmatch(unit):
        name = "cycle/s" if scaled[2] == "hz" else scaled[2]
        return name, Fraction(1000 ** _PREFIXES.index(scaled[1] or " "))
    # Nsight Compute's Kbyte is 1000 bytes; nvprof's KB is 1024.
    if binary := _BINARY.fullmatch(unit):
        return "byte", Fraction(1024 ** _PREFIXES.index(binary[1] or " "))
    return unit, Fraction(1)
