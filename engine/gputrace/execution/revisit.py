"""A further pass over one source, with something that was learnt from all of them."""

from collections.abc import Callable
from typing import Any, TypeAlias

from gputrace.execution.reduce import StoreTask
from gputrace.model.options import ReportOptions
from gputrace.model.record import record
from gputrace.reports.spec import Made
from gputrace.runtime.machine import Machine
from gputrace.runtime.threads import Workers
from gputrace.store.migration import in_current_format
from gputrace.timeline.health import Health
from gputrace.timeline.selection import Selection

Make: TypeAlias = Callable[[Selection, Any], Made]


@record
class RevisitTask(StoreTask):
    health: Health
    options: ReportOptions
    make: Make[Any]
    given: object
    is_only_source: bool


def revisit_source(task: RevisitTask, machine: Machine) -> Any:
    with Workers(machine.resources.sweep_threads) as workers:
        store = in_current_format(task.store, machine.scratch, workers)
        faults = task.health.faults
        selection = Selection(
            store, task.options, machine, workers, faults, is_only_source=task.is_only_source
        )
        return task.make(selection, task.given)
