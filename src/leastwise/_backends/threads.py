"""A thread pool that takes over BLAS's threads while it runs."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

from .base import Result

# More threads than this would mostly wait for the GIL.
_MOST_THREADS = 16
_most_threads = ContextVar("most_threads", default=_MOST_THREADS)


@cache
def _blas() -> list[LibController]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(counts: list[int]) -> None:
    for library, count in zip(_blas(), counts, strict=True):
        library.set_num_threads(count)


class _BlasLimit:
    """BLAS's thread count is process-wide: the first pool lowers it and the last restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._counts: list[int] = []

    def threads(self) -> int:
        with self._lock:
            counts = self._counts if self._holders else [it.num_threads for it in _blas()]
        return min(filter(None, counts), default=0) or os.cpu_count() or 1

    @contextmanager
    def one_thread(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._counts = [library.num_threads for library in _blas()]
                _set_threads([1] * len(self._counts))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    _set_threads(self._counts)


_limit = _BlasLimit()


def allowed_threads() -> int:
    """As many as the user allows BLAS, whether or not one of our pools is running."""
    return min(_limit.threads(), _most_threads.get())


@contextmanager
def at_most_threads(count: int) -> Iterator[None]:
    """For the backends that this thread opens meanwhile. With 1, BLAS is held to that too."""
    token = _most_threads.set(min(count, _MOST_THREADS))
    try:
        with one_blas_thread() if count == 1 else nullcontext():
            yield
    finally:
        _most_threads.reset(token)


def one_blas_thread() -> AbstractContextManager[None]:
    return _limit.one_thread()


def thread_map(
    task: Callable[[int], Result], items: Iterable[int], workers: int, stop: threading.Event
) -> Generator[Result, None, None]:
    """Like `map`, on a pool. Only a few results wait at a time, however many items there are.

    The caller is one of the workers, so a task can itself call this without a deadlock.
    """
    waiting: dict[int, Future[Result]] = {}
    with one_blas_thread():
        try:
            for item in items:
                waiting[item] = _pool(workers - 1).submit(task, item)
                if len(waiting) > 2 * workers:
                    yield _take_first(task, waiting)
            while waiting:
                yield _take_first(task, waiting)
        finally:
            stop.set()
            wait([future for future in waiting.values() if not future.cancel()])


def _take_first(task: Callable[[int], Result], waiting: dict[int, Future[Result]]) -> Result:
    """Until the first result is ready, run tasks that no thread has started."""
    first = next(iter(waiting))
    while not waiting[first].done():
        item = next((item for item, future in waiting.items() if future.cancel()), None)
        if item is None:
            # Ctrl-C cannot end a wait with no timeout on Windows, nor once Polars is imported.
            with suppress(TimeoutError):
                waiting[first].exception(timeout=0.1)
            continue
        waiting[item] = Future()
        try:
            waiting[item].set_result(task(item))
        except Exception as error:  # an earlier task's error comes first
            waiting[item].set_exception(error)
    return waiting.pop(first).result()


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, thread_name_prefix="leastwise")


if hasattr(os, "register_at_fork"):  # a forked child has none of the pool's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
