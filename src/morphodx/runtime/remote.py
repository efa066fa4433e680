"""What runs on a cluster's worker."""

import ctypes
import os
import pickle
import platform
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from socket import gethostname
from threading import Condition, Lock
from traceback import format_exc
from typing import Any, cast

import cloudpickle
from distributed import WorkerPlugin, get_worker

from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.workers import one_blas_thread

SAME_SOFTWARE = "Start the scheduler and the workers from the same environment as this command."
_loading = Lock()
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def software() -> str:
    return f"morphodx {version('morphodx')} on Python {'.'.join(map(str, sys.version_info[:2]))}"


class Job(WorkerPlugin):
    """A function and where it runs.

    The scheduler keeps a plugin and hands it to every worker that joins, so losing one loses
    nothing. Scattered data would die with its holders.
    """

    def __init__(self, function: bytes, needs: Sequence[Path]) -> None:
        self._packed, self._needs = function, needs
        self._software, self._folder = software(), Path.cwd()
        self._function: Callable[[Any], Any] | None = None

    def run(self, item: bytes, needs: Sequence[Path]) -> bytes:
        if software() != self._software:
            raise MorphodxError(
                f"The worker on {gethostname()} has {software()}, but this is {self._software}. "
                + SAME_SOFTWARE
            )
        _check_readable([*self._needs, *needs])
        with _loading:
            if self._function is None:
                _reuse_freed_memory()
                self._function, self._packed = pickle.loads(self._packed), b""
        try:
            with _PROCESS.working_in(self._folder):
                result = self._function(pickle.loads(item))
        finally:
            # A disk that went away meanwhile must not pass for a bad scan either.
            _check_readable(needs)
        return cloudpickle.dumps(result)


def run_task(job: str, item: bytes, needs: Sequence[Path]) -> bytes | Exception:
    """An error is returned, so that it is neither logged as the cluster's nor taken for one."""
    try:
        return cast(Job, get_worker().plugins[job]).run(item, needs)
    except Exception as error:
        if not isinstance(error, MorphodxError):
            error.add_note(f"On the worker on {gethostname()}:\n{format_exc()}")
        return error


def _reuse_freed_memory() -> None:
    """Dask has glibc hand back every freed array, and faulting pages in again slows a scan.

    These are the limits that glibc reaches when it is left alone.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)


def _check_readable(paths: Sequence[Path]) -> None:
    for path in paths:
        if not os.access(path, os.R_OK):
            raise MorphodxError(
                f"The worker on {gethostname()} cannot read {path}. The scans, the cache and the "
                "output folder must be on a disk that every worker sees at the same path. Move "
                "them there, or choose others with --cache and --out."
            )


class _Process:
    """The working folder and the BLAS limit hold for all threads, and runs may share a worker."""

    def __init__(self) -> None:
        self._changed, self._undo = Condition(), ExitStack()
        self._folder, self._tasks = Path(), 0

    @contextmanager
    def working_in(self, folder: Path) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._tasks or self._folder == folder)
            if not self._tasks:
                self._undo.enter_context(one_blas_thread())
                # It matters only to relative paths, and those were found readable.
                with suppress(OSError):
                    self._undo.enter_context(chdir(folder))
            self._folder, self._tasks = folder, self._tasks + 1
        try:
            yield
        finally:
            with self._changed:
                self._tasks -= 1
                if not self._tasks:
                    self._changed.notify_all()
                    self._undo.close()


_PROCESS = _Process()
