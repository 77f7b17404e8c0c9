"""Running a task for each source, on this machine's cores."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Protocol, TypeVar

from gputrace.runtime.machine import Machine
from gputrace.runtime.progress import silent
from gputrace.runtime.threads import Workers


class Task(Protocol):
    @property
    def is_small(self) -> bool:
        """Whether its work is mostly Python's, so that threads would only contend for the GIL."""


Item = TypeVar("Item", bound=Task)
Result = TypeVar("Result")


class Runner(Protocol):
    def map(
        self, task: Callable[[Item, Machine], Result], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        """Each item's number and result, in any order."""

    def close(self) -> None: ...


class LocalRunner:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    def map(
        self, task: Callable[[Item, Machine], Result], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        at_once, resources = self._machine.resources.split(len(items))
        # Several tasks are counted as they finish, and do not tell their own progress.
        progress = self._machine.progress if len(items) == 1 else silent
        share = replace(self._machine, resources=resources, progress=progress)
        with Workers(at_once) as workers:
            results = workers.map(lambda item: task(item, share), items, attrgetter("is_small"))
            yield from enumerate(results)

    def close(self) -> None:
        """Its threads end with each `map`."""
