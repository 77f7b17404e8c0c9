"""The `gputrace` command. Each subcommand is one library call and one renderer."""

import atexit
import gc
import os
import sys
import traceback
from contextlib import suppress

from gputrace.cli.status import GateTripped, Status
from gputrace.errors import TraceError, UsageError
from gputrace.runtime.allocator import reuse_freed_memory
from gputrace.runtime.interrupts import (
    INTERRUPTS,
    disregard_interrupts,
    interrupt_on_signals,
    kill_descendants,
)
from gputrace.runtime.processes import allow_forking


def main() -> None:
    status: list[int] = []
    atexit.register(_exit_at_once, status)
    # We do no linear algebra, and NumPy would start a thread for it on every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    reuse_freed_memory()
    allow_forking()
    gc.set_threshold(300_000)  # Importing our libraries makes many objects, and no garbage.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    status.append(_run())
    disregard_interrupts()  # One that was put off may still come.
    if status[0] - Status.SIGNALLED in INTERRUPTS:
        kill_descendants()
    sys.exit(status[0])


def _exit_at_once(status: list[int]) -> None:
    """It runs after the libraries' own handlers. Taking them apart would then take 25 ms."""
    if status:
        _flush()
        os._exit(status[0])


def _run() -> int:
    signals = interrupt_on_signals()
    try:
        from gputrace.cli.app import make_app

        command = sys.argv[1] if sys.argv[1:] else None
        make_app(command)(prog_name="gputrace")
    except BaseException as error:
        # A library may turn the interrupt into an error of its own.
        return Status.SIGNALLED + signals[0] if signals else _status_after(error)
    return Status.DONE


def _status_after(error: BaseException) -> int:
    if isinstance(error, GateTripped):
        return Status.GATE_TRIPPED
    if isinstance(error, SystemExit):
        # Typer and Rich answer a closed pipe with 1.
        return Status.PIPE_CLOSED if error.code == 1 else int(error.code or 0)
    if isinstance(error, TraceError | OSError):
        _complain(str(error))
        return Status.WRONG_USAGE if isinstance(error, UsageError) else Status.UNREADABLE
    if isinstance(error, MemoryError):
        _complain("out of memory; set --memory-limit below what is free")
        return Status.UNREADABLE
    details = "".join(traceback.format_exception(error))
    _complain(f"this is a fault in gputrace. Please report it, with these lines:\n{details}")
    return Status.OUR_FAULT


def _complain(text: str) -> None:
    from gputrace.render.text import printable

    with suppress(OSError):
        print("gputrace: error:", "\n".join(map(printable, text.splitlines())), file=sys.stderr)


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):  # A closed pipe has given its status already.
            stream.flush()
