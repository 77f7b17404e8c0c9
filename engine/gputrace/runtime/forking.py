"""Objects that a forked child inherits. Their threads, and whoever held their locks, are gone."""

import os
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

Inherited = TypeVar("Inherited")

_repairs: weakref.WeakKeyDictionary[Any, Callable[[Any], None]] = weakref.WeakKeyDictionary()


def after_fork(inherited: Inherited, repair: Callable[[Inherited], None]) -> None:
    """Call `repair(inherited)` in each child, for as long as the object lives."""
    _repairs[inherited] = repair


def _repair_all() -> None:
    for inherited, repair in list(_repairs.items()):
        repair(inherited)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_repair_all)
