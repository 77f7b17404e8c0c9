"""Objects that a forked child inherits. Their threads, and whoever held their locks, are gone."""

import os
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

Inherited = TypeVar("Inherited")

_Actions = weakref.WeakKeyDictionary[Any, Callable[[Any], None]]

_preparations: _Actions = weakref.WeakKeyDictionary()
_repairs: _Actions = weakref.WeakKeyDictionary()


def before_fork(inherited: Inherited, prepare: Callable[[Inherited], None]) -> None:
    """Call `prepare(inherited)` before each fork, for as long as the object lives."""
    _preparations[inherited] = prepare


def after_fork(inherited: Inherited, repair: Callable[[Inherited], None]) -> None:
    """Call `repair(inherited)` in each child, for as long as the object lives."""
    _repairs[inherited] = repair


def _take(actions: _Actions) -> None:
    for inherited, action in list(actions.items()):
        action(inherited)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lambda: _take(_preparations), after_in_child=lambda: _take(_repairs))
