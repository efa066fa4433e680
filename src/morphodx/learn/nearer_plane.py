"""What GEPSVM and the twin SVMs share as scikit-learn estimators."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from morphodx.learn.arrays import Bools, Floats, Indices, compiled
from morphodx.learn.kernels import Kernel, KernelMap, total_variance
from morphodx.learn.planes import nearer_plane
from morphodx.learn.schemes import class_pairs, contests, worst_contest

# A sigmoid kernel is indefinite, and so gives no distance to a plane.
KERNELS = ("linear", "rbf", "poly")


class NearerPlane(ClassifierMixin, BaseEstimator):
    """Two planes for each pair of classes; a sample goes to the class of the nearer."""

    ridge: float
    kernel: str
    gamma: float
    degree: int
    rescale: bool

    def _solve(self, rows: Floats, positive: Bools, *, columns: Indices, ridges: Floats) -> Floats:
        """Return planes as `fit_planes` does."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the planes to samples `X` (samples, features) with labels `y`."""
        self._kernel = self._checked_kernel()
        for name in ("coef_", "dual_coef_", "feature_names_in_"):
            self.__dict__.pop(name, None)  # an earlier fit's, which this one may not replace
        rows, y = self._checked_samples(X, y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError(f"y must hold two classes or more; got one class, {self.classes_[0]}.")

        rows = rows.copy()
        self._mean, self._scale = _standardise(rows, bool(self.rescale))
        members = [y == each for each in self.classes_]
        problems = [(members[a] | members[b], members[b]) for a, b in class_pairs(len(members))]
        if self.kernel == "linear":
            self._fit_linear(rows, problems)
        else:
            self._fit_kernel(rows, problems)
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

    def _checked_samples(self, X: Any, y: Any) -> tuple[Floats, NDArray]:
        # On a few hundred samples scikit-learn's checks take longer than the fit.
        if _needs_no_check(X, y):
            self.n_features_in_ = X.shape[1]
        else:
            X, y = validate_data(self, X, y, dtype=np.float64)
            check_classification_targets(y)
        return X, y

    def _checked_kernel(self) -> Kernel:
        if self.kernel not in KERNELS:
            raise ValueError(f"kernel must be one of {', '.join(KERNELS)}; got {self.kernel!r}.")
        if not (isinstance(self.degree, Integral) and self.degree >= 1):
            raise ValueError(f"degree must be a positive whole number; got {self.degree!r}.")
        return Kernel(self.kernel, positive_number("gamma", self.gamma), self.degree, offset=1.0)

    def _planes(self, rows: Floats, positive: Bools) -> Floats:
        ridges = np.array([positive_number("ridge", self.ridge)])
        planes = self._solve(rows, positive, columns=np.array([rows.shape[1]]), ridges=ridges)[0]
        if not np.isfinite(planes).all():
            raise ValueError(f"ridge={self.ridge} is too small for these features; raise it.")
        return planes

    def _fit_linear(self, rows: Floats, problems: list[tuple[Bools, Bools]]) -> None:
        # Both planes lie in the span of the samples, the smaller space when features are many.
        basis = np.linalg.qr(rows.T)[0] if rows.shape[1] > len(rows) else None
        rows = rows if basis is None else rows @ basis
        planes = np.concatenate(
            [self._planes(rows[involved], positive[involved]) for involved, positive in problems]
        )
        self.coef_ = (planes[:, 1:] if basis is None else planes[:, 1:] @ basis.T) / self._scale
        self.intercept_ = planes[:, 0] - self.coef_ @ self._mean

    def _fit_kernel(self, rows: Floats, problems: list[tuple[Bools, Bools]]) -> None:
        coefficients = np.zeros((len(problems), 2, len(rows)))
        intercepts = np.empty((len(problems), 2))
        for pair, (involved, positive) in enumerate(problems):
            space, mapped = KernelMap.fit(self._kernel, rows[involved])
            mean, spread = mapped.mean(axis=0), np.sqrt(total_variance(mapped))
            planes = self._planes((mapped - mean) / spread, positive[involved])
            coefficients[pair][:, involved] = space.expand(planes[:, 1:] / spread)
            intercepts[pair] = planes[:, 0] - planes[:, 1:] @ mean / spread
        self._train = rows
        self.dual_coef_, self.intercept_ = coefficients.reshape(-1, len(rows)), intercepts.ravel()

    def _scores(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        if self._kernel.name == "linear":
            normals = self.coef_
        else:
            normals = self.dual_coef_
            rows = self._kernel((rows - self._mean) / self._scale, self._train)
        planes = np.column_stack([self.intercept_, normals]).reshape(-1, 2, 1 + rows.shape[1])
        return worst_contest(nearer_plane(planes, rows).T, contests("pairs", len(self.classes_)))


def positive_number(name: str, value: float) -> float:
    if not (isinstance(value, Real) and 0 < value < np.inf):
        raise ValueError(f"{name} must be a positive number; got {value!r}.")
    return float(value)


def _needs_no_check(rows: ArrayLike, labels: ArrayLike) -> bool:
    return (
        type(rows) is np.ndarray
        and type(labels) is np.ndarray
        and (rows.dtype, rows.ndim, labels.shape) == (np.float64, 2, rows.shape[:1])
        and labels.dtype.kind in "biu"
        and rows.size > 0
        and bool(np.isfinite(rows).all())
    )


@compiled
def _standardise(rows: Floats, by_range: bool) -> tuple[Floats, Floats]:
    """Overwrite rows with (row − mean) / scale, of total variance 1, and return mean and scale.

    Dividing by the standard deviation would magnify a feature that is seldom non-zero, and a
    class in which it is always zero would lay its plane along that feature alone.
    """
    count, width = rows.shape
    mean, scale, low, high = np.empty(width), np.empty(width), np.empty(width), np.empty(width)
    for j in range(width):
        mean[j], low[j], high[j] = 0.0, np.inf, -np.inf
    for i in range(count):
        for j in range(width):
            mean[j] += rows[i, j]
            low[j], high[j] = min(low[j], rows[i, j]), max(high[j], rows[i, j])
    for j in range(width):
        mean[j] /= count
        unit = high[j] - low[j] if by_range else 1.0
        scale[j] = unit if high[j] > low[j] else np.inf  # which silences a constant feature
    squares = 0.0
    for i in range(count):
        for j in range(width):
            rows[i, j] = (rows[i, j] - mean[j]) / scale[j]
            squares += rows[i, j] * rows[i, j]
    spread = np.sqrt(squares / count) or 1.0
    for j in range(width):
        scale[j] *= spread
    for i in range(count):
        for j in range(width):
            rows[i, j] /= spread
    return mean, scale
