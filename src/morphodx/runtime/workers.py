"""Run independent tasks side by side, with a progress bar."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from morphodx.runtime.errors import MorphodxError

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    """Return the cores that this process may use, which on a cluster is not all of them."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    """A number of threads.

    Threads start at once and share the template and the Gram matrices; the kernels, BLAS and
    zlib all release the interpreter lock.
    """

    jobs: int = field(default_factory=available_cores)
    progress: bool = False

    def __post_init__(self) -> None:
        if self.jobs < 1:
            raise MorphodxError(f"jobs must be 1 or more; got {self.jobs}.")

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], *, title: str
    ) -> Iterator[Result]:
        """Yield `function(item)` for each item, in order, holding only a few results at a time."""
        pending: deque[Future[Result]] = deque()
        pool = ThreadPoolExecutor(self.jobs)
        bar = tqdm(total=len(items), desc=title, disable=not self.progress, mininterval=0.5)
        # One BLAS thread a task: its sums then round the same way for any number of jobs.
        with bar, threadpool_limits(1):
            try:
                for count, item in enumerate(items, start=1):
                    pending.append(pool.submit(function, item))
                    while len(pending) > (2 * self.jobs if count < len(items) else 0):
                        result = pending.popleft().result()
                        bar.update()
                        yield result
            finally:
                pool.shutdown(cancel_futures=True)
