import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

# No deadline: a kernel's first call compiles it.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers(config):
    """Named files run in this process, where they start sooner and a debugger works."""
    if any(".py" in argument for argument in config.args):
        return 0
    # The workers inherit this. With both cores busy, BLAS threads spin as they wait for each other.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return 2


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data_dir():
    if "MORPHODX_TEST_DATA" not in os.environ:
        pytest.skip("needs real scans: set MORPHODX_TEST_DATA")
    return Path(os.environ["MORPHODX_TEST_DATA"])


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory, worker_id):
    """One for the whole run, so that a worker reuses the scans that the other has measured."""
    own = tmp_path_factory.getbasetemp()
    of_run = own if worker_id == "master" else own.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(of_run / "cache"))
        yield


@pytest.fixture(scope="session")
def small_table(tmp_path_factory):
    """The table of 24 simulated whole brains at 3 mm."""
    from morphodx.cohort.simulate import simulate_cohort

    return simulate_cohort(tmp_path_factory.mktemp("cohort"), people_per_class=12, spacing_mm=3.0)


@pytest.fixture(scope="session")
def small_study(small_table):
    from morphodx.cohort import load_cohort
    from morphodx.runtime.cache import Cache
    from morphodx.runtime.workers import Workers
    from morphodx.study.run import run_study
    from morphodx.study.settings import Settings

    return run_study(load_cohort(small_table), Settings(folds=4, repeats=3), Workers(), Cache())


@pytest.fixture(scope="session")
def raw_head(tmp_path_factory):
    """The file of `simulate_head()`; `head_truth()` gives its pose and intracranial mask."""
    from simulated_heads import simulate_head

    from morphodx.image.files import to_nifti
    from morphodx.image.volume import Volume

    head = simulate_head()
    path = tmp_path_factory.mktemp("raw") / "simulated_T1w.nii.gz"
    to_nifti(Volume(np.rint(head.data).astype(np.int16), head.grid), space_code=1).to_filename(path)
    return path
