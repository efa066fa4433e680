"""How a field stack (see `layout`) scales volume."""

import numpy as np
from numba import uint64

from morphodx.image.volume import Floats32
from morphodx.runtime.kernels import inlined_kernel, kernel

Triple = tuple[float, float, float]


@inlined_kernel
def determinant(a: Triple, b: Triple, c: Triple) -> float:
    return (
        c[0] * (a[1] * b[2] - a[2] * b[1])
        + c[1] * (a[2] * b[0] - a[0] * b[2])
        + c[2] * (a[0] * b[1] - a[1] * b[0])
    )


@kernel
def jacobian_into(field: Floats32, out: Floats32) -> None:
    """Write the determinant at each voxel, by differences that are one-sided at the edges."""
    channels, ni, nj, nk = field.shape
    m = np.zeros((3, 3, nk), np.float32)  # a row's slopes, by component and then by axis
    one, half = np.float32(1), np.float32(0.5)
    for i in range(ni):
        i0, i1 = max(i - 1, 0), min(i + 1, ni - 1)
        for j in range(nj):
            j0, j1 = max(j - 1, 0), min(j + 1, nj - 1)
            per_i, per_j = half if i1 - i0 == 2 else one, half if j1 - j0 == 2 else one
            for channel in range(channels):
                c, a = uint64(channel), uint64(3 - channels + channel)
                for k in range(nk):
                    m[a, 0, k] = per_i * (field[c, i1, j, k] - field[c, i0, j, k])
                for k in range(nk):
                    m[a, 1, k] = per_j * (field[c, i, j1, k] - field[c, i, j0, k])
                for k in range(nk - 2):
                    m[a, 2, k + 1] = half * (field[c, i, j, k + 2] - field[c, i, j, k])
                m[a, 2, 0] = field[c, i, j, 1] - field[c, i, j, 0]
                m[a, 2, nk - 1] = field[c, i, j, nk - 1] - field[c, i, j, nk - 2]
            for k in range(nk):
                out[0, i, j, k] = determinant(
                    (m[0, 0, k] + one, m[0, 1, k], m[0, 2, k]),
                    (m[1, 0, k], m[1, 1, k] + one, m[1, 2, k]),
                    (m[2, 0, k], m[2, 1, k], m[2, 2, k] + one),
                )
