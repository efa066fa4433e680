"""Connected sets of significant voxels."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from morphodx.runtime.settings import Number
from morphodx.stats.arrays import as_numbers

_VOLUME = Number(float, 0, math.inf)


def label_clusters(
    signed: ArrayLike, *, voxel_mm3: float, min_mm3: float = 0.0
) -> NDArray[np.int32]:
    """Number the clusters of a map that is 0 wherever it is not significant, largest first.

    Voxels of one sign join across a face or an edge, as in SPM. Clusters under `min_mm3` get 0.
    """
    from scipy import ndimage  # here, as `two_sample` does not need it

    signed = as_numbers("signed", signed)
    voxel_mm3, min_mm3 = _VOLUME.check("voxel_mm3", voxel_mm3), _VOLUME.check("min_mm3", min_mm3)
    neighbours = ndimage.generate_binary_structure(signed.ndim, 2)
    negative, count = ndimage.label(signed < 0, neighbours)
    positive, _ = ndimage.label(signed > 0, neighbours)
    labels = np.where(positive, positive + count, negative)
    sizes = np.bincount(labels.ravel())[1:]
    # A header's rounding must not drop a cluster of exactly the least size.
    kept = np.count_nonzero(sizes * voxel_mm3 >= min_mm3 * (1 - 1e-6))
    numbers = np.zeros(len(sizes) + 1, np.int32)
    numbers[1 + np.argsort(-sizes, kind="stable")[:kept]] = np.arange(1, kept + 1)
    return numbers[labels]
