"""One long task in a forked child, while this process does other work.

A thread would gain nothing where that work is importing, which holds Python's lock throughout.
"""

import signal
import threading
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar, cast

from gputrace.errors import TraceError
from gputrace.runtime.interrupts import INTERRUPTS, handle_interrupts, interrupts_blocked
from gputrace.runtime.processes import (
    WORKER_KILLED,
    Step,
    detach_from_parent,
    exit_with_descendants,
    starting_workers,
)
from gputrace.runtime.progress import Progress, reporting_compilation

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Result = TypeVar("Result")

_PROGRESS, _RESULT, _ERROR = range(3)


def run_in_child(
    task: Callable[[Progress], Result], progress: Progress, meanwhile: Sequence[Step]
) -> Result:
    """Its progress, result and error arrive here, and the task has stopped when this returns.
    The steps of `meanwhile` are taken only until then. With none, the task runs here."""
    if not meanwhile:
        return task(progress)
    from multiprocessing import get_context

    context = get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(task, receiver, sender))
    try:
        with receiver:
            with interrupts_blocked(), starting_workers(), sender:
                child.start()
            # Freeing the child's memory takes a while, so `multiprocessing` joins it at exit.
            return cast(Result, _await_result(receiver, progress, deque(meanwhile)))
    except BaseException:
        if child.is_alive():
            child.terminate()
            child.join()
        raise


def _await_result(receiver: "Connection", progress: Progress, steps: deque[Step]) -> Any:
    while True:
        while steps and not receiver.poll():
            steps.popleft()()
        try:
            kind, content = receiver.recv()
        except (EOFError, OSError) as error:
            raise TraceError(WORKER_KILLED) from error
        if kind == _RESULT:
            return content
        if kind == _ERROR:
            raise content
        progress(*content)


def _serve(task: Callable[[Progress], Any], receiver: "Connection", sender: "Connection") -> None:
    receiver.close()
    detach_from_parent()
    # The parent removes what the task leaves. Unwinding it could wait for a thread for ever.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # The parent sends it, even if it ignores it.
    handle_interrupts(lambda _number, _frame: exit_with_descendants())
    signal.pthread_sigmask(signal.SIG_UNBLOCK, INTERRUPTS)
    lock = threading.Lock()

    def send(kind: int, content: Any) -> None:
        with lock, suppress(BrokenPipeError):  # The parent is about to end us.
            sender.send((kind, content))

    def progress(stage: str, done: int, total: int) -> None:
        send(_PROGRESS, (stage, done, total))

    with reporting_compilation(progress):
        send(*_outcome_of(task, progress))


def _outcome_of(task: Callable[[Progress], Any], progress: Progress) -> tuple[int, Any]:
    try:
        return _RESULT, task(progress)
    except (TraceError, OSError, MemoryError) as error:
        return _ERROR, error
    except Exception:
        # Any other may not survive pickling, and its traceback would not.
        return _ERROR, RuntimeError(traceback.format_exc())
