"""How names and lists are written in a report's sentences."""

import re

from gputrace.metrics.brief_names import brief_name

_NAME_CHARACTERS = 80
_WRAPPERS = ("Kernel", "Kernel2", "device_kernel")
"""CUTLASS runs every kernel through one of these, whose first argument is the kernel."""
_FIRST_ARGUMENT = re.compile(r"<([A-Za-z_]\w*)[<>,]")


def brief(kernel: str) -> str:
    name = brief_name(kernel)
    if name and name.operation:
        return f"{name.function}<{name.operation.name}>"
    return function_of(kernel)


def function_of(op: str) -> str:
    name = brief_name(op)
    if name is None:
        return op
    wrapped = _FIRST_ARGUMENT.match(name.arguments)
    if wrapped and name.function in _WRAPPERS:
        return f"{name.function}<{wrapped[1]}>"
    return name.function


def quoted(name: str) -> str:
    if len(name) > _NAME_CHARACTERS:
        name = name[: _NAME_CHARACTERS - 3] + "..."
    return f"`{name}`"


def joined_with_and(items: list[str]) -> str:
    if len(items) == 1:
        return items[0]
    return f"{', '.join(items[:-1])} and {items[-1]}"
