"""The template, MNI152NLin2009aSym, on any grid of any standard space."""

import itertools
from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import NDArray

from morphodx.atlas.packaged import packaged_volume
from morphodx.atlas.spaces import Space
from morphodx.image.resample import resample
from morphodx.image.smooth import gaussian, sigma_to_reach
from morphodx.image.volume import Floats32, Grid, Volume, voxel_map


@dataclass(frozen=True, eq=False)
class Template:
    """The template's maps on one grid. All run from 0 to 1; white matter is about 0.87 in `t1`."""

    t1: Floats32
    grey: Floats32
    white: Floats32
    brain: NDArray[np.bool_]  # with the ventricles and sulci
    grid: Grid


def template_on(grid: Grid, space: Space) -> Template:
    """Return the template on a grid whose millimetres are those of `space`."""
    t1, grey, white = (map_on(name, grid, space) for name in ("t1", "gm", "wm"))
    return Template(t1, grey, white, brain_on(grid, space), grid)


def map_on(name: str, grid: Grid, space: Space) -> Floats32:
    """Return the map `t1`, `gm` or `wm`, blurred to the size of the grid's voxels."""
    source = _stored(name)
    footprint = np.linalg.norm(voxel_map(grid, source.grid, space.mm_to_mni_mm)[:3, :3], axis=1)
    # A few percent between spaces is not worth a blur.
    sigma = np.where(footprint > 1.2, sigma_to_reach(footprint, 1), 0)
    part = _part_under(source, grid, space, margin_voxels=1 + 4 * sigma.max())
    data = np.multiply(part.data, np.float32(1 / 255), dtype=np.float32)
    blurred = Volume(gaussian(data, sigma) if sigma.any() else data, part.grid)
    return resample(blurred, grid, grid_mm_to_source_mm=space.mm_to_mni_mm).data


def brain_on(grid: Grid, space: Space) -> NDArray[np.bool_]:
    """Return the mask that the template was stripped with."""
    part = _part_under(_stored("t1"), grid, space, margin_voxels=1)
    mask = Volume(part.data > 0, part.grid)
    return resample(mask, grid, grid_mm_to_source_mm=space.mm_to_mni_mm).data >= 0.5


def _stored(name: str) -> Volume:
    return packaged_volume(
        "nilearn", f"datasets/data/mni_icbm152_{name}_tal_nlin_sym_09a_converted.nii.gz"
    )


def _part_under(source: Volume, grid: Grid, space: Space, *, margin_voxels: float) -> Volume:
    """Return the box of `source` that `grid` samples, so that a slab costs only its share."""
    corners = np.array(list(itertools.product(*[(0, size - 1) for size in grid.shape])))
    corners = apply_affine(voxel_map(grid, source.grid, space.mm_to_mni_mm), corners)
    last = np.array(source.grid.shape) - 1
    low = np.clip(np.floor(corners.min(axis=0) - margin_voxels), 0, last).astype(int)
    high = np.clip(np.ceil(corners.max(axis=0) + margin_voxels), 0, last).astype(int)
    data = source.data[tuple(map(slice, low, high + 1))]
    vox_to_mm = source.grid.vox_to_mm.copy()
    vox_to_mm[:3, 3] = source.grid.to_mm(low)
    return Volume(data, Grid(data.shape, vox_to_mm))
