"""Runs the per-source tasks on a Dask cluster that shares our file system."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gputrace.errors import InputError, UsageError
from gputrace.execution.runners import Item, Result
from gputrace.runtime.limits import Resources, allowed_memory

CONNECT_SECONDS = 4
WORKER_WAIT_SECONDS = 60


class ClusterRunner:
    def __init__(self, scheduler: Any, memory: int | None) -> None:
        """`scheduler` is an address, or a `distributed.Client` that stays the caller's."""
        try:
            import distributed
        except ImportError as error:
            raise UsageError(
                "--scheduler needs Dask: install gputrace's `cluster` extra"
            ) from error
        self._memory, self._ours = memory, isinstance(scheduler, str)
        self._client: Any = scheduler
        if self._ours:
            try:
                self._client = distributed.Client(
                    scheduler, timeout=CONNECT_SECONDS, set_as_default=False
                )
            except (OSError, ValueError) as error:
                raise InputError(
                    f"the Dask scheduler at {scheduler} cannot be reached ({error}). "
                    "Start one with `dask scheduler`."
                ) from error
        elif not isinstance(scheduler, distributed.Client):
            raise UsageError("scheduler must be an address or a distributed.Client")

    def map(
        self, task: Callable[[Item, Resources], Result], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        from distributed import as_completed

        with self._explaining_failures():
            self._client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
            # No list of futures is kept, so that the cluster drops each result once it is here.
            finishing = as_completed(loop=self._client.loop)
            for number, item in enumerate(items):
                job = _Job(task, item, number, self._memory)
                finishing.add(self._client.submit(job, key=f"gputrace-{uuid.uuid4().hex}"))
            for future in finishing:
                yield future.result()

    def close(self) -> None:
        if self._ours:
            self._client.close()

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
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
        self, task: Callable[[Any, Resources], Any], item: Any, number: int, memory: int | None
    ) -> None:
        self._task, self._item, self._number, self._memory = task, item, number, memory

    def __call__(self) -> tuple[int, Any]:
        from distributed import get_worker

        worker = get_worker()
        share = (worker.memory_manager.memory_limit or allowed_memory()) // worker.state.nthreads
        return self._number, self._task(self._item, Resources(1, self._memory or share))
