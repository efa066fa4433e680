"""Measures of a displacement field's local stretch. Matrices lie on the first two axes."""

import numpy as np

from morphodx.image.volume import Floats32, Volume

_LEAST_STRETCH = 0.01  # where a field folds or collapses, the logarithm would have no bound


def gradient(field_mm: Volume) -> Floats32:
    """Return d field[a] / d x[b] as (a, b, *shape): 3×3, or 2×2 within a single slice."""
    axes = [axis for axis, size in enumerate(field_mm.grid.shape) if size > 1]
    steps_mm = field_mm.grid.spacing_mm[axes].tolist()
    components = (np.ascontiguousarray(field_mm.data[..., axis]) for axis in axes)
    return np.array([np.gradient(each, *steps_mm, axis=axes) for each in components], np.float32)


def jacobian_trace(slopes: Floats32) -> Floats32:
    """Return the trace of J = I + `slopes`."""
    return np.trace(slopes) + np.float32(len(slopes))


def geodesic_anisotropy(slopes: Floats32) -> Floats32:
    """Return the distance of (JᵀJ)^½ from the nearest isotropic tensor (Batchelor et al. 2005)."""
    size = len(slopes)
    jacobians = slopes.reshape(size, size, -1) + np.eye(size, dtype=np.float32)[..., None]
    squares = _eigenvalues(np.einsum("can,cbn->abn", jacobians, jacobians))
    logs = np.log(np.maximum(squares, _LEAST_STRETCH**2)) / 2
    return (np.sqrt(np.float32(size)) * logs.std(axis=0)).reshape(slopes.shape[2:])


def stress(slopes: Floats32, poisson_ratio: float) -> Floats32:
    """Return Hooke's λ tr(ε) I + 2μ ε for a Young's modulus of 1, as its distinct components.

    They run along the rows of the upper triangle. Shears are multiplied by √2, so that distances
    between scans are those between whole tensors, whichever way the axes lie.
    """
    twice_mu = 1 / (1 + poisson_ratio)
    pressure = twice_mu * poisson_ratio / (1 - 2 * poisson_ratio) * np.trace(slopes)
    return np.stack(
        [
            pressure + twice_mu * slopes[a, a]
            if a == b
            else twice_mu / 2**0.5 * (slopes[a, b] + slopes[b, a])
            for a, b in zip(*np.triu_indices(len(slopes)), strict=True)
        ]
    )


def _eigenvalues(symmetric: Floats32) -> Floats32:
    """Solve in closed form (Smith 1961): LAPACK is slow on a million small matrices."""
    size = len(symmetric)
    mean = np.trace(symmetric) / size
    b = symmetric - np.eye(size, dtype=np.float32)[..., None] * mean
    squared = np.einsum("abn,abn->n", b, b)
    if size == 2:
        return mean + np.sqrt(squared / 2) * np.array([[1], [-1]], np.float32)
    radius = np.sqrt(squared / 6)
    b /= np.maximum(radius, np.float32(1e-12))
    determinant = (
        b[0, 0] * (b[1, 1] * b[2, 2] - b[1, 2] ** 2)
        - b[0, 1] * (b[0, 1] * b[2, 2] - b[1, 2] * b[0, 2])
        + b[0, 2] * (b[0, 1] * b[1, 2] - b[1, 1] * b[0, 2])
    )
    angle = np.arccos(np.clip(determinant / 2, -1, 1)) / 3
    thirds = 2 * np.pi / 3 * np.arange(3, dtype=np.float32)[:, None]
    return mean + 2 * radius * np.cos(angle + thirds)
