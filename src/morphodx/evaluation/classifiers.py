"""The classifiers that follow PCA, and the settings that inner folds choose between."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from morphodx.learn.arrays import Bools, Floats, Indices
from morphodx.learn.planes import fit_planes, nearer_plane
from morphodx.learn.svm import fit_svm

# Name: one value for each candidate. `components` is an upper limit.
Settings = Mapping[str, Floats]

ALL = np.inf
TOLERANCE = 1e-3


@dataclass(frozen=True)
class Classifier:
    """A classifier of two classes, fitted with several settings in one call.

    `decide(train, positive, rows, settings)` returns (candidates, rows), higher for a row more
    like the positive class. Of equally good candidates the first wins.
    """

    decide: Callable[[Floats, Bools, Floats, Settings], Floats]
    candidates: Settings


def grid(**values: Sequence[float]) -> Settings:
    """Return every combination of the values; the last name changes fastest."""
    table = np.array(list(product(*values.values())), dtype=np.float64)
    return dict(zip(values, table.T.copy(), strict=True))


def _columns(train: Floats, settings: Settings) -> Indices:
    return np.minimum(settings["components"], train.shape[1]).astype(np.intp)


def _svm(train: Floats, positive: Bools, rows: Floats, settings: Settings) -> Floats:
    planes = fit_svm(
        train,
        positive,
        columns=_columns(train, settings),
        penalties=settings["penalty"],
        tolerance=TOLERANCE,
    )
    return planes[:, 1:] @ rows.T + planes[:, :1]


def _two_planes(train: Floats, positive: Bools, rows: Floats, settings: Settings) -> Floats:
    planes = fit_planes(
        train,
        positive,
        columns=_columns(train, settings),
        ridges=settings["ridge"],
        penalties=settings.get("penalty"),
        tolerance=TOLERANCE,
    )
    return nearer_plane(planes, rows)


# The features have a total variance of 1. Each setting has one value near the nearest-mean rule and
# one that follows the training scans closely: in simulation, finer grids choose no better.
COMPONENTS = (ALL, 10)
CLASSIFIERS = {
    "svm": Classifier(_svm, grid(components=COMPONENTS, penalty=(0.3, 3))),
    "gepsvm": Classifier(_two_planes, grid(ridge=(0.3, 0.03), components=COMPONENTS)),
    "tsvm": Classifier(
        _two_planes, grid(ridge=(0.3, 0.01), components=COMPONENTS, penalty=(0.3, 1))
    ),
}
