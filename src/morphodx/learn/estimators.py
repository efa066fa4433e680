"""GEPSVM and the twin SVM as scikit-learn estimators."""

from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from morphodx.learn.kernels import Floats
from morphodx.learn.pairs import class_pairs, class_scores
from morphodx.learn.planes import fit_planes, nearer_plane


class _NearerPlane(ClassifierMixin, BaseEstimator):
    """Two planes for each pair of classes; a sample goes to the class of the nearer."""

    ridge: float
    standardize: bool
    tol: float

    def _penalties(self) -> Floats | None:
        return None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the planes to samples `X` (samples, features) with labels `y`."""
        ridges, penalties = _positive("ridge", self.ridge), self._penalties()
        tolerance = _positive("tol", self.tol)[0]
        rows, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y must hold two classes or more; got one class, {self.classes_[0]}.")

        mean = rows.mean(axis=0)
        scale = _scale(rows, each=self.standardize)
        rows = (rows - mean) / scale
        # Both planes lie in the span of the samples, the smaller space when features are many.
        basis = np.linalg.qr(rows.T)[0] if rows.shape[1] > len(rows) else np.eye(rows.shape[1])
        rows = rows @ basis
        fitted = []
        for pair in class_pairs(len(self.classes_)):
            involved = np.isin(labels, pair)
            fitted.append(
                fit_planes(
                    rows[involved],
                    labels[involved] == pair[1],
                    columns=np.array([rows.shape[1]]),
                    ridges=ridges,
                    penalties=penalties,
                    tolerance=tolerance,
                )
            )
        planes = np.concatenate(fitted).reshape(-1, 1 + rows.shape[1])
        self.coef_ = planes[:, 1:] @ basis.T / scale
        self.intercept_ = planes[:, 0] - self.coef_ @ mean
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return how much nearer a sample is to the plane of `classes_[1]` than to the other.

        With more classes, return (samples, classes): the least such margin of each class.
        """
        scores = self._scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray:
        """Return the class of each sample."""
        winners = self._scores(X).argmax(axis=1)
        return self.classes_[winners]

    def _scores(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        planes = np.column_stack([self.intercept_, self.coef_]).reshape(-1, 2, 1 + rows.shape[1])
        return class_scores(nearer_plane(planes, rows).T, len(self.classes_))


class GEPSVM(_NearerPlane):
    def __init__(self, *, ridge: float = 0.1, standardize: bool = True, tol: float = 1e-10) -> None:
        self.ridge = ridge
        self.standardize = standardize
        self.tol = tol


class TwinSVM(_NearerPlane):
    def __init__(
        self, *, C: float = 1.0, ridge: float = 0.01, standardize: bool = True, tol: float = 1e-6
    ) -> None:
        self.C = C
        self.ridge = ridge
        self.standardize = standardize
        self.tol = tol

    def _penalties(self) -> Floats:
        return _positive("C", self.C)


def _positive(name: str, value: float) -> Floats:
    if not (isinstance(value, Real) and 0 < value < np.inf):
        raise ValueError(f"{name} must be a positive number; got {value!r}.")
    return np.array([value], dtype=np.float64)


def _scale(rows: Floats, *, each: bool) -> Floats:
    """Return the divisors that give the features a total variance of 1, in equal parts if `each`."""
    spread = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 0)
    scale = spread * np.sqrt(np.count_nonzero(spread)) if each else np.linalg.norm(spread)
    return np.where(spread > 0, scale, np.inf)
