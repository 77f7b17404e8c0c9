"""Progress and notes, on standard error."""

import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from gputrace.model.notes import Note
from gputrace.render import WIDTH
from gputrace.render.text import printable, styled
from gputrace.runtime.progress import COMPILING, Progress

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 0.7
_NARROWEST = 60
_WIDEST = 160
_MOST_COMPILERS = 4
"""With these, the sweeps are compiled before the reader is."""


def width_for(stream: TextIO) -> int:
    columns = shutil.get_terminal_size().columns
    return max(_NARROWEST, min(_WIDEST, columns)) if stream.isatty() else WIDTH


def show_notes(notes: Sequence[Note]) -> None:
    from gputrace.render.terminal import note_lines

    lines = note_lines(notes, width_for(sys.stderr))
    print(styled(lines, sys.stderr.isatty()), end="", file=sys.stderr, flush=True)


@contextmanager
def progress_display() -> Iterator[Progress]:
    """A bar, once work has gone on for a moment, and only on a terminal."""
    display = _Display()
    timer = threading.Timer(_QUIET_SECONDS, display.appear)
    if sys.stderr.isatty():
        with suppress(RuntimeError):  # The work can do without a bar.
            timer.start()
    try:
        yield display.update
    finally:
        timer.cancel()
        if timer.is_alive():
            timer.join()
        for compiler in display.compilers:
            compiler.kill()
            compiler.wait()
        if display.bar:
            display.bar.stop()


def _start_compilers() -> list[subprocess.Popen[bytes]]:
    """Numba compiles on one core, so further processes shorten the wait."""
    from gputrace.runtime.limits import Resources

    shares = min(Resources.allowed().threads - 1, _MOST_COMPILERS)
    command = [sys.executable, "-P", "-m", "gputrace_kernels"]
    quiet = subprocess.DEVNULL
    return [
        subprocess.Popen(
            [*command, str(share), str(shares)], stdin=quiet, stdout=quiet, stderr=quiet
        )
        for share in range(shares)
    ]


class _Display:
    def __init__(self) -> None:
        self.bar: rich.progress.Progress | None = None
        self.compilers: list[subprocess.Popen[bytes]] = []
        self._state = ("starting", 0, 0)
        self._said_compiling = False
        self._lock = threading.Lock()

    def appear(self) -> None:
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.start()
        self.bar = bar
        self.update(*self._state)

    def update(self, stage: str, done: int, total: int) -> None:
        with self._lock:
            if stage == COMPILING:
                if not self._said_compiling:
                    print(f"gputrace: {stage}; this takes some seconds.", file=sys.stderr)
                    self.compilers = _start_compilers()
                self._said_compiling = True
                return
            is_new_stage = stage != self._state[0]
            self._state = (stage, done, total)
            if self.bar:
                if is_new_stage:
                    for task in self.bar.task_ids:
                        self.bar.remove_task(task)
                if not self.bar.task_ids:
                    self.bar.add_task(printable(stage), total=None)
                self.bar.update(self.bar.task_ids[0], completed=done, total=total or None)
