"""Run a function on a Dask cluster. Only a run with a scheduler imports this."""

import json
import logging
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from distributed import Client, Future, KilledWorker
from tqdm import tqdm

from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.parcel import Parcel, pack
from morphodx.runtime.remote import SAME_SOFTWARE, Job, run_task, software
from morphodx.runtime.workers import Pool

_CONNECT_S = 10.0
_POLL_S = 1.0
_SENDINGS = 3
_JOB = "morphodx "


@contextmanager
def on_cluster(function: Callable[[Any], Any], scheduler: str) -> Iterator[Pool]:
    with _quiet():
        run = _Run(_connect(scheduler), scheduler)
        try:
            run.send(pack(function))
            yield Pool(run.start, run.threads)
        finally:
            # By then the client's thread has stopped, and waiting for it would never end.
            if not sys.is_finalizing():
                run.close()


class _Run:
    def __init__(self, client: Client, scheduler: str) -> None:
        self._client, self._scheduler = client, scheduler
        self._name = f"{_JOB}{client.id}"
        self._pending: list[Future] = []
        self._threads, self._counted_at = 1, -_POLL_S

    def send(self, function: Parcel) -> None:
        job = Job(function.data, [_sign_of(path) for path in _readable(function.paths)])
        with self._explained():
            self._withdraw_dead_runs()
            self.threads()
            for left in reversed(range(_SENDINGS)):
                try:
                    self._client.register_plugin(job, name=self._name)
                    return
                except OSError:  # a worker died as it was sent
                    if not left:
                        raise

    def start(self, item: object) -> Callable[[], Any]:
        data, paths = pack(item)
        names = item if isinstance(item, dict) else [item]
        named = _readable([*paths, *(Path(name) for name in names if isinstance(name, str))])
        needs = [*named, *_readable([file for path in named for file in path.glob("*")])]
        key = f"morphodx-{uuid4().hex}"
        with self._explained():
            self._pending.append(self._client.submit(run_task, self._name, data, needs, key=key))
        return partial(self._result, self._pending[-1])

    def threads(self) -> int:
        """Return the cluster's threads, and wait until it has one."""
        if time.monotonic() - self._counted_at < _POLL_S:
            return self._threads
        with self._explained():
            if not (count := sum(self._client.nthreads().values())):
                waiting = f"The scheduler {self._scheduler} has no worker. Waiting for one."
                tqdm.write(waiting, file=sys.stderr)
            while not count:
                time.sleep(_POLL_S)
                count = sum(self._client.nthreads().values())
        self._threads, self._counted_at = count, time.monotonic()
        return count

    def close(self) -> None:
        # A worker that has died, or never took the function, must not hide the run's own outcome.
        with closing(self._client), suppress(Exception):
            if self._client.status == "running":
                self._client.cancel(self._pending)
                self._client.unregister_worker_plugin(self._name)

    def _result(self, future: Future) -> Any:
        result = None
        while result is None:
            self.threads()
            with self._explained(), suppress(TimeoutError):
                result = future.result(timeout=_POLL_S)
        self._pending.remove(future)
        if isinstance(result, Exception):
            raise result
        return pickle.loads(result)

    def _withdraw_dead_runs(self) -> None:
        """A run that was killed could not take its function back."""

        def orphans(dask_scheduler: Any, prefix: str = _JOB) -> list[str]:
            names = (name for name in dask_scheduler.worker_plugins if name.startswith(prefix))
            return [n for n in names if n.removeprefix(prefix) not in dask_scheduler.clients]

        for name in self._client.run_on_scheduler(orphans):
            with suppress(Exception):  # as in `close`, or another run was quicker
                self._client.unregister_worker_plugin(name)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise MorphodxError(
                "Workers keep dying at one task. Their logs say why: it may be a lack of memory, "
                "a batch system's time limit, or a crash on one scan. Mend that, and run again: "
                "finished scans are in the cache."
            ) from error
        except Exception as error:
            # The scheduler passes a worker's error on as text.
            if "ModuleNotFoundError" in repr((error, error.__cause__)):
                message = f"The cluster does not have {software()}. {SAME_SOFTWARE}"
                raise MorphodxError(message) from error
            # A client that has lost its scheduler fails in many ways.
            if self._client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise MorphodxError(
                f"The scheduler {self._scheduler} has stopped, or cancelled the work. Run again: "
                "finished scans are in the cache."
            ) from error


def _connect(scheduler: str) -> Client:
    try:
        address = scheduler
        if not scheduler or scheduler.endswith(".json") or Path(scheduler).is_file():
            address = json.loads(Path(scheduler).read_bytes())["address"]
        return Client(str(address), timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise MorphodxError(
            f"Cannot reach the scheduler {scheduler!r}. Check that it is running, and give its "
            "address, such as tcp://HOST:8786, or its scheduler file."
        ) from error


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs tracebacks for the troubles that get one plain message here."""
    with ExitStack() as undo:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


def _readable(paths: Sequence[Path]) -> list[Path]:
    """What cannot be read here either fails as it would without a cluster."""
    return [path.absolute() for path in dict.fromkeys(paths) if os.access(path, os.R_OK)]


def _sign_of(path: Path) -> Path:
    """A node may have a folder of its own by the same name, so look for something in it."""
    lasting = (p for p in path.glob("*") if not p.name.startswith(".unfinished"))
    return min(lasting, default=path)
