"""Carry any image between a scan and the template."""

import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import NDArray

from morphodx.image.volume import Floats, Floats32, Grid, Volume
from morphodx.preprocess.sampling import as_stack, blank_beyond
from morphodx.preprocess.transform import TEMPLATE_GRID, Transform
from morphodx.runtime.errors import ScanError
from morphodx.runtime.kernels import inlined_kernel, kernel

_SLAB = 16  # planes at a time, for the positions take three times the memory of the result
_LARGEST_LABEL = 2**24 - 1  # float32 tells whole numbers apart up to here


def carry(image: Volume, transform: Transform, *, to_template: bool, labels: bool) -> Volume:
    """Return `image` on the template's grid or the scan's; zero where it has no voxels.

    With `labels`, a voxel takes the value that has most weight in linear interpolation.
    """
    if np.isfortran(image.data) and not labels:
        image = image.transposed()  # spares a slow copy, but would break labels' ties another way
    source = as_stack(image.data)
    if labels and np.abs(source).max() > _LARGEST_LABEL:
        raise ScanError(f"it has labels above {_LARGEST_LABEL:,}. Number them again from 1")
    grid = TEMPLATE_GRID if to_template else transform.scan_grid
    way = (transform.into_scan if to_template else transform.into_template)(image.grid)
    out, covered = np.empty(grid.shape, np.float32), 0
    for first in range(0, len(out), _SLAB):
        slab = out[first : first + _SLAB]
        lookup = way.of(Grid(slab.shape, grid.vox_to_mm @ from_matvec(np.eye(3), (first, 0, 0))))
        if labels:
            _vote(source[0], lookup.matrix, lookup.shifts, slab)
        else:
            slab[:] = lookup.sample(source)[0]
        covered += blank_beyond(image.grid, lookup.matrix, slab, lookup.shifts)
    if not covered:
        space = "this scan" if to_template else "the template"
        raise ScanError(f"it lies wholly outside {space}. Check the transform and the direction")
    return Volume(_as_integers(out) if labels else out, grid)


def _as_integers(labels: Floats32) -> NDArray[np.generic]:
    """Return whole numbers in the smallest type that every tool reads."""
    low, high = labels.min(), labels.max()
    kind = next(
        kind
        for kind in (np.uint8, np.int16, np.int32)
        if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max
    )
    whole = labels.astype(kind)
    return whole if np.array_equal(whole, labels) else labels


@inlined_kernel
def _between(position: float, size: int) -> tuple[int, int, float]:
    position = min(max(position, 0.0), size - 1.0)
    return int(position), min(int(position) + 1, size - 1), position - int(position)


@inlined_kernel
def _heaviest(values: Floats32, weights: Floats32) -> float:
    best, most = values[0], 0.0
    for n in range(8):
        weight = 0.0
        for other in range(n, 8):
            weight += weights[other] * (values[other] == values[n])
        if weight > most:
            best, most = values[n], weight
        if most > 0.5:
            break
    return best


@kernel
def _vote(source: Floats32, m: Floats, shifts: Floats32, out: Floats32) -> None:
    nx, ny, nz = source.shape
    values, weights = np.empty(8, np.float32), np.empty(8, np.float32)
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            for k in range(out.shape[2]):
                x = m[0, 0] * i + m[0, 1] * j + m[0, 2] * k + m[0, 3] + shifts[0, i, j, k]
                y = m[1, 0] * i + m[1, 1] * j + m[1, 2] * k + m[1, 3] + shifts[1, i, j, k]
                z = m[2, 0] * i + m[2, 1] * j + m[2, 2] * k + m[2, 3] + shifts[2, i, j, k]
                x0, x1, fx = _between(x, nx)
                y0, y1, fy = _between(y, ny)
                z0, z1, fz = _between(z, nz)
                for n in range(8):
                    a, wa = (x1, fx) if n & 4 else (x0, 1 - fx)
                    b, wb = (y1, fy) if n & 2 else (y0, 1 - fy)
                    c, wc = (z1, fz) if n & 1 else (z0, 1 - fz)
                    values[n], weights[n] = source[a, b, c], wa * wb * wc
                out[i, j, k] = _heaviest(values, weights)
