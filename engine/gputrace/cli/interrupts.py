"""Ctrl-C and SIGTERM unwind the command, so that its temporary files are removed first."""

import _thread
import signal
import sys
import threading
from types import FrameType

from gputrace.runtime.processes import INTERRUPTS

_RETRY_SECONDS = 0.001


def interrupt_on_signals() -> list[int]:
    """The list gets the signals that arrive."""
    received = []

    def interrupt(number: int, _frame: FrameType | None) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def retry(dropped: "sys.UnraisableHookArgs") -> None:
        """Python drops what is raised in a finaliser, and every import runs one."""
        if dropped.exc_type is KeyboardInterrupt and received:
            threading.Timer(_RETRY_SECONDS, _thread.interrupt_main, [received[0]]).start()
        else:
            sys.__unraisablehook__(dropped)

    for number in INTERRUPTS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
    sys.unraisablehook = retry
    return received
