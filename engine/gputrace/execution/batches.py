"""Which sources are reduced in one task: a large one alone, or a few small ones."""

from collections.abc import Iterator, Sequence

from gputrace.execution.reduce import Reduced, ReduceTask, reduce_source
from gputrace.execution.small_sources import reduce_together
from gputrace.model.record import record
from gputrace.runtime.machine import Machine
from gputrace.store.store import Store

_MOST_SOURCES = 16
_BATCHES_FOR_A_THREAD = 2


@record
class Batch:
    tasks: Sequence[ReduceTask]

    def __len__(self) -> int:
        return len(self.tasks)

    @property
    def is_small(self) -> bool:
        return self.tasks[0].is_small

    @property
    def events(self) -> int:
        return sum(task.events for task in self.tasks)

    @property
    def stores(self) -> list[Store]:
        return [task.store for task in self.tasks]


def batches_of(tasks: Sequence[ReduceTask], threads: int) -> Iterator[Batch]:
    """The first small source is alone, since children are forked only after it. The last batches
    are smaller, so that the children finish together."""
    yield from (Batch([task]) for task in tasks if not task.is_small)
    waiting = [task for task in tasks if task.is_small]
    size = 1
    while waiting:
        yield Batch(waiting[:size])
        waiting = waiting[size:]
        share = len(waiting) // (_BATCHES_FOR_A_THREAD * threads)
        size = max(1, min(share, _MOST_SOURCES))


def reduce_batch(batch: Batch, machine: Machine) -> Reduced:
    if len(batch) == 1:
        return reduce_source(batch.tasks[0], machine)
    return reduce_together(batch.tasks, machine)
