"""A cached property for objects that threads share."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy(Generic[Value]):
    """Computed once per object. `functools.cached_property` either locks all objects of a class
    together (Python 3.11) or not at all."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self._name = compute, compute.__name__
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        state = vars(instance)
        with state.setdefault(f"_{self._name}_lock", threading.Lock()):
            if self._name not in state:
                state[self._name] = self._compute(instance)
        value: Value = state[self._name]
        return value
