"""One fold's features, as they pass from step to step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from morphodx.evaluation.folds import Split
from morphodx.evaluation.gram import FoldGram, centre, principal_components
from morphodx.evaluation.matrix import Matrix, Strip
from morphodx.evaluation.moments import Moments, class_moments
from morphodx.evaluation.pipeline import Choices
from morphodx.learn.arrays import Floats, Indices

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Features:
    """The rows `order` of a matrix: a split's training scans, and then its test scans.

    A column counts times its weight, and not at all if that is 0. `cells` holds each column's
    (i, j, k) while the columns are voxels. `table` is set once they are few: it holds them centred,
    the best first, with a total variance of 1. All else is computed when a step asks for it.
    """

    split: Split
    matrix: Matrix
    order: Indices
    weights: Floats
    cells: Indices | None
    choices: Choices
    contribution: Floats | None = None
    table: Floats | None = None
    known_gram: Callable[[], FoldGram] | None = None

    @property
    def train(self) -> Indices:
        return self.order[: len(self.split.train)]

    @property
    def moments(self) -> Moments:
        """Those of the unweighted columns."""
        return self._once(_moments)

    @property
    def gram(self) -> FoldGram:
        return self._once(_gram)

    @property
    def rows(self) -> Floats:
        """What a classifier gets: the table, or else all principal components."""
        return self.table if self.table is not None else self._once(_all_components)

    def columns(self, chosen: Indices, dtype: type[np.floating] = np.float64) -> Strip:
        """Return some columns, weighted and centred, with a total variance of 1."""
        rows = self.matrix.take(self.order, chosen, dtype)
        weights = self.weights[chosen]
        variance = weights**2 @ self.moments.variance[chosen]
        rows -= self.moments.mean[chosen].astype(dtype)
        rows *= (weights / np.sqrt(variance or np.inf)).astype(dtype)
        return rows

    def select(self, chosen: Indices) -> "Features":
        cells = None if self.cells is None else self.cells[chosen]
        return replace(self.reduced(np.asarray(self.columns(chosen), np.float64)), cells=cells)

    def reduced(self, table: Floats, contribution: Floats | None = None) -> "Features":
        """Return new columns in place of these."""
        scans, columns = table.shape
        return Features(
            self.split,
            Matrix([lambda: table], [columns]),
            np.arange(scans),
            np.ones(columns),
            cells=None,
            choices=self.choices,
            contribution=self.contribution if contribution is None else contribution,
            table=table,
        )

    def _once(self, step: Callable[["Features"], Result]) -> Result:
        # Not `cached_property`, which before Python 3.12 makes all threads take turns.
        results: dict[Any, Any] = self.__dict__.setdefault("_results", {})
        if step not in results:
            results[step] = step(self)
        return results[step]


def _moments(features: Features) -> Moments:
    return class_moments(features.matrix, features.train, features.split.labels)


def _all_components(features: Features) -> Floats:
    return principal_components(features.gram)[0]


def _gram(features: Features) -> FoldGram:
    if features.known_gram is not None:
        return features.known_gram()
    gram = np.zeros((len(features.order),) * 2)
    # With few columns, the rounding error of single precision would pass for further components.
    wide = np.count_nonzero(features.weights) > 10 * len(gram)
    dtype: type[np.floating] = np.float32 if wide else np.float64
    for span, strip in features.matrix.strips():
        if features.weights[span].any():
            rows = strip[features.order].astype(dtype, copy=False)
            rows -= features.moments.mean[span].astype(dtype)
            rows *= features.weights[span].astype(dtype)
            gram += rows @ rows.T
    return centre(gram[:, : len(features.train)].copy(), gram.diagonal())
