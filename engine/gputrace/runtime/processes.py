"""Forked copies of the command, for tasks that threads would take in turn at Python's lock.

The library never forks, since it cannot know what its host's other threads hold.
"""

import ctypes
import math
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

from gputrace.errors import TraceError
from gputrace.model.record import record
from gputrace.runtime.interrupts import (
    INTERRUPTS,
    disregard_interrupts,
    interrupts_blocked,
    kill_descendants,
)
from gputrace.runtime.limits import Resources
from gputrace_kernels.jit import compile_listeners

Item = TypeVar("Item")
Result = TypeVar("Result")
Step = Callable[[], object]

WORKER_KILLED = "a worker process was killed; try --threads 1"

_STANDARD_ERROR = 2
_PENDING_FOR_A_CHILD = 3
"""More would hide one slow item better, but the results that wait for it take memory."""
_GROUPS_FOR_A_CHILD = 4
"""More would balance the children better, but each group may read the parts at its edges again."""

_is_allowed = False


@record
class _Work:
    result_of: Callable[[int], Any]
    """Of an item, by its number."""
    is_unwanted: ctypes.c_bool
    """In memory that the parent and its children share."""


_inherited: list[_Work] = []


def allow_forking() -> None:
    """On macOS a forked child may crash in system libraries, and Windows cannot fork."""
    global _is_allowed
    _is_allowed = sys.platform == "linux"


def may_fork() -> bool:
    """Some containers lack the shared memory that a pool's locks need."""
    return _is_allowed and os.access("/dev/shm", os.W_OK)


def most_children(resources: Resources) -> int:
    """1 where none may be forked."""
    at_once, _ = resources.split(resources.threads)
    return at_once if may_fork() else 1


def map_in_children(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    children: int,
    meanwhile: Sequence[Step] = (),
) -> Iterator[Result]:
    """Results in order. Only they are pickled. An interrupt or an error waits for the items under
    way, unless they call `stop_if_unwanted`. The steps of `meanwhile` are taken while no result is
    ready."""
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    context = get_context("fork")
    with starting_workers():
        work = _Work(lambda number: function(items[number]), context.RawValue(ctypes.c_bool))
        pool = ProcessPoolExecutor(children, context, _start_child, (work,))
    numbers = iter(range(len(items)))
    steps = deque(meanwhile)
    pending = None
    try:
        with interrupts_blocked(), starting_workers():
            firsts = islice(numbers, _PENDING_FOR_A_CHILD * children)
            pending = deque(pool.submit(_run_in_child, number) for number in firsts)
        while pending:
            while steps and not pending[0].done():
                steps.popleft()()
            result = pending.popleft().result()
            pending.extend(pool.submit(_run_in_child, number) for number in islice(numbers, 1))
            yield result
    except BrokenProcessPool as error:
        raise TraceError(WORKER_KILLED) from error
    finally:
        work.is_unwanted.value = True
        if pending is None:  # A pool that has only half started cannot be shut down.
            kill_descendants()
        else:
            pool.shutdown(cancel_futures=True)


def map_groups_in_children(
    function: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item], children: int
) -> Iterator[Result]:
    """For many small items. `function` is given neighbours, and all its results come in order."""
    size = math.ceil(len(items) / (_GROUPS_FOR_A_CHILD * children))
    groups = [items[first : first + size] for first in range(0, len(items), size)]
    children = min(children, len(groups))
    for results in map_in_children(lambda group: list(function(group)), groups, children):
        yield from results


def stop_if_unwanted() -> None:
    """In a child of `map_in_children`. Unlike a signal, it unwinds a task at a safe place."""
    if _inherited[0].is_unwanted.value:
        raise TraceError("the result is no longer wanted")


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


def _start_child(work: _Work) -> None:
    detach_from_parent()
    _inherited.append(work)
    disregard_interrupts()  # The parent alone answers Ctrl-C, which also stops a vendor's program.
    # When one child dies, the pool ends the others with this signal.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, INTERRUPTS)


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
    stop_if_unwanted()
    return _inherited[0].result_of(number)
