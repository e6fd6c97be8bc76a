"""A thread pool that takes over BLAS's threads while it runs."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from .base import Result

MOST_THREADS = 16
"""More threads than this would mostly wait for the GIL."""


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """BLAS's thread count is process-wide: the first pool lowers it and the last restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limiter: Any = None
        self._threads_before = 1

    def threads(self) -> int:
        with self._lock:
            return self._threads_before if self._holders else self._threads_now()

    @contextmanager
    def one_thread(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._threads_before = self._threads_now()
                self._limiter = _blas().limit(limits=1)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limiter.restore_original_limits()

    @staticmethod
    def _threads_now() -> int:
        counts = [library.num_threads for library in _blas().lib_controllers]
        return min(filter(None, counts), default=0) or os.cpu_count() or 1


_limit = _BlasLimit()


def blas_threads() -> int:
    """The threads that the user allows BLAS, whether or not one of our pools is running."""
    return _limit.threads()


def one_blas_thread() -> AbstractContextManager[None]:
    return _limit.one_thread()


def thread_map(
    task: Callable[[int], Result], items: Iterable[int], workers: int, stop: threading.Event
) -> Generator[Result, None, None]:
    """Like `map`, on a pool. Only a few results wait at a time, however many items there are."""
    waiting: deque[Future[Result]] = deque()
    with one_blas_thread():
        try:
            for item in items:
                waiting.append(_pool(workers).submit(task, item))
                if len(waiting) > workers + 2:
                    yield _take_first(waiting)
            while waiting:
                yield _take_first(waiting)
        finally:
            stop.set()
            wait([future for future in waiting if not future.cancel()])


def _take_first(waiting: deque[Future[Result]]) -> Result:
    # Ctrl-C cannot end a wait with no timeout on Windows, nor once Polars is imported.
    while not waiting[0].done():
        with suppress(TimeoutError):
            waiting[0].exception(timeout=0.1)
    return waiting.popleft().result()


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, thread_name_prefix="leastwise")


if hasattr(os, "register_at_fork"):  # a forked child has none of the pool's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
