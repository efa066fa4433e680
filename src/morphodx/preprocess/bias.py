"""The smooth gain that a scanner lays over a head (Van Leemput et al. 1999)."""

import numpy as np

from morphodx.image.volume import Floats, Floats32

_WAVES = 6  # along each axis: the shortest is about 65 mm
_STIFFNESS = 2e-4  # a suppler field starts to follow the cortex
_STEPS = 10
_OTHER = 0.3  # the density, in log intensity, of what is neither grey nor white matter

_BENDING = (np.indices((_WAVES,) * 3) ** 2).sum(axis=0).ravel() ** 2 + 1e-9
# From a pair of waves along each axis to a pair of three-dimensional waves.
_PAIRS_TO_MATRIX = (
    np.arange(_WAVES**6).reshape((_WAVES,) * 6).transpose(0, 2, 4, 1, 3, 5).reshape(_WAVES**3, -1)
)


def estimate_bias(t1: Floats32, grey: Floats32, white: Floats32) -> Floats32:
    """Return the gain on `t1`'s grid: white matter is 1 in t1 / gain. The others are priors."""
    bases = [_cosines(size) for size in t1.shape]
    sparse_bases = [basis[::2] for basis in bases]
    t1, grey, white = (array[::2, ::2, ::2] for array in (t1, grey, white))
    used = (grey + white > 0.3) & (t1 > 0)
    logs, priors = np.log(t1[used]), np.stack([grey[used], white[used]]) + 0.05
    other = _OTHER * (1.2 - priors.sum(axis=0).clip(0, 1.1))
    weights, sums = np.zeros((2, *t1.shape))
    shares, means, variances = priors**2, np.array([[-0.3], [0.0]]), np.array([[0.04], [0.01]])
    for step in range(_STEPS):
        precision = shares / variances
        weights[used], sums[used] = precision.sum(axis=0), (precision * (logs - means)).sum(axis=0)
        # Stiff at first, while the priors are all that tells the tissues apart.
        waves = _fit_waves(weights, sums, sparse_bases, _STIFFNESS * max(1, 4 ** (3 - step)))
        flat = logs - _evaluate(waves, sparse_bases)[used]
        totals = shares.sum(axis=1, keepdims=True) + 1e-9
        means = (shares @ flat)[:, None] / totals
        variances = (shares * (flat - means) ** 2).sum(axis=1, keepdims=True) / totals + 1e-4
        shares = priors * np.exp(-0.5 * (flat - means) ** 2 / variances) / np.sqrt(6.28 * variances)
        shares /= shares.sum(axis=0) + other
    return np.exp(_evaluate(waves, bases) + means[1], dtype=np.float32)


def _cosines(size: int) -> Floats:
    return np.cos(np.pi * np.outer(np.linspace(0, 1, size), np.arange(_WAVES)))


def _evaluate(coefficients: Floats, bases: list[Floats]) -> Floats:
    """Apply a matrix to each axis. The first, which is thin in a slab, goes last."""
    planes = bases[1] @ (coefficients @ bases[2].T)
    return (bases[0] @ planes.reshape(len(planes), -1)).reshape(-1, *planes.shape[1:])


def _fit_waves(weights: Floats, sums: Floats, bases: list[Floats], stiffness: float) -> Floats:
    """Solve weighted least squares with a penalty on bending, one axis at a time."""
    pairs = [(basis[:, :, None] * basis[:, None]).reshape(len(basis), -1).T for basis in bases]
    system = _evaluate(weights, pairs).ravel()[_PAIRS_TO_MATRIX]
    system.flat[:: len(system) + 1] += stiffness * (weights.sum() + 1) * _BENDING
    slope = _evaluate(sums, [basis.T for basis in bases])
    # NumPy keeps the interpreter's lock unless the answer has over 500 numbers, so ask for three.
    answers = np.linalg.solve(system, slope.reshape(-1, 1).repeat(3, axis=1))
    return answers[:, 0].astype(np.float64).reshape(slope.shape)
