"""The values of `--scale`: what takes how many times as long."""

import math

from gputrace.errors import UsageError
from gputrace.model.patterns import check_pattern
from gputrace.model.record import record

_NAMING_TARGETS = {"kernel": "REGEX", "category": "NAME", "region": "NAME", "rank": "N"}
_PLAIN_TARGETS = ("communication", "memory", "host")
_NAMING_FORMS = [f"{target}:{name}" for target, name in _NAMING_TARGETS.items()]
TARGETS = ", ".join([*_NAMING_FORMS, *_PLAIN_TARGETS])


@record
class Scale:
    target: str
    name: str
    """Empty for a target that takes none."""
    factor: float

    @classmethod
    def parse(cls, text: str) -> "Scale":
        what, _, number = str(text).rpartition("=")
        target, _, name = what.partition(":")
        target = target.strip().lower()
        if target not in (_NAMING_TARGETS if name else _PLAIN_TARGETS):
            raise UsageError(f"--scale takes TARGET=FACTOR, not {text!r}. Targets are {TARGETS}.")
        _check_name(target, name)
        return cls(target, name, _factor(number, text))

    def __str__(self) -> str:
        what = f"{self.target}:{self.name}" if self.name else self.target
        return f"{what}={self.factor:g}"


def _check_name(target: str, name: str) -> None:
    if target == "rank" and not name.strip().isdecimal():
        raise UsageError(f"--scale rank:N takes a whole number, not {name!r}")
    if target == "kernel":
        check_pattern(name)


def _factor(number: str, text: str) -> float:
    try:
        factor = float(number)
    except ValueError:
        factor = math.nan
    if not 0 <= factor <= 1e6:
        raise UsageError(
            f"--scale needs a factor from 0 to a million, where 0.5 is twice as fast, not {text!r}"
        )
    return factor
