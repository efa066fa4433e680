import os
import shutil
import socket
import sys
import threading
import time
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from nibabel.affines import from_matvec
from threadpoolctl import threadpool_info

import morphodx
from morphodx.atlas import MNI, T88
from morphodx.cohort import load_cohort
from morphodx.cohort.simulate import simulate_cohort
from morphodx.image.volume import Grid
from morphodx.runtime.cache import Cache
from morphodx.runtime.errors import MorphodxError, ScanError
from morphodx.runtime.workers import Workers
from morphodx.stats import group_test
from morphodx.study.run import run_study
from morphodx.study.settings import Settings

distributed = pytest.importorskip("distributed")
cloudpickle = pytest.importorskip("cloudpickle")
backend = import_module("morphodx.runtime.cluster")
remote = import_module("morphodx.runtime.remote")

SLAB = Grid(
    (70, 100, 3), from_matvec(np.array([[0, -1.6, 0], [0, 0, 3], [2, 0, 0]]), (80, -27, -62))
)
ON_LOCALHOST = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
ON_LOCALHOST |= {"scheduler_kwargs": {"dashboard": False}, "threads_per_worker": 1}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    scratch = str(tmp_path_factory.mktemp("dask"))
    with distributed.LocalCluster(n_workers=2, local_directory=scratch, **ON_LOCALHOST) as started:
        yield started


@pytest.fixture
def workers(cluster):
    return Workers(1, scheduler=cluster.scheduler_address)


def kill_workers(cluster, count):
    """Their nannies start new ones."""
    for nanny in list(cluster.workers.values())[:count]:
        psutil.Process(nanny.pid).kill()


def arrays_in(value):
    if isinstance(value, np.ndarray):
        return [value]
    return [array for part in getattr(value, "__dict__", {}).values() for array in arrays_in(part)]


def jobs_of(cluster):
    return [name for name in cluster.scheduler.worker_plugins if name.startswith("morphodx")]


def test_results_come_in_order_and_the_function_is_loaded_once_a_worker(workers, cluster):
    calls = []

    def work(number):
        calls.append(number)
        time.sleep(0.01 * (number % 3))
        blas = {pool["num_threads"] for pool in threadpool_info()}
        return number, os.getpid(), len(calls), blas, MNI

    numbers, processes, counts, blas, spaces = zip(
        *workers.map(work, range(12), title=""), strict=True
    )
    assert numbers == tuple(range(12))
    assert os.getpid() not in processes
    assert counts.count(1) == len(set(processes))
    assert set().union(*blas) == {1}
    assert all(space is MNI for space in spaces)
    assert not jobs_of(cluster)


def test_a_users_error_arrives_unchanged(workers):
    def work(_):
        raise ScanError("it is empty")

    with pytest.raises(ScanError, match=r"^it is empty$"):
        list(workers.map(work, [1], title=""))


