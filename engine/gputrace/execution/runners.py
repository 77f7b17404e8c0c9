"""The tasks that each source needs, and running them on this machine's cores."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from gputrace.errors import InputError
from gputrace.ingest.convert import Conversion
from gputrace.reports.reducing import Plan, Reduced
from gputrace.runtime.database import Database
from gputrace.runtime.limits import Resources
from gputrace.runtime.scratch import Scratch
from gputrace.runtime.threads import Workers
from gputrace.store.manifest import Manifest
from gputrace.store.store import Store
from gputrace.timeline.source import Source

Item = TypeVar("Item")
Result = TypeVar("Result")


class Runner(Protocol):
    def map(
        self, task: Callable[[Item, Resources], Result], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        """Each item's number and result, in any order."""

    def close(self) -> None: ...


class LocalRunner:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    def map(
        self, task: Callable[[Item, Resources], Result], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        at_once, each = self._resources.split(len(items))
        with Workers(at_once) as workers:
            yield from enumerate(workers.map(lambda item: task(item, each), items))

    def close(self) -> None:
        """Its threads end with each `map`."""


def convert_task(conversion: Conversion, resources: Resources) -> Manifest | InputError:
    try:
        return conversion.run(resources).store.manifest
    except InputError as error:
        return error


def reduce_task(plan: Plan) -> Callable[[tuple[Manifest, Path], Resources], Reduced]:
    return partial(_reduce, plan)


def _reduce(plan: Plan, store: tuple[Manifest, Path], resources: Resources) -> Reduced:
    with closing(Scratch()) as scratch, closing(Database(resources, scratch)) as database:
        return plan.reduce(Source(Store(*store), resources), database)
