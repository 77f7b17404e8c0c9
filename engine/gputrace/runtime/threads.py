"""A pool of threads, and a cached property that threads may share."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Generic, Self, TypeVar

from gputrace.errors import TraceError

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUEUED = 2
"""Items beyond one for each thread, so that none waits while the caller handles a result."""


class _SharedWork(Future[Result]):
    def __init__(self, run_next: Callable[[], bool]) -> None:
        super().__init__()
        self._run_next = run_next

    def result(self, timeout: float | None = None) -> Result:
        """Until it is there, the caller works on the items that no thread has begun."""
        while not self.done() and self._run_next():
            pass
        return super().result(timeout)

    def compute(self, function: Callable[[Item], Result], item: Item) -> None:
        if not self.set_running_or_notify_cancel():
            return
        try:
            self.set_result(function(item))
        except Exception as error:
            self.set_exception(error)
        except BaseException as interrupt:
            self.set_exception(interrupt)
            raise


class Workers:
    """The caller is one of the threads. One more would only take Python's lock from the others."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pool = ThreadPoolExecutor(threads - 1, "gputrace") if threads > 1 else None
        self._waiting: deque[Callable[[], None]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.clear()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def submit(
        self, function: Callable[[Item], Result], item: Item, *, is_small: bool = False
    ) -> Future[Result]:
        """A small item runs at once, since threads would contend for the GIL."""
        future: _SharedWork[Result] = _SharedWork(self._run_next)
        if self._pool is None or is_small:
            future.set_result(function(item))
            return future
        self._waiting.append(partial(future.compute, function, item))
        try:
            self._pool.submit(self._run_next)
        except RuntimeError as error:
            raise TraceError(f"a thread cannot be started ({error}); try --threads 1") from error
        return future

    def _run_next(self) -> bool:
        """Says whether there was one."""
        try:
            run = self._waiting.popleft()
        except IndexError:
            return False
        run()
        return True

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        is_small: Callable[[Item], bool] = lambda _: False,
    ) -> Iterator[Result]:
        """Results in order, with only a few items in flight at a time."""
        pending: deque[Future[Result]] = deque()
        most_pending = self.threads + _QUEUED if self._pool else 0
        for item in items:
            pending.append(self.submit(function, item, is_small=is_small(item)))
            if len(pending) > most_pending:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class lazy(Generic[Result]):
    """Computed once per object. `functools.cached_property` either locks all objects of a class
    together (Python 3.11) or not at all."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute = compute
        self._name = compute.__name__
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Result:
        if instance is None:
            return self  # type: ignore[return-value]
        state = vars(instance)
        with state.setdefault(f"_{self._name}_lock", threading.Lock()):
            if self._name not in state:
                state[self._name] = self._compute(instance)
        value: Result = state[self._name]
        return value
