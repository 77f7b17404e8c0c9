"""Taking turns with other processes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import locket


@contextmanager
def turn_at(path: Path) -> Iterator[None]:
    """Wait for whoever holds the lock file `path`, and remove it afterwards.

    This only spares work being done twice. Cluster file systems may have no locks, or grant one on
    each node, so nothing may rely on being alone.
    """
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(locket.lock_file(path))
        try:
            yield
        finally:
            with suppress(OSError):  # Windows keeps a file that is open.
                path.unlink()
