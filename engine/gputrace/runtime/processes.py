"""Forked copies of the command, for many small tasks that threads would take in turn.

The library never forks, since it cannot know what its host's other threads hold.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from gputrace.errors import TraceError
from gputrace.runtime.interrupts import interrupts_blocked, kill_descendants
from gputrace_kernels.jit import compile_listeners

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKER_KILLED = "a worker process was killed; try --threads 1"

_STANDARD_ERROR = 2

_is_allowed = False
_inherited: list[Callable[[int], Any]] = []
"""In a child: what gives the result of each item, by its number."""


def allow_forking() -> None:
    """On macOS a forked child may crash in system libraries, and Windows cannot fork."""
    global _is_allowed
    _is_allowed = sys.platform == "linux"


def may_fork() -> bool:
    """Some containers lack the shared memory that a pool's locks need."""
    return _is_allowed and os.access("/dev/shm", os.W_OK)


def map_in_children(
    function: Callable[[Item], Result], items: Sequence[Item], children: int
) -> Iterator[Result]:
    """Results in order. Only they are pickled. An interrupt waits for the items under way."""
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    def result_of(number: int) -> Result:
        return function(items[number])

    pool = ProcessPoolExecutor(children, get_context("fork"), _start_child, (result_of,))
    results = None
    try:
        # Children keep them blocked, so the parent alone answers.
        with interrupts_blocked(), starting_workers():
            results = pool.map(_run_in_child, range(len(items)))
        yield from results
    except BrokenProcessPool as error:
        raise TraceError(WORKER_KILLED) from error
    finally:
        if results is None:  # A pool that has only half started cannot be shut down.
            kill_descendants()
        else:
            pool.shutdown(cancel_futures=True)


@contextmanager
def starting_workers() -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        raise TraceError(f"a worker cannot be started ({error}); try --threads 1") from error


def detach_from_parent() -> None:
    """The first thing that a child does."""
    # Progress is the parent's to show, and its bar may have held these objects' locks.
    compile_listeners.clear()
    if sys.stderr:
        sys.stderr = os.fdopen(_STANDARD_ERROR, "w", buffering=1, errors="replace", closefd=False)
    sys.stdout = sys.stderr
    with suppress(RuntimeError):  # Where no thread can start, work that needs one says so.
        threading.Thread(target=_exit_with_parent, daemon=True).start()


def _start_child(result_of: Callable[[int], Any]) -> None:
    detach_from_parent()
    _inherited.append(result_of)
    # When one child dies, the pool ends the others with this signal.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})


def _exit_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        exit_with_descendants()


def exit_with_descendants() -> None:
    try:
        kill_descendants()
    finally:
        os._exit(0)


def _run_in_child(number: int) -> Any:
    return _inherited[0](number)
