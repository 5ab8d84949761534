"""The use of cores. Matrices here are small, so a job has one thread, and jobs run side by side."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from .arrays import whole_number
from .progress import track
from .warning import quiet

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 4  # each holds a piece of the data, and more would wait for memory
_is_limited = ContextVar("is_limited", default=False)


@cache
def _pools(has_torch: bool) -> ThreadpoolController:
    """Finding them takes milliseconds, and only torch brings more."""
    return ThreadpoolController()


class _SharedLimit:
    """BLAS has one setting for the whole process. The last call to end restores it."""

    def __init__(self) -> None:
        self._lock, self._count, self._limits = threading.Lock(), 0, ExitStack()
        self.n_allowed = 1  # by the caller's own setting

    def __enter__(self) -> None:
        with self._lock:
            if not self._count:
                pools = _pools("torch" in sys.modules).select(user_api="blas")
                self.n_allowed = min(
                    (each.num_threads for each in pools.lib_controllers), default=1
                )
                self._limits.enter_context(pools.limit(limits=1))
            self._count += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._count -= 1
            if not self._count:
                self._limits.close()


_one_blas_thread = _SharedLimit()


def _limit_openmp() -> Any:
    """Its setting is each thread's own."""
    return _pools("torch" in sys.modules).select(user_api="openmp").limit(limits=1)


@contextmanager
def one_thread() -> Iterator[None]:
    """The pools of numpy, scipy and torch would else spin against each other."""
    if _is_limited.get():
        yield
        return
    token = _is_limited.set(True)
    try:
        with _one_blas_thread, _limit_openmp():
            yield
    finally:
        _is_limited.reset(token)


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, for large arrays, on the cores that `one_thread` took from BLAS."""
    count = min(_one_blas_thread.n_allowed, _MAX_THREADS) if _is_limited.get() else 1
    if count == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(count, initializer=_limit_openmp) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(copy_context().run, function, item))
            if len(running) > count:
                yield running.popleft().result()
        yield from (each.result() for each in running)


def each(
    function: Callable[[Item], Result], items: Iterable[Item], description: str, n_jobs: int | None
) -> list[Result]:
    """The results of refits, in order and with no warnings. `n_jobs` is scikit-learn's."""
    from joblib import Parallel, delayed

    if n_jobs not in (None, -1):
        whole_number(n_jobs, "n_jobs, unless -1 for all cores,", 1)
    jobs = [delayed(_alone)(function, item) for item in items]
    return list(track(Parallel(n_jobs, return_as="generator")(jobs), description, len(jobs)))


def _alone(function: Callable[[Any], Result], item: Any) -> Result:
    with one_thread(), quiet():
        return function(item)
