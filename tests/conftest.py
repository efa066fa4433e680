import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

# No deadline: a kernel's first call compiles it.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data_dir():
    if "MORPHODX_TEST_DATA" not in os.environ:
        pytest.skip("needs real scans: set MORPHODX_TEST_DATA")
    return Path(os.environ["MORPHODX_TEST_DATA"])
