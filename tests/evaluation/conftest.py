from types import SimpleNamespace

import numpy as np
import pytest

from morphodx.evaluation import (
    KeySliceKernel,
    Samples,
    majority_baseline,
    pca_pipelines,
    table_baseline,
)


def _simulate(people=(30, 14), effect=0.3, scans=1, width=30, seed=0):
    """Simulate 4 slices, of which 1 and 2 differ by class, and two blocks in unlike units."""
    rng = np.random.default_rng(seed)
    diagnosis = rng.permutation(np.repeat(np.arange(len(people)), people))
    person = np.repeat(np.arange(len(diagnosis)), scans)
    shifts = rng.normal(size=(3, 4, len(people), width)) * np.array([0, 1, 1, 0])[:, None, None]
    values = rng.normal(size=(3, 4, len(diagnosis), width)) + effect * shifts[:, :, diagnosis]
    values = values[:, :, person] + rng.normal(5, 0.02, (3, 4, len(person), width))
    values[2] *= 40
    grams = values @ values.swapaxes(-1, -2)
    kernel = KeySliceKernel(grams[0], grams[1:])
    return SimpleNamespace(
        samples=Samples(diagnosis[person], 7 * person + 3, tuple("ABC"[: len(people)])),
        intensities=values[0],
        blocks=values[1:],
        kernel=kernel,
        pipelines=[
            *pca_pipelines("field", kernel),
            majority_baseline(),
            table_baseline("baseline:table", values[1, 1, :, :3]),
        ],
    )


@pytest.fixture(scope="session")
def simulate():
    return _simulate
