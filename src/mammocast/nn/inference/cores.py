"""Threads that each keep to one core. A picture for each core is faster than all cores on each picture."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import torch

_own = threading.local()
_starting = threading.Lock()


@cache
def core_count() -> int:
    """How many cores to use: torch's count, which OMP_NUM_THREADS sets, within a container's limit."""
    if _usual_threads() <= 2:
        return _usual_threads()
    from joblib import cpu_count

    return min(_usual_threads(), cpu_count())


@cache
def _usual_threads() -> int:
    return torch.get_num_threads()


def in_threads[T, R](pool: str, size: int, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, taking only a few items ahead. All callers that name one pool share its threads."""
    if getattr(_own, "pool", None) == pool:  # waiting for our own pool could wait for ever
        yield from map(function, items)
        return
    with _starting:
        executor = _executor(pool, size, _usual_threads())
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(executor.submit(function, item))
            if len(waiting) >= 2 * size:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


@cache
def _executor(pool: str, size: int, usual_threads: int) -> ThreadPoolExecutor:
    def keep_to_one_core() -> None:
        _own.pool = pool
        with _starting:
            torch.get_num_threads()  # its first use in a thread would undo the setting
            torch.set_num_threads(1)
            # That also became the default of the caller's future threads, which only another thread can undo.
            undoing = threading.Thread(target=torch.set_num_threads, args=[usual_threads])
            undoing.start()
            undoing.join()

    return ThreadPoolExecutor(size, pool, keep_to_one_core)


if hasattr(os, "register_at_fork"):  # a forked process inherits the pools but not their threads
    os.register_at_fork(after_in_child=_executor.cache_clear)
