"""The steps from a raw head to its anatomy, in order."""

from dataclasses import replace

import numpy as np

from morphodx.image.background import with_dark_background
from morphodx.image.smooth import gaussian, sigma_to_reach
from morphodx.image.volume import Floats, Floats32, Grid, Volume
from morphodx.preprocess.affine import find_affine
from morphodx.preprocess.anatomy import VOLUMES, Anatomy
from morphodx.preprocess.bias import estimate_bias
from morphodx.preprocess.priors import WORK_GRID, Priors
from morphodx.preprocess.sampling import sampled_within
from morphodx.preprocess.skull import find_skull
from morphodx.preprocess.tissues import segment, tissue_levels, with_contrast
from morphodx.preprocess.warp import fit_template, residual_affine
from morphodx.runtime.errors import ScanError

# A voxel of WORK_GRID in an average head. Finer scans are blurred to it, which also calms noise.
_RESOLUTION_MM = 1.75
_NARROWEST_MM, _WIDEST_MM = 80, 700


def analyse_head(scan: Volume, priors: Priors) -> Anatomy:
    """Return what a T1 head holds. Whether to believe it is for `quality.judge` to say."""
    _check_field_of_view(scan.grid)
    if scan.data.flags.c_contiguous:
        return _analyse(scan, priors)
    # Files store the first axis fastest. Reversing the axes spares a slow copy.
    found = _analyse(scan.transposed(), priors)
    tissues = found.tissues.transpose(0, 3, 2, 1)
    return replace(found, grid=scan.grid, box=found.box[::-1], tissues=tissues)


def _analyse(scan: Volume, priors: Priors) -> Anatomy:
    grid, data = scan.grid, np.require(with_dark_background(scan.data), np.float32, ["C", "W"])
    soft = Volume(gaussian(data, sigma_to_reach(_RESOLUTION_MM, grid.spacing_mm)), grid)

    affine, affine_fit = find_affine(soft, priors)
    affine = affine @ residual_affine(sampled_within(soft, WORK_GRID, affine), priors)
    aligned = sampled_within(soft, WORK_GRID, affine)
    field = fit_template(aligned, priors)
    near = priors.warped(field)

    gain = estimate_bias(aligned, near.grey, near.white)
    levels, white = tissue_levels(aligned / gain, near)
    gain *= white
    measures = {"affine_fit": affine_fit, "csf_level": levels.csf, "grey_level": levels.grey}
    levels = with_contrast(levels)

    work_to_scan = np.linalg.inv(grid.vox_to_mm) @ affine @ WORK_GRID.vox_to_mm
    from_skull_mm, has_skull = find_skull(data, work_to_scan, gain, near, priors, levels)
    box = _box_around(from_skull_mm, work_to_scan, grid)
    box_to_work = np.linalg.inv(work_to_scan).astype(np.float64)
    box_to_work[:, 3] = box_to_work @ [*(side.start for side in box), 1]
    tissues, structures = segment(soft.data[box], box_to_work, gain, from_skull_mm, near, levels)

    totals = tissues.reshape(3, -1).sum(axis=1, dtype=np.int64) / 255
    volumes_ml = grid.voxel_ml * np.array([totals.sum(), *totals, *structures])
    volumes = dict(zip(VOLUMES, volumes_ml.tolist(), strict=True))
    measures["has_skull"] = float(has_skull)
    return Anatomy(grid, affine, field, gain, box, tissues, volumes, measures)


def _check_field_of_view(grid: Grid) -> None:
    extent_mm = grid.spacing_mm * grid.shape
    size = " × ".join(f"{mm:.4g}" for mm in extent_mm)
    if extent_mm.max() > _WIDEST_MM or extent_mm.max() < _NARROWEST_MM:
        raise ScanError(f"it spans {size} mm, which no head scan does. Check its voxel size")
    if extent_mm.min() < _NARROWEST_MM or min(grid.shape) < 8:
        raise ScanError(
            f"it is a slab or a localiser, of {grid}, not a whole head. Give the full T1 volume"
        )


def _box_around(from_skull_mm: Floats32, work_to_scan: Floats, grid: Grid) -> tuple[slice, ...]:
    shell = 2 * np.argwhere(np.abs(from_skull_mm[::2, ::2, ::2] - 2) < 4)
    voxels = shell @ work_to_scan[:3, :3].T + work_to_scan[:3, 3]
    low = np.clip(voxels.min(axis=0, initial=np.inf), 0, np.subtract(grid.shape, 2)).astype(int)
    high = np.clip(voxels.max(axis=0, initial=0) + 2, low + 2, grid.shape).astype(int)
    return tuple(map(slice, low.tolist(), high.tolist()))
