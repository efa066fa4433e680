"""Sample volumes on other grids and at scattered points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from morphodx.image.smooth import gaussian_taps, smooth_into
from morphodx.image.volume import Floats, Floats32, Grid, Volume, voxel_map
from morphodx.registration.sample import IDENTITY, NO_FIELD, blank_outside, sample_into

_NOWHERE = np.zeros((4, 4), np.float32)


def as_stack(array: NDArray[Any]) -> Floats32:
    """Return a 3D array as one channel. A single slice is doubled, to interpolate between."""
    if min(array.shape) == 1:
        array = np.pad(array, [(0, int(size == 1)) for size in array.shape], "edge")
    return np.require(array, np.float32, ["C", "W"])[None]


def at_points(stack: Floats32, voxels: Floats32 | Floats) -> Floats32:
    """Return (channels, ...) values of a (channels, I, J, K) stack at (3, ...) voxel positions."""
    positions = np.ascontiguousarray(voxels, np.float32).reshape(3, 1, -1, voxels.shape[-1])
    out = np.empty((len(stack), *positions.shape[1:]), np.float32)
    sample_into(stack, _NOWHERE, positions, out)
    return out.reshape(len(stack), *voxels.shape[1:])


def values_at(array: NDArray[Any], voxels: Floats | Floats32) -> Floats32:
    """Return a 3D array's values at (3, ...) voxel positions; zero beyond its own voxels."""
    if not array.flags.c_contiguous:  # as files are read; turning the view saves a copy
        array, voxels = array.T, voxels[::-1]
    values = at_points(as_stack(array), voxels)[0]
    for positions, size in zip(voxels, array.shape, strict=True):
        values[(positions < -0.5) | (positions > size - 0.5)] = 0
    return values


def on_grid(
    stack: Floats32,
    shape: tuple[int, ...],
    vox_to_stack_vox: Floats | Floats32 = IDENTITY,
    field: Floats32 = NO_FIELD,
) -> Floats32:
    """Return a stack at `vox_to_stack_vox` @ x + field(x); past its edge, it repeats the edge."""
    out = np.empty((len(stack), *shape), np.float32)
    sample_into(stack, vox_to_stack_vox.astype(np.float32), field, out)
    return out


def sampled(volume: Volume, grid: Grid, grid_mm_to_volume_mm: Floats) -> Floats32:
    """Return a volume on a grid. Past its edge, the edge repeats."""
    matrix = voxel_map(grid, volume.grid, grid_mm_to_volume_mm)
    return on_grid(as_stack(volume.data), grid.shape, matrix)[0]


def blank_beyond(
    source: Grid, vox_to_source_vox: Floats, out: Floats32, field: Floats32 = NO_FIELD
) -> int:
    """Zero the voxels of `out` that lie outside `source`, and return how many lie within."""
    sizes = np.array(source.shape, np.float32)
    return blank_outside(sizes, vox_to_source_vox.astype(np.float32), field, out)


def sampled_within(volume: Volume, grid: Grid, grid_mm_to_volume_mm: Floats) -> Floats32:
    """Return what `sampled` does, with zero beyond the volume's own voxels."""
    out = sampled(volume, grid, grid_mm_to_volume_mm)
    blank_beyond(volume.grid, voxel_map(grid, volume.grid, grid_mm_to_volume_mm), out)
    return out


def smoothed(stack: Floats32, sigma_voxels: float) -> Floats32:
    out = np.empty_like(stack)
    smooth_into(stack, gaussian_taps((sigma_voxels,) * 3, 2.5), out)
    return out


def halved(stack: Floats32) -> Floats32:
    """Return every second voxel, after smoothing. Voxel 0 stays where it is."""
    return np.ascontiguousarray(smoothed(stack, 0.8)[:, ::2, ::2, ::2])
