"""Ctrl-C and SIGTERM unwind the command, so that its temporary files are removed first."""

import _thread
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

INTERRUPTS = (signal.SIGINT, signal.SIGTERM)

_FRAGILE_PACKAGES = {"importlib", "llvmlite", "weakref"}
"""An interrupt waits until these have returned. Else an import may abort or keep its lock, llvmlite
free memory twice, and a `Scratch` folder be only half removed."""
_RETRY_SECONDS = 0.01
_MOST_RETRIES = 300
"""So that an import that hangs can be interrupted too."""


def interrupt_on_signals() -> list[int]:
    """The list gets the signals that arrive."""
    received = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if _is_fragile(frame) and len(received) < _MOST_RETRIES:
            _retry(number)
        else:
            raise KeyboardInterrupt

    def on_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        """Python drops what is raised in a finaliser. Those of half-made objects may fail, too."""
        if not received:
            sys.__unraisablehook__(dropped)
        elif dropped.exc_type is KeyboardInterrupt:
            _retry(received[0])

    handle_interrupts(interrupt)
    sys.unraisablehook = on_dropped
    return received


def handle_interrupts(handler: Callable[[int, FrameType | None], None]) -> None:
    """But for those that are ignored, as Ctrl-C is in a shell's background job."""
    for number in INTERRUPTS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def disregard_interrupts() -> None:
    """Unlike `SIG_IGN`, this does not pass on to the programs that we start."""
    handle_interrupts(lambda _number, _frame: None)


def _is_fragile(frame: FrameType | None) -> bool:
    modules = (each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame))
    return any(module.partition(".")[0] in _FRAGILE_PACKAGES for module in modules)


def _retry(number: int) -> None:
    timer = threading.Timer(_RETRY_SECONDS, _signal_main_thread, [number])
    timer.daemon = True
    timer.start()


def _signal_main_thread(number: int) -> None:
    if hasattr(signal, "pthread_kill"):  # It also ends a wait.
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    else:
        _thread.interrupt_main(signal.Signals(number))


@contextmanager
def interrupts_blocked() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, INTERRUPTS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def kill_descendants() -> None:
    """`subprocess` leaves a program running if an interrupt comes while it starts that program."""
    import psutil

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):  # It has ended, or is another user's.
            process.kill()
