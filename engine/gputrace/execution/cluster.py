"""Running a task for each source, on a Dask cluster that shares our file system."""

import io
import os
import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gputrace.errors import InputError, UsageError
from gputrace.execution.runners import Item, Result
from gputrace.runtime.limits import Resources, allowed_memory
from gputrace.runtime.machine import Machine, open_machine
from gputrace.runtime.spill import Spill

CONNECT_SECONDS = 4
WORKER_WAIT_SECONDS = 60


class ClusterRunner:
    def __init__(self, scheduler: Any, memory: int | None) -> None:
        """`scheduler` is an address, or a `distributed.Client` that stays the caller's."""
        self._memory = memory
        self._owns_client = isinstance(scheduler, str)
        self._client = _client_of(scheduler)
        self._process = os.getpid()

    def map(
        self, task: Callable[[Item, Machine], Result], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        from distributed import as_completed

        if os.getpid() != self._process:
            raise UsageError("a trace on a cluster cannot be used after fork; open it again")
        with _explaining_failures():
            # No list of futures is kept, so that the cluster drops each result once it is here.
            finishing = as_completed(loop=self._client.loop)
            for number, item in enumerate(items):
                job = _Job(task, item, number, self._memory)
                finishing.add(self._client.submit(job, key=f"gputrace-{uuid.uuid4().hex}"))
            # Only now: an adaptive cluster starts no worker until it has tasks.
            self._client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
            for future in finishing:
                yield pickle.loads(future.result())

    def close(self) -> None:
        if self._owns_client and os.getpid() == self._process:
            self._client.close()


def _client_of(scheduler: Any) -> Any:
    try:
        import distributed
    except ImportError as error:
        raise UsageError("--scheduler needs Dask: install gputrace's `cluster` extra") from error
    if isinstance(scheduler, distributed.Client):
        return scheduler
    if not isinstance(scheduler, str):
        raise UsageError("scheduler must be an address or a distributed.Client")
    try:
        return distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"the Dask scheduler at {scheduler} cannot be reached ({error}). "
            "Start one with `dask scheduler`."
        ) from error


@contextmanager
def _explaining_failures() -> Iterator[None]:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    try:
        yield
    except TimeoutError as error:
        cause = f"no worker joined the cluster in {WORKER_WAIT_SECONDS} s"
        raise InputError(f"{cause}. Start some with `dask worker ADDRESS`.") from error
    except (KilledWorker, CancelledError, OSError) as error:
        raise InputError(f"the cluster could not finish the work: {error}") from error


class _Job:
    """A callable, so that Dask does not look inside its arguments for tasks."""

    def __init__(
        self, task: Callable[[Any, Machine], Any], item: Any, number: int, memory: int | None
    ) -> None:
        self._task = task
        self._item = item
        self._number = number
        self._memory = memory

    def __call__(self) -> bytes:
        from distributed import get_worker

        worker = get_worker()
        share = (worker.memory_manager.memory_limit or allowed_memory()) // worker.state.nthreads
        with open_machine(Resources(1, self._memory or share)) as machine:
            return pickled_whole((self._number, self._task(self._item, machine)))


def pickled_whole(result: object) -> bytes:
    """With the rows that it has spilled, since a worker's files go with its job."""
    output = io.BytesIO()
    _WholePickler(output).dump(result)
    return output.getvalue()


class _WholePickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Spill):
            value.read_back()
        return NotImplemented
