"""Time a command in a process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path

DATA = Path(os.environ["MORPHODX_TEST_DATA"])
MORPHODX = [sys.executable, "-m", "morphodx"]


def typical(measure, runs=5):
    """Return the seconds and memory of the median run, since a short one varies by a tenth."""
    return sorted(measure() for _ in range(runs))[runs // 2]


def timed(command, **environment):
    """Return the wall seconds and the peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, usage.ru_maxrss / 1024
