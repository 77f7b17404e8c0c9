"""Running a task for each source, on this machine's cores."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Generic, Protocol, TypeVar

from gputrace.model.record import record
from gputrace.runtime.database import Database
from gputrace.runtime.machine import Machine
from gputrace.runtime.processes import Step, map_in_children, may_fork, stop_if_unwanted
from gputrace.runtime.progress import silent
from gputrace.runtime.threads import Workers
from gputrace_kernels.jit import has_compiled_before


class Task(Protocol):
    @property
    def is_small(self) -> bool:
        """Whether its work is mostly Python's, so that threads would only contend for the GIL."""

    @property
    def events(self) -> int:
        """About how many it reads."""


Item = TypeVar("Item", bound=Task)
Result = TypeVar("Result")

TASKS_WORTH_A_CHILD = 4
EVENTS_WORTH_FORKING = 1_000_000
"""In all. Children cost about 0.1 s, in imports and fresh pages."""


class Runner(Protocol):
    def map(
        self, task: Callable[[Item, Machine], Result], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        """Each item's number and result, in any order."""

    def close(self) -> None: ...


class LocalRunner:
    def __init__(self, machine: Machine, meanwhile: Sequence[Step] = ()) -> None:
        """This process takes the steps of `meanwhile` where it would only wait for children."""
        self._machine = machine
        self._meanwhile = meanwhile

    def map(
        self, task: Callable[[Item, Machine], Result], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        at_once, resources = self._machine.resources.split(len(items))
        if len(items) == 1:
            share = replace(self._machine, resources=resources, while_reading=self._meanwhile)
        else:  # They are counted as they finish, and do not tell their own progress.
            share = replace(self._machine, resources=resources, progress=silent)
        run = _Run(task, share, at_once, self._meanwhile)
        small = [number for number, item in enumerate(items) if item.is_small]
        large = sorted(set(range(len(items))).difference(small))
        for numbers, map_some in ((large, run.map_large), (small, run.map_small)):
            results = map_some([items[number] for number in numbers])
            yield from zip(numbers, results, strict=True)

    def close(self) -> None:
        """Its threads and processes end with each `map`."""


@record
class _Run(Generic[Item, Result]):
    task: Callable[[Item, Machine], Result]
    share: Machine
    """What each item may use."""
    at_once: int
    meanwhile: Sequence[Step]

    def map_large(self, items: Sequence[Item]) -> Iterator[Result]:
        """A quarter of their work is Python's, so threads can use only about three cores."""
        children = min(self.at_once, len(items))
        is_worth_forking = (
            children > 1 and sum(item.events for item in items) >= EVENTS_WORTH_FORKING
        )
        # In a first run, each child would have to start Numba.
        if is_worth_forking and may_fork() and has_compiled_before():
            yield from self._map_forked(items, children)
            return
        with Workers(self.at_once) as workers:
            yield from workers.map(self._run_here, items)

    def map_small(self, items: Sequence[Item]) -> Iterator[Result]:
        children = min(self.at_once, len(items) // TASKS_WORTH_A_CHILD)
        if children < 2 or not may_fork():
            yield from map(self._run_here, items)
            return
        yield self._run_here(items[0])  # The children inherit the modules and kernels it loads.
        yield from self._map_forked(items[1:], children)

    def _run_here(self, item: Item) -> Result:
        return self.task(item, self.share)

    def _map_forked(self, items: Sequence[Item], children: int) -> Iterator[Result]:
        # A child that needs a database starts its own.
        database = Database(self.share.resources, self.share.scratch)
        own = replace(self.share, database=database, progress=lambda *_: stop_if_unwanted())
        return map_in_children(lambda item: self.task(item, own), items, children, self.meanwhile)
