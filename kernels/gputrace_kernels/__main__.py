"""Compiles every kernel now: `python -m gputrace_kernels`. With `I N`, only the I-th of N shares.

The sweeps come first, because a first run starts this beside itself while it compiles its reader.
"""

import gc
import os
import sys
from importlib import import_module

from gputrace_kernels.jit import Kernel

MODULES = (
    "launches",
    "grouping",
    "sorting",
    "intervals",
    "idle",
    "ownership",
    "nesting",
    "neighbours",
    "counters",
    "storing",
    "sqlite_pages",
    "json_events",
    "json_texts",
    "json_marks",
    "range_unions",
    "clocks",
    "streams",
    "graphs",
)

KERNELS = {
    name: value
    for module in MODULES
    for name, value in vars(import_module(f"gputrace_kernels.{module}")).items()
    if isinstance(value, Kernel)
}

if __name__ == "__main__":
    os.environ.setdefault("NUMBA_OPT", "0")  # As in the command.
    gc.disable()
    share, shares = map(int, sys.argv[1:] or (0, 1))
    for kernel in list(KERNELS.values())[share::shares]:
        kernel.load()
