"""Bring a volume to another grid.

Positions are doubles, unlike the quicker ones of `registration.sample`. The masks that say which
voxels a stored model weighs are cut from these results, so they must not move with rounding.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from morphodx.image.volume import Floats, Floats32, Grid, Volume, voxel_map
from morphodx.runtime.kernels import inlined_kernel, kernel


def resample(
    source: Volume,
    grid: Grid,
    *,
    grid_mm_to_source_mm: Floats | None = None,
    nearest: bool = False,
) -> Volume:
    """Return `source` sampled at the voxels of `grid`; zero beyond its own voxels.

    Linear interpolation gives float32. `nearest` keeps the type, for labels and masks.
    """
    between = np.eye(4) if grid_mm_to_source_mm is None else grid_mm_to_source_mm
    vox_to_source_vox = voxel_map(grid, source.grid, between)
    out = np.zeros(grid.shape, np.float32)
    _resample(np.ascontiguousarray(source.data, np.float32), vox_to_source_vox, nearest, out)
    return Volume(out.astype(source.data.dtype) if nearest else out, grid)


@inlined_kernel
def _corners(position: float, size: int, nearest: bool) -> tuple[int, int, Any]:
    position = min(max(position, 0.0), size - 1.0)
    # A tie goes up on every processor, however its sums round.
    low = int(position + 0.500001) if nearest else int(position)
    return low, min(low + 1, size - 1), np.float32(0.0 if nearest else position - low)


@kernel
def _resample(source: Floats32, m: Floats, nearest: bool, out: NDArray[np.float32]) -> None:
    nx, ny, nz = source.shape
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            for k in range(out.shape[2]):
                x = m[0, 0] * i + m[0, 1] * j + m[0, 3] + m[0, 2] * k
                y = m[1, 0] * i + m[1, 1] * j + m[1, 3] + m[1, 2] * k
                z = m[2, 0] * i + m[2, 1] * j + m[2, 3] + m[2, 2] * k
                # A voxel reaches half a step past its centre, so a single slice has a thickness.
                if min(x, y, z) < -0.5 or x > nx - 0.5 or y > ny - 0.5 or z > nz - 0.5:
                    continue
                x0, x1, fx = _corners(x, nx, nearest)
                y0, y1, fy = _corners(y, ny, nearest)
                z0, z1, fz = _corners(z, nz, nearest)
                a = source[x0, y0, z0] + fz * (source[x0, y0, z1] - source[x0, y0, z0])
                b = source[x0, y1, z0] + fz * (source[x0, y1, z1] - source[x0, y1, z0])
                c = source[x1, y0, z0] + fz * (source[x1, y0, z1] - source[x1, y0, z0])
                d = source[x1, y1, z0] + fz * (source[x1, y1, z1] - source[x1, y1, z0])
                a += fy * (b - a)
                c += fy * (d - c)
                out[i, j, k] = a + fx * (c - a)
