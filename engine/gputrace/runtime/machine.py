"""What a task may use, on whichever machine it runs."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from gputrace.model.record import record
from gputrace.runtime.database import Database
from gputrace.runtime.limits import Resources
from gputrace.runtime.processes import Step
from gputrace.runtime.progress import Progress, silent
from gputrace.runtime.scratch import temporary_scratch


@record
class Machine:
    resources: Resources
    scratch: Path
    database: Database
    progress: Progress
    while_reading: Sequence[Step] = ()
    """If there are any, a forked child does long reads, and these steps are taken meanwhile."""


@contextmanager
def open_machine(resources: Resources, progress: Progress = silent) -> Iterator[Machine]:
    with temporary_scratch() as scratch, closing(Database(resources, scratch.path)) as database:
        yield Machine(resources, scratch.path, database, progress)
