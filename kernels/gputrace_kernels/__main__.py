"""Compiles every kernel now: `python -m gputrace_kernels`.

With `I N`, only the I-th of N shares of those that write and sweep a store. A first run starts
those beside itself, while it compiles its reader.
"""

import gc
import sys
from collections.abc import Sequence
from importlib import import_module

from gputrace_kernels.jit import Kernel

_STORE_MODULES = (
    "storing",
    "differences",
    "launches",
    "grouping",
    "sorting",
    "neighbours",
    "intervals",
    "idle",
    "ownership",
    "nesting",
)
_OTHER_MODULES = (
    "counters",
    "sqlite_pages",
    "json_events",
    "json_texts",
    "json_marks",
    "json_lines",
    "range_unions",
    "clocks",
    "streams",
    "graphs",
)
_NOT_IN_DEFAULT_REPORTS = ("measure_outside", "find_parents", "assign_lanes")
"""Compiling them would take a core from a first run's reading."""


def _kernels_of(modules: Sequence[str]) -> dict[str, Kernel]:
    return {
        name: value
        for module in modules
        for name, value in vars(import_module(f"gputrace_kernels.{module}")).items()
        if isinstance(value, Kernel)
    }


KERNELS = _kernels_of([*_STORE_MODULES, *_OTHER_MODULES])

if __name__ == "__main__":
    gc.disable()
    wanted = list(KERNELS.values())
    if sys.argv[1:]:
        share, shares = map(int, sys.argv[1:])
        kernels = _kernels_of(_STORE_MODULES)
        needed = [kernels[name] for name in kernels if name not in _NOT_IN_DEFAULT_REPORTS]
        wanted = needed[share::shares]
    for kernel in wanted:
        kernel.load()
