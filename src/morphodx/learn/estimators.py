"""GEPSVM and the twin SVMs as scikit-learn estimators."""

import warnings

import numpy as np

from morphodx.learn.arrays import Bools, Floats, Indices
from morphodx.learn.least_squares import fit_least_squares_planes
from morphodx.learn.nearer_plane import NearerPlane, positive_number
from morphodx.learn.planes import fit_planes

FAR = 1e4


class GEPSVM(NearerPlane):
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
    kernel : {"linear", "rbf", "poly"}, default="linear"
        x·y, exp(−gamma·‖x − y‖²) or (1 + gamma·x·y)^degree, on the centred and scaled features.
        The planes, ‖w‖ and the distances are those of the kernel's own space, which is scaled to
        a total variance of 1 for each pair of classes.
    gamma : float, default=1.0
    degree : int, default=3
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
        With the linear kernel only.
    dual_coef_ : ndarray of shape (2 * pairs, samples)
        With another kernel, each w as a weighted sum of the training samples in its space.
    intercept_ : ndarray of shape (2 * pairs,)

    References
    ----------
    .. [1] Mangasarian and Wild (2006), IEEE TPAMI 28(1), 69-74.
    .. [2] Zhang and Wang (2015), PeerJ 3, e1251.
    """

    def __init__(
        self,
        *,
        ridge: float = 0.01,
        kernel: str = "linear",
        gamma: float = 1.0,
        degree: int = 3,
        rescale: bool = True,
        tol: float = 1e-10,
    ) -> None:
        self.ridge = ridge
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.rescale = rescale
        self.tol = tol

    def _solve(self, rows: Floats, positive: Bools, *, columns: Indices, ridges: Floats) -> Floats:
        tolerance = positive_number("tol", self.tol)
        return fit_planes(
            rows, positive, columns=columns, ridges=ridges, penalties=None, tolerance=tolerance
        )


class TwinSVM(NearerPlane):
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
    kernel, gamma, degree, rescale
        As in `GEPSVM`.
    tol : float, default=1e-6
        The largest violation of the dual's optimality conditions that is accepted.

    Attributes
    ----------
    classes_, coef_, dual_coef_, intercept_
        As in `GEPSVM`.

    References
    ----------
    .. [1] Jayadeva, Khemchandani and Chandra (2007), IEEE TPAMI 29(5), 905-910.
    .. [2] Zhang and Wang (2015), PeerJ 3, e1251.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        ridge: float = 0.003,
        kernel: str = "linear",
        gamma: float = 1.0,
        degree: int = 3,
        rescale: bool = True,
        tol: float = 1e-6,
    ) -> None:
        self.C = C
        self.ridge = ridge
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.rescale = rescale
        self.tol = tol

    def _solve(self, rows: Floats, positive: Bools, *, columns: Indices, ridges: Floats) -> Floats:
        penalties = np.array([positive_number("C", self.C)])
        tolerance = positive_number("tol", self.tol)
        planes = fit_planes(
            rows, positive, columns=columns, ridges=ridges, penalties=penalties, tolerance=tolerance
        )
        # The samples lie about 1 from the origin, so a plane this far has w = 0 but for rounding.
        if self.C > 1 and np.abs(planes[..., 0]).max() > FAR:
            warnings.warn(
                f"With C={self.C:g} these classes overlap too much for the twin SVM to find "
                "a plane, and its predictions mean little. Use C=1 or less.",
                stacklevel=2,
            )
        return planes


class LeastSquaresTwinSVM(NearerPlane):
    """The twin SVM with squared errors, so that each plane is one linear system.

    With a class's samples in A and the other class's in B, its plane minimises::

        mean_A (w·x + b)² + ridge·‖w‖² + C·mean_B (1 + w·x + b)²

    This follows [1]_, with means for sums and a ridge, as in `TwinSVM`. With C = 1 the two planes
    are parallel, and the rule is a regularised linear discriminant.

    Parameters
    ----------
    C : float, default=0.5
        Weight of the other class's errors.
    ridge : float, default=0.003
        Weight of ‖w‖², for features scaled to a total variance of 1.
    kernel, gamma, degree, rescale
        As in `GEPSVM`.

    Attributes
    ----------
    classes_, coef_, dual_coef_, intercept_
        As in `GEPSVM`.

    References
    ----------
    .. [1] Kumar and Gopal (2009), Expert Systems with Applications 36(4), 7535-7543.
    """

    def __init__(
        self,
        *,
        C: float = 0.5,
        ridge: float = 0.003,
        kernel: str = "linear",
        gamma: float = 1.0,
        degree: int = 3,
        rescale: bool = True,
    ) -> None:
        self.C = C
        self.ridge = ridge
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.rescale = rescale

    def _solve(self, rows: Floats, positive: Bools, *, columns: Indices, ridges: Floats) -> Floats:
        penalties = np.array([positive_number("C", self.C)])
        return fit_least_squares_planes(
            rows, positive, columns=columns, ridges=ridges, penalties=penalties
        )
