"""Grey-level co-occurrence measures of a slice (Haralick et al. 1973)."""

import numpy as np
from numpy.typing import NDArray

from morphodx.image.volume import Floats, Floats32

MEASURES = (
    *("contrast", "dissimilarity", "homogeneity", "energy"),
    *("correlation", "entropy", "mean", "variance"),
)

_DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1))


def co_occurrence(image: Floats32, mask: NDArray[np.bool_], levels: int, distance: int) -> Floats:
    """Return how often each pair of levels lies `distance` pixels apart in `mask`, any way round.

    The image runs from 0 to 1. Four directions are pooled.
    """
    # One more level stands for what is outside the mask.
    level = np.where(mask, np.clip((image * levels).astype(np.intp), 0, levels - 1), levels)
    padded = np.pad(level, distance, constant_values=levels)
    counts = np.zeros((levels + 1) ** 2)
    for down, across in distance * (1 + np.array(_DIRECTIONS)):
        other = padded[down : down + level.shape[0], across : across + level.shape[1]]
        counts += np.bincount((level * (levels + 1) + other).ravel(), minlength=counts.size)
    pairs = counts.reshape(levels + 1, -1)[:-1, :-1]
    return (pairs + pairs.T) / (2 * pairs.sum() or 1)


def texture_measures(shares: Floats) -> Floats:
    """Return `MEASURES` of a symmetric co-occurrence matrix that sums to 1."""
    i, j = np.indices(shares.shape)
    mean = np.vdot(shares, i)
    variance = np.vdot(shares, (i - mean) ** 2)
    present = shares[shares > 0]
    return np.array(
        [
            np.vdot(shares, (i - j) ** 2),
            np.vdot(shares, np.abs(i - j)),
            np.vdot(shares, 1 / (1 + (i - j) ** 2)),
            np.linalg.norm(shares),
            np.vdot(shares, (i - mean) * (j - mean)) / variance if variance > 1e-12 else 1.0,
            -np.vdot(present, np.log(present)),
            mean,
            variance,
        ]
    )