def test_relative_paths_and_a_scheduler_file(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scan").write_text("here")
    Path("dask.json").write_text(f'{{"address": "{cluster.scheduler_address}"}}')
    read = Workers(1, scheduler="dask.json").map(lambda n: Path(n).read_text(), ["scan"], title="")
    assert list(read) == ["here"]


def test_a_file_that_a_worker_loses_is_no_failed_scan(workers, tmp_path):
    (scan := tmp_path / "scan.nii").touch()

    def work(name):
        Path(name).unlink()
        return "fail"

    with pytest.raises(MorphodxError, match=r"cannot read .*scan\.nii.*same path"):
        list(workers.map(work, [str(scan)], title=""))


def test_a_cache_that_workers_cannot_see(workers, tmp_path, monkeypatch):
    cache, send = Cache(tmp_path / "cache"), backend._Run.send

    def send_and_empty(run, function):
        send(run, function)
        shutil.rmtree(cache.folder)
        cache.folder.mkdir()  # as on a node with a folder of its own by that name

    monkeypatch.setattr(backend._Run, "send", send_and_empty)
    with pytest.raises(MorphodxError, match=r"cannot read .*cache"):
        list(workers.map(lambda key: cache.get(key, dict), ["key"], title=""))


def test_workers_with_another_version(workers, monkeypatch):
    monkeypatch.setattr(remote, "software", lambda: "morphodx 0.0.1")
    with pytest.raises(MorphodxError, match=r"has morphodx .* but this is morphodx 0\.0\.1"):
        list(workers.map(abs, [1], title=""))


def test_workers_without_morphodx(workers, cluster):
    def swap(module="morphodx.runtime.remote"):
        sys.modules[module], sys.modules["hidden"] = sys.modules.get("hidden"), sys.modules[module]

    list(workers.map(abs, [1], title=""))  # so that they have imported it
    with distributed.Client(cluster) as client:
        client.run(swap)
        try:
            with pytest.raises(MorphodxError, match="does not have morphodx"):
                list(workers.map(abs, [1], title=""))
        finally:
            client.run(swap)


def test_an_interrupt_cancels_the_rest(workers, cluster, tmp_path, monkeypatch):
    def work(number):
        (tmp_path / str(number)).touch()
        time.sleep(0.6)

    def interrupt(run, future):
        raise KeyboardInterrupt

    monkeypatch.setattr(backend._Run, "_result", interrupt)
    with pytest.raises(KeyboardInterrupt):
        list(workers.map(work, range(100), title=""))
    time.sleep(1.5)
    assert len(list(tmp_path.iterdir())) < 5  # five were sent
    assert not jobs_of(cluster)
    assert not cluster.scheduler.tasks


def test_an_unreachable_scheduler(monkeypatch, tmp_path):
    monkeypatch.setattr(backend, "_CONNECT_S", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for name in (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", str(tmp_path / "no.json"), ""):
            with pytest.raises(MorphodxError, match="Cannot reach the scheduler"):
                list(Workers(1, scheduler=name).map(abs, [1], title=""))


def test_waits_for_a_worker_and_tells_when_the_scheduler_stops(capsys, monkeypatch):
    monkeypatch.setattr(backend, "_POLL_S", 0.05)
    monkeypatch.setattr(backend, "_CONNECT_S", 0.5)
    with distributed.LocalCluster(n_workers=0, **ON_LOCALHOST) as empty:
        (stop := threading.Timer(1, empty.close)).start()
        with pytest.raises(MorphodxError, match="has stopped"):
            list(Workers(1, scheduler=empty.scheduler_address).map(abs, [1], title=""))
        stop.join()
    assert capsys.readouterr().err.count("has no worker. Waiting") == 1


def test_killing_every_worker_changes_no_result(workers, cluster):
    def work(number):
        time.sleep(0.05)
        return number**2, os.getpid()

    results = workers.map(work, range(20), title="")
    first = next(results)
    kill_workers(cluster, 2)
    squares, processes = zip(first, *results, strict=True)
    assert squares == tuple(n**2 for n in range(20))
    assert processes[-1] != processes[0]


def test_a_study_with_a_killed_worker_equals_a_local_one(cluster, tmp_path, monkeypatch):
    class Killing(Workers):
        def map(self, function, items, *, title, **options):
            for count, result in enumerate(super().map(function, items, title=title, **options)):
                if count == 1 and title == "Measuring scans":
                    kill_workers(cluster, 1)
                    killed.append(title)
                yield result

    monkeypatch.setattr(group_test, "_STRIP_COLUMNS", group_test._TILE_COLUMNS)  # several tasks
    table = simulate_cohort(tmp_path / "scans", people_per_class=5, grid=SLAB, space=T88)
    cohort = load_cohort(table)
    settings, killed = Settings(folds=2, repeats=1, permutations=3), []
    there, here = (
        run_study(cohort, settings, workers, Cache(tmp_path / name))
        for name, workers in [
            ("there", Killing(1, scheduler=cluster.scheduler_address)),
            ("here", Workers(1)),
        ]
    )
    assert killed
    for name, outcome in here.outcomes.items():
        np.testing.assert_array_equal(there.outcomes[name].scores, outcome.scores, err_msg=name)
    pd.testing.assert_frame_equal(there.metrics, here.metrics, check_exact=True)
    assert arrays_in(here.grey_matter)
    np.testing.assert_equal(arrays_in(there.grey_matter), arrays_in(here.grey_matter))
    pd.testing.assert_frame_equal(there.qc, here.qc, check_exact=True)
    assert there.model.summary() == here.model.summary()
    assert not list(tmp_path.rglob("*.partial"))

    scans = cohort.scans["scan"][:2].tolist()
    scored = (
        morphodx.predict(here.model, scans, out / "scores", cache=out, jobs=1, scheduler=scheduler)
        for out, scheduler in [(tmp_path / "a", cluster.scheduler_address), (tmp_path / "b", None)]
    )
    pd.testing.assert_frame_equal(*scored, check_exact=True)
