"""Running a task for each source, on this machine's cores."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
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

    @property
    def sources(self) -> int:
        """How many it works on."""


Item = TypeVar("Item", bound=Task)
Result = TypeVar("Result")

SOURCES_WORTH_A_CHILD = 4
EVENTS_WORTH_FORKING = 1_000_000
"""In all. Children cost about 0.1 s, in imports and fresh pages."""

_MOST_SOURCES = 16


def small_groups(items: Sequence[Item], workers: int) -> Iterator[list[Item]]:
    """Neighbours. The last groups are smaller, so that the workers finish together."""
    waiting = sum(item.sources for item in items)
    group: list[Item] = []
    sources = 0
    for item in items:
        group.append(item)
        sources += item.sources
        if sources >= min(waiting // workers, _MOST_SOURCES):
            yield group
            waiting -= sources
            group = []
            sources = 0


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
            yield from self._map_forked([[item] for item in items], children)
            return
        with Workers(self.at_once) as workers:
            yield from workers.map(self._run_here, items)

    def map_small(self, items: Sequence[Item]) -> Iterator[Result]:
        sources = sum(item.sources for item in items)
        children = min(self.at_once, sources // SOURCES_WORTH_A_CHILD)
        if children < 2 or not may_fork():
            yield from map(self._run_here, items)
            return
        yield self._run_here(items[0])  # The children inherit the modules and kernels it loads.
        # Passing one to a child and back can take as long as its work.
        yield from self._map_forked(list(small_groups(items[1:], children)), children)

    def _run_here(self, item: Item) -> Result:
        return self.task(item, self.share)

    def _map_forked(self, groups: Sequence[list[Item]], children: int) -> Iterator[Result]:
        # A child that needs a database starts its own.
        database = Database(self.share.resources, self.share.scratch)
        own = replace(self.share, database=database, progress=lambda *_: stop_if_unwanted())
        run_group = partial(self._run_in_child, own)
        for results in map_in_children(run_group, groups, children, self.meanwhile):
            yield from results

    def _run_in_child(self, machine: Machine, group: list[Item]) -> list[Result]:
        results = []
        for item in group:
            stop_if_unwanted()
            results.append(self.task(item, machine))
        return results
