from types import SimpleNamespace

import numpy as np
import pytest

from morphodx.evaluation import (
    ArrayColumns,
    Chain,
    Samples,
    Source,
    majority_baseline,
    make_pipelines,
    table_baseline,
)
from morphodx.evaluation.classifiers import CLASSIFIERS
from morphodx.runtime.settings import discover
from morphodx.runtime.workers import Workers


def _source(*blocks, groups=1, **more):
    sizes = np.full(groups, blocks[0].shape[1] // groups)
    return Source([ArrayColumns(block, sizes) for block in blocks], sizes, **more)


def _chain(source, name):
    """Return the chain that a name such as `field+pca+svm` stands for."""
    _, *transforms, classifier = name.split("+")
    steps = discover("morphodx.evaluation.transforms")
    return Chain(source, tuple(steps[each] for each in transforms), CLASSIFIERS[classifier])


def _pipelines(source, *names):
    pipelines, skipped = make_pipelines({name: _chain(source, name) for name in names}, Workers(1))
    assert not skipped
    return pipelines


def _simulate(people=(30, 14), effect=0.3, scans=1, width=30, seed=0):
    """Simulate 4 slices, of which 1 and 2 differ by class, and two blocks in unlike units."""
    rng = np.random.default_rng(seed)
    diagnosis = rng.permutation(np.repeat(np.arange(len(people)), people))
    person = np.repeat(np.arange(len(diagnosis)), scans)
    shifts = rng.normal(size=(3, 4, len(people), width)) * np.array([0, 1, 1, 0])[:, None, None]
    values = rng.normal(size=(3, 4, len(diagnosis), width)) + effect * shifts[:, :, diagnosis]
    values = values[:, :, person] + rng.normal(5, 0.02, (3, 4, len(person), width))
    values[2] *= 40
    positions_mm = np.indices((4, width // 5, 5)).reshape(3, -1).T * [10, -1.5, 2]
    source = _source(*map(np.hstack, values), groups=4, positions_mm=positions_mm, key_fraction=0.5)
    return SimpleNamespace(
        samples=Samples(diagnosis[person], 7 * person + 3, tuple("ABC"[: len(people)])),
        intensities=values[0],
        blocks=values[1:],
        source=source,
        pipelines=[
            *_pipelines(source, "field+pca+svm", "field+pca+gepsvm", "field+pca+tsvm"),
            majority_baseline(),
            table_baseline("baseline:table", values[1, 1, :, :3]),
        ],
    )


@pytest.fixture(scope="session")
def simulate():
    return _simulate


@pytest.fixture(scope="session")
def build():
    return SimpleNamespace(source=_source, chain=_chain, pipelines=_pipelines)
