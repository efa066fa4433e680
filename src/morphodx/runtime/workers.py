"""Run independent tasks side by side, with a progress bar."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, NamedTuple, TypeVar

from threadpoolctl import threadpool_limits

from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.memory import threads_that_fit
from morphodx.runtime.progress import counting

Item = TypeVar("Item")
Result = TypeVar("Result")


class Pool(NamedTuple):
    """Somewhere to run one function."""

    start: Callable[[Any], Callable[[], Any]]  # begins an item; what it returns awaits the result
    threads: Callable[[], int]  # a cluster's come and go


def available_cores() -> int:
    """Return the cores that this process may use, which on a cluster is not all of them."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Make sums round the same way for any number of jobs, as all that is cached must."""
    with threadpool_limits(1):
        yield


@dataclass(frozen=True)
class Workers:
    """A number of threads, and perhaps a cluster's scheduler, by its address or its file.

    Threads start at once and share the template and the Gram matrices; the kernels, BLAS and
    zlib all release the interpreter lock.
    """

    jobs: int = field(default_factory=available_cores)
    progress: bool = False
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs < 1:
            raise MorphodxError(f"jobs must be 1 or more; got {self.jobs}.")
        if self.scheduler is not None and not find_spec("distributed"):
            raise MorphodxError(
                "A scheduler needs Dask, which is not installed. Run "
                "`pip install 'morphodx[cluster]'`, or leave the scheduler out."
            )

    def map(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        *,
        title: str,
        task_bytes: int = 0,
        local: bool = False,
    ) -> Iterator[Result]:
        """Yield `function(item)` for each item, in order, holding only a few results at a time.

        `task_bytes`, a task's peak memory, limits the threads. A cluster runs a copy of `function`,
        so work that changes this process's objects must be `local`. Its workers must see every
        `Path` in the function and the item, and an item, or its keys, that name files.
        """
        if self.scheduler is None or local:
            opened = _threads(function, threads_that_fit(self.jobs, task_bytes))
        else:
            from morphodx.runtime.cluster import on_cluster

            opened = on_cluster(function, self.scheduler)
        pending: deque[Callable[[], Result]] = deque()
        with (
            opened as (start, threads),
            counting(title, len(items), shown=self.progress) as count_one,
        ):
            for count, item in enumerate(items, start=1):
                pending.append(start(item))
                while len(pending) > (2 * threads() if count < len(items) else 0):
                    result = pending.popleft()()
                    count_one()
                    yield result


@contextmanager
def _threads(function: Callable[[Any], Any], count: int) -> Iterator[Pool]:
    pool = ThreadPoolExecutor(count)
    with one_blas_thread():
        try:
            yield Pool(lambda item: pool.submit(function, item).result, lambda: count)
        finally:
            pool.shutdown(cancel_futures=True)
