import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from morphodx.runtime import memory, workers
from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.workers import Workers


@pytest.mark.parametrize(("free_bytes", "threads"), [(0, 1), (260, 2), (10_000, 4)])
def test_free_memory_limits_the_threads(monkeypatch, free_bytes, threads):
    def work(number):
        time.sleep(0.02)
        return number, threading.get_ident()

    monkeypatch.setattr(memory, "free_bytes", lambda: free_bytes)
    numbers, used = zip(*Workers(4).map(work, range(9), title="", task_bytes=100), strict=True)
    assert numbers == tuple(range(9))
    assert len(set(used)) == threads


@pytest.mark.parametrize(
    ("line", "folder", "limit", "use", "prefix", "unlimited"),
    [
        ("0::/job/task", "", "memory.max", "memory.current", "", "max"),
        (
            *("4:memory:/job/task", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
            *("total_", 2**63),
        ),
    ],
)
def test_a_jobs_limit_holds_for_its_tasks(
    tmp_path, monkeypatch, line, folder, limit, use, prefix, unlimited
):
    (tmp_path / "cgroup").write_text(f"3:cpuset:/\n{line}\n")
    for name, allowed in [("job", 1000), ("job/task", unlimited)]:
        (group := tmp_path / folder / name).mkdir(parents=True)
        (group / limit).write_text(f"{allowed}\n")
        (group / use).write_text("900\n")
        (group / "memory.stat").write_text(f"anon 600\n{prefix}inactive_file 300\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.free_bytes() == 400


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(workers, "find_spec", lambda name: None)
    with pytest.raises(MorphodxError, match=r"morphodx\[cluster\]"):
        Workers(scheduler="dask.json")


def test_local_work_never_imports_dask():
    script = (
        "import sys; from morphodx.runtime.workers import Workers\n"
        "assert list(Workers(2).map(abs, [-1], title='', task_bytes=1)) == [1]\n"
        "import morphodx.study.run\n"
        "assert not {'dask', 'distributed'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(("every_s", "counts"), [(60, ["3/3"]), (0, ["1/3", "2/3", "3/3"])])
def test_a_log_gets_a_line_now_and_then_and_no_bar(capsys, monkeypatch, every_s, counts):
    monkeypatch.setattr("morphodx.runtime.progress._LOG_EVERY_S", every_s)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    list(Workers(1, progress=True).map(abs, range(3), title="Scans"))
    assert [line.split()[1] for line in capsys.readouterr().err.splitlines()] == counts


def test_a_task_gets_one_blas_thread_and_the_caller_keeps_its_own():
    def blas_threads(matrix):
        np.linalg.inv(matrix)
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        before = blas_threads(np.eye(2))
        [in_task] = Workers(2).map(blas_threads, [np.eye(2)], title="")
        assert in_task <= {1}
        assert blas_threads(np.eye(2)) == before


def test_blas_can_be_limited_while_another_thread_imports_libraries():
    script = """
import threading
from morphodx.runtime.workers import one_blas_thread

def limit():
    while not done.is_set():
        with one_blas_thread():
            pass

done = threading.Event()
threading.Thread(target=limit).start()
import pandas, PIL.Image, scipy.linalg
done.set()
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0
