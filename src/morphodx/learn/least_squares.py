"""The least-squares SVM and twin SVM, whose squared errors leave one linear system a plane.

With b eliminated, only the classes' means and scatter matrices remain, and w points along the
difference of the means, seen through a weighted sum of the scatters and the ridge.
"""

import numpy as np

from morphodx.learn.arrays import Bools, Floats, Indices


def fit_least_squares(rows: Floats, positive: Bools, *, columns: Indices, ridges: Floats) -> Floats:
    """Return planes (settings, 1 + features) as (b, w), as in `fit_svm`.

    Each minimises mean₊ (w·x + b − 1)² + mean₋ (w·x + b + 1)² + ridge·‖w‖².
    """
    planes = np.zeros((len(columns), 1 + rows.shape[1]))
    means, scatters = _moments(rows[:, : columns.max()], positive)
    for plane, count, ridge in zip(planes, columns, ridges, strict=True):
        low, high = means[:, :count]
        normal = _solve(scatters[:, :count, :count].sum(axis=0), ridge, high - low)
        plane[1 : 1 + count] = normal = normal / (1 + normal @ (high - low) / 2)
        plane[0] = -normal @ (low + high) / 2
    return planes


def fit_least_squares_planes(
    rows: Floats, positive: Bools, *, columns: Indices, ridges: Floats, penalties: Floats
) -> Floats:
    """Return planes (settings, 2, 1 + features) as (b, w) with ‖w‖ = 1, as in `fit_planes`.

    Each minimises mean_own (w·x + b)² + ridge·‖w‖² + penalty·mean_other (1 + w·x + b)².
    """
    planes = np.zeros((len(columns), 2, 1 + rows.shape[1]))
    means, scatters = _moments(rows[:, : columns.max()], positive)
    for pair, count, ridge, penalty in zip(planes, columns, ridges, penalties, strict=True):
        leading = scatters[:, :count, :count]
        for own, plane in enumerate(pair):
            gap = means[own, :count] - means[1 - own, :count]
            normal = _solve(leading[own] + penalty * leading[1 - own], ridge, gap)
            plane[0], plane[1 : 1 + count] = -1 - normal @ means[own, :count], normal
            # Equal means give w = 0: the plane is then far away, but finite.
            plane /= max(np.linalg.norm(normal), 1e-100)
    return planes


def _moments(rows: Floats, positive: Bools) -> tuple[Floats, Floats]:
    """Return each class's mean and covariance, the negative class first."""
    groups = rows[~positive], rows[positive]
    means = np.array([group.mean(axis=0) for group in groups])
    scatters = np.empty((2, rows.shape[1], rows.shape[1]))
    for group, mean, scatter in zip(groups, means, scatters, strict=True):
        centred = (group - mean) / np.sqrt(len(group))
        np.matmul(centred.T, centred, out=scatter)
    return means, scatters


def _solve(scatter: Floats, ridge: float, gap: Floats) -> Floats:
    scatter.flat[:: len(scatter) + 1] += ridge
    return np.asarray(np.linalg.solve(scatter, gap), dtype=np.float64)
