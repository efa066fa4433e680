"""GEPSVM and the twin SVM as scikit-learn estimators."""

import warnings
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from morphodx.learn.arrays import Floats
from morphodx.learn.pairs import class_pairs, class_scores
from morphodx.learn.planes import fit_planes, nearer_plane

FAR = 1e4


class _NearerPlane(ClassifierMixin, BaseEstimator):
    """Two planes for each pair of classes; a sample goes to the class of the nearer."""

    ridge: float
    rescale: bool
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
        scale = _scale(rows, by_range=self.rescale)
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
        if not np.isfinite(planes).all():
            raise ValueError(f"ridge={self.ridge} is too small for these features; raise it.")
        # The samples lie about 1 from the origin, so a plane this far has w = 0 but for rounding.
        if penalties is not None and penalties[0] > 1 and np.abs(planes[:, 0]).max() > FAR:
            warnings.warn(
                f"With C={penalties[0]:g} these classes overlap too much for the twin SVM to find "
                "a plane, and its predictions mean little. Use C=1 or less.",
                stacklevel=2,
            )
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
    """The generalised eigenvalue proximal SVM: a plane near each class and far from the other.

    With a class's samples in A and the other class's in B, its plane minimises::

        (mean_A (w·x + b)² + ridge·‖w‖²) / mean_B (w·x + b)²

    This is equation 8 of [2]_, after [1]_, with means for sums, so that a class's size does not
    count, and with b left out of the Tikhonov term, so that the origin does not.
    More than two classes are set against each other in pairs.

    Parameters
    ----------
    ridge : float, default=0.01
        Weight of the Tikhonov term, for features scaled to a total variance of 1.
    rescale : bool, default=True
        First divide each feature by its range, so that units do not matter. Turn this off for
        features that share a unit, such as principal components.
    tol : float, default=1e-10
        The eigenvector's residual, relative to its eigenvalue.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    coef_ : ndarray of shape (2 * pairs, features)
        Each w, in the units of `X`: both planes of classes (0, 1), then of (0, 2), and so on.
        `abs(X @ coef_.T + intercept_)` is the distance to each plane in the scaled features.
    intercept_ : ndarray of shape (2 * pairs,)

    References
    ----------
    .. [1] Mangasarian and Wild (2006), IEEE TPAMI 28(1), 69-74.
    .. [2] Zhang and Wang (2015), PeerJ 3, e1251.
    """

    def __init__(self, *, ridge: float = 0.01, rescale: bool = True, tol: float = 1e-10) -> None:
        self.ridge = ridge
        self.rescale = rescale
        self.tol = tol


class TwinSVM(_NearerPlane):
    """The twin SVM: each class gets a plane near it that keeps the other class to one side.

    With a class's samples in A and the other class's in B, its plane minimises::

        (mean_A (w·x + b)² + ridge·‖w‖²) / 2 + C·mean_B max(0, 1 + w·x + b)

    These are equations 13 and 14 of [2]_, after [1]_, with means for sums, so that a class's size
    does not count, and with a ridge, without which a class smaller than the number of features
    has no single plane. More than two classes are set against each other in pairs.

    Parameters
    ----------
    C : float, default=1.0
        Penalty on the other class's margin. Above 1, classes that overlap much can give w = 0.
    ridge : float, default=0.003
        Weight of ‖w‖², for features scaled to a total variance of 1.
    rescale : bool, default=True
        As in `GEPSVM`.
    tol : float, default=1e-6
        The largest violation of the dual's optimality conditions that is accepted.

    Attributes
    ----------
    classes_, coef_, intercept_
        As in `GEPSVM`.

    References
    ----------
    .. [1] Jayadeva, Khemchandani and Chandra (2007), IEEE TPAMI 29(5), 905-910.
    .. [2] Zhang and Wang (2015), PeerJ 3, e1251.
    """

    def __init__(
        self, *, C: float = 1.0, ridge: float = 0.003, rescale: bool = True, tol: float = 1e-6
    ) -> None:
        self.C = C
        self.ridge = ridge
        self.rescale = rescale
        self.tol = tol

    def _penalties(self) -> Floats:
        return _positive("C", self.C)


def _positive(name: str, value: float) -> Floats:
    if not (isinstance(value, Real) and 0 < value < np.inf):
        raise ValueError(f"{name} must be a positive number; got {value!r}.")
    return np.array([value], dtype=np.float64)


def _scale(rows: Floats, *, by_range: bool) -> Floats:
    """Return the divisors that give a total variance of 1, and that silence constant features.

    Dividing by the standard deviation would magnify a feature that is seldom non-zero, and a
    class in which it is always zero would lay its plane along that feature alone.
    """
    ranges = np.ptp(rows, axis=0)
    units = np.where(ranges > 0, ranges if by_range else 1.0, np.inf)
    return units * (np.linalg.norm((rows / units).std(axis=0)) or 1.0)
