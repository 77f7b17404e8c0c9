"""Small sources are reduced a few to a task, whose partials then travel as one table each."""

from collections.abc import Iterator, Sequence

from gputrace.execution.reduce import PartialKey, ReduceTask, reduce_source
from gputrace.model.record import record
from gputrace.runtime.machine import Machine
from gputrace.runtime.spill import Spill, gather
from gputrace.store.store import Store
from gputrace.timeline.health import Health

_MOST_SOURCES = 8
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


@record
class ReducedBatch:
    partials: dict[PartialKey, Spill]
    healths: list[Health]
    """Of each source in turn."""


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


def reduce_batch(batch: Batch, machine: Machine) -> ReducedBatch:
    partials: dict[PartialKey, Spill] = {}
    healths = []
    for task in batch.tasks:
        reduced = reduce_source(task, machine)
        healths.append(reduced.health)
        gather(partials, reduced.partials, machine.scratch)
    if len(batch) > 1:
        for rows in partials.values():
            rows.compact()
    return ReducedBatch(partials, healths)
