"""The steps from a raw head to its anatomy, in order."""

from dataclasses import astuple

import numpy as np

from morphodx.image.resample import resample
from morphodx.image.smooth import gaussian
from morphodx.image.volume import Floats, Grid, Volume
from morphodx.preprocess.affine import find_affine
from morphodx.preprocess.anatomy import Anatomy
from morphodx.preprocess.bias import estimate_bias
from morphodx.preprocess.priors import WORK_GRID, Priors
from morphodx.preprocess.sampling import on_grid
from morphodx.preprocess.skull import from_skull_mm
from morphodx.preprocess.tissues import segment, tissue_levels
from morphodx.preprocess.warp import fit_template

_RESOLUTION_MM = 1.75  # a voxel of WORK_GRID, in an average head


def analyse_head(scan: Volume, priors: Priors) -> Anatomy:
    spacing_mm = scan.grid.spacing_mm
    sigma = np.sqrt(np.maximum(_RESOLUTION_MM**2 - spacing_mm**2, 0)) / 2.355 / spacing_mm
    soft = Volume(gaussian(scan.data, sigma), scan.grid)
    affine, fit = find_affine(soft, priors)
    aligned = resample(soft, WORK_GRID, grid_mm_to_source_mm=affine).data
    field = fit_template(aligned, priors)
    near = Priors(*on_grid(np.array(astuple(priors)), WORK_GRID.shape, field=field))
    gain = estimate_bias(aligned, near.grey, near.white)
    levels = tissue_levels(aligned / gain, near)
    skull = from_skull_mm(aligned / gain, near)
    work_to_scan = np.linalg.inv(scan.grid.vox_to_mm) @ affine @ WORK_GRID.vox_to_mm
    box = _box_around(np.argwhere(skull[::2, ::2, ::2] < 4) * 2, work_to_scan, scan.grid)
    box_to_work = np.linalg.inv(work_to_scan)
    box_to_work[:, 3] = box_to_work @ [*(side.start for side in box), 1]
    tissues, volumes = segment(soft.data[box], box_to_work, gain, near, skull, levels, scan.grid.voxel_ml)
    return Anatomy(scan.grid, affine, field, gain, box, tissues, volumes, {"affine_fit": fit})


def _box_around(voxels: Floats, to_scan: Floats, grid: Grid) -> tuple[slice, ...]:
    points = voxels @ to_scan[:3, :3].T + to_scan[:3, 3]
    low = np.clip(points.min(axis=0), 0, grid.shape).astype(int)
    high = np.clip(points.max(axis=0) + 2, 0, grid.shape).astype(int)
    return tuple(map(slice, low.tolist(), high.tolist()))
