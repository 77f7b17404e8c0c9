"""Data classes that are quick to define."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

Class = TypeVar("Class", bound=type)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def record(cls: Class) -> Class:
    """A data class that is compared by identity, and that mypy alone keeps frozen.

    `dataclass(frozen=True)` compiles six methods for each class, which was a fifth of the time of
    a report that is asked for again. Use that where values are compared, hashed or printed.
    """
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or `dataclass` would work out its signature.
    dataclass(cls, eq=False, repr=False)
    return cls
