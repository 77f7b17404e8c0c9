"""Which sources are reduced in one task: a large one alone, or a few small ones."""

from collections.abc import Iterator, Sequence

from gputrace.execution.reduce import Reduced, ReduceTask, reduce_source
from gputrace.execution.runners import small_groups
from gputrace.execution.small_sources import reduce_together
from gputrace.model.record import record
from gputrace.runtime.machine import Machine
from gputrace.store.store import Store


@record
class Batch:
    tasks: Sequence[ReduceTask]

    @property
    def sources(self) -> int:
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
    """The first small source is alone, since children are forked only after it."""
    large = [task for task in tasks if not task.is_small]
    small = [task for task in tasks if task.is_small]
    yield from (Batch([task]) for task in (*large, *small[:1]))
    yield from map(Batch, small_groups(small[1:], threads))


def reduce_batch(batch: Batch, machine: Machine) -> Reduced:
    if batch.sources == 1:
        return reduce_source(batch.tasks[0], machine)
    return reduce_together(batch.tasks, machine)
