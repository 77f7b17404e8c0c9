"""Telling the caller what is going on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gputrace_kernels.jit import compile_listeners

Progress = Callable[[str, int, int], None]
"""Called with a stage, how much of it is done, and how much there is (0 if that is unknown)."""

COMPILING = "compiling kernels, once after installing"


def silent(stage: str, done: int, total: int) -> None:
    """The progress of a caller who asked for none."""


@contextmanager
def reporting_compilation(progress: Progress) -> Iterator[None]:
    def listener() -> None:
        progress(COMPILING, 0, 0)

    compile_listeners.append(listener)
    try:
        yield
    finally:
        compile_listeners.remove(listener)
