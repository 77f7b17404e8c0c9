"""Work and waits of the host that are known by name, and have a remedy of their own."""

import re
from collections.abc import Sequence

from gputrace.model.conventions import MPI_START_OR_END
from gputrace.model.frameworks import BATCH_OF_WORKERS, GARBAGE_COLLECTION
from gputrace.reports.spec import Row

REMEDY_OF_WAITING = (
    "The thread was waiting or asleep, and not at work. Look at the thread, process or input that "
    "it waits for. If it is a server with no requests, capture it under load."
)

_WAITING_IN_THE_SYSTEM = (
    r"^(pthread_(cond_\w*wait|join|barrier_wait|mutex_lock)|sem_\w*wait|futex|waitpid"
    r"|p?poll|p?select|epoll_p?wait|(clock_)?nanosleep|u?sleep)$"
)
_REMEDIES = {
    r"^enumerate\(DataLoader\)#_SingleProcess": (
        "The DataLoader makes each batch in this process: give it num_workers and pin_memory=True."
    ),
    BATCH_OF_WORKERS: (
        "The DataLoader's workers are behind: add workers, or do less for each sample. If only an "
        "epoch's first batch is late, set persistent_workers=True."
    ),
    r"\(dynamo_timed\)$": (
        "torch.compile is compiling, so warm up before measuring. If it had compiled already, "
        "TORCH_LOGS=recompiles says what changed."
    ),
    f"^{GARBAGE_COLLECTION}$": (
        "Call gc.freeze() after setting up, so that Python's garbage collector has less to walk."
    ),
    r"^gloo:": (
        "Gloo communicates on the host, where it also waits for the other ranks. Look for a late "
        "rank, or use NCCL for tensors on GPUs."
    ),
    f"^(?!{MPI_START_OR_END})MPI_": (
        "MPI's time is transfer, or waiting for another rank. Compare the ranks with -r ranks. If "
        "none is late, overlap the messages with GPU work, or send less."
    ),
    _WAITING_IN_THE_SYSTEM: REMEDY_OF_WAITING,
}
"""By the name of a region, an operator, a frame or a call. The first that fits is taken."""


def known_remedy(idle: int, regions: Sequence[Row], innermost: Sequence[Row]) -> str | None:
    """For work that holds half of the host's `idle` time. Both kinds of rows have a `name` and
    `idle_ns`. Regions may lie within each other, so only the `innermost` add up."""
    for pattern, remedy in _REMEDIES.items():
        in_region = max(_times(pattern, regions), default=0)
        if 2 * max(in_region, sum(_times(pattern, innermost))) >= idle:
            return remedy
    return None


def _times(pattern: str, rows: Sequence[Row]) -> list[int]:
    return [row["idle_ns"] for row in rows if re.search(pattern, row["name"])]
