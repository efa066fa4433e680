"""Principal components of a training fold, from inner products alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from morphodx.evaluation.folds import Split
from morphodx.evaluation.pipeline import Choices
from morphodx.learn.arrays import Floats


@dataclass(frozen=True)
class FoldGram:
    """Inner products with the training scans, about their mean: (train, train), (test, train)."""

    train: Floats
    test: Floats
    choices: Choices


@dataclass(frozen=True)
class Components:
    """(scans, components), the largest first, of features scaled to a total variance of 1."""

    train: Floats
    test: Floats
    choices: Choices


Kernel = Callable[[Split], FoldGram]


def centre(gram: Floats, split: Split) -> tuple[Floats, Floats]:
    """Return the training and test rows of a whole cohort's Gram matrix, as in `FoldGram`."""
    count = len(split.train)
    rows = gram.take(np.concatenate([split.train, split.test]), axis=0).take(split.train, axis=1)
    rows -= rows[:count].mean(axis=0)
    rows -= rows.mean(axis=1, keepdims=True)
    return rows[:count], rows[count:]


def principal_components(kernel: Kernel, variance: float, split: Split) -> Components:
    """Return the fewest components that hold the share `variance` of the training variance."""
    gram = kernel(split)
    values, vectors = np.linalg.eigh(gram.train)
    values, vectors = values[::-1], vectors[:, ::-1]
    # Duplicate scans and indefinite kernels give eigenvalues of zero and below.
    values = values[values > 1e-10 * abs(values[0])]
    if len(values) == 0:
        return Components(
            np.zeros((len(gram.train), 1)), np.zeros((len(gram.test), 1)), gram.choices
        )
    held = np.cumsum(values)
    count = min(int(np.searchsorted(held, variance * held[-1], side="right")) + 1, len(values))
    train = vectors[:, :count] * np.sqrt(values[:count] * len(vectors) / held[-1])
    return Components(train, gram.test @ train / values[:count], gram.choices)
