"""The `gputrace` command. Each subcommand is one library call and one renderer."""

import gc
import os
import signal
import sys

from gputrace.errors import TraceError, UsageError

WRONG_USAGE, UNREADABLE = 2, 3


def main() -> None:
    # We do no linear algebra, and NumPy would start a thread for it on every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's allocator would keep freed memory for a second, adding 130 MB to a large run's peak.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "100")
    gc.set_threshold(100_000)  # Importing NumPy and Arrow makes many objects, and no garbage.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Tidy up first.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")

    from gputrace.cli.app import app

    try:
        app(prog_name="gputrace")
    except (TraceError, OSError, MemoryError) as error:
        from gputrace.render.text import printable

        text = str(error) or "out of memory; set --memory-limit below what is free"
        print("gputrace: error:", "\n".join(map(printable, text.split("\n"))), file=sys.stderr)
        sys.exit(WRONG_USAGE if isinstance(error, UsageError) else UNREADABLE)
    finally:
        gc.freeze()  # Spares the interpreter a walk over everything as it exits.
