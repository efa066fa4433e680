"""Register one pair of scans, and apply the paper's rule for regions to it."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine, from_matvec
from numpy.typing import NDArray

from morphodx.atlas import MIN_TEMPLATE_FIT, recognise_space
from morphodx.features.frame import make_frame
from morphodx.features.pair import register_arrays
from morphodx.image.files import to_nifti
from morphodx.image.itk_field import to_itk_field
from morphodx.image.resample import resample
from morphodx.image.volume import Floats, Floats32, Grid, Volume
from morphodx.runtime.errors import MorphodxError, ScanError
from morphodx.study.aligned import read_standard
from morphodx.study.findings import PairFindings
from morphodx.study.pair_regions import COLUMNS, name_points

_FOREGROUND = 0.05  # of white matter
_MIN_COVERED = 0.5  # of the reference's anatomy


def register_pair(
    moving_path: Path, reference_path: Path, threshold_mm: float, iterations: int | None
) -> PairFindings:
    moving, reference = _read(moving_path), _read(reference_path)
    grid = reference.grid
    headers_agree = _headers_agree(moving, reference)
    shift_mm = np.zeros(3) if headers_agree else _centre_mm(moving) - _centre_mm(reference)
    start = from_matvec(np.eye(3), shift_mm)
    on_grid = resample(moving, grid, grid_mm_to_source_mm=start).data
    target = _common_scale(reference.data)
    covered = _covered(moving.grid, grid, start)
    if (share := covered[target > target.mean()].mean()) < _MIN_COVERED:
        raise MorphodxError(
            f"{moving_path} covers only {share:.0%} of the anatomy in {reference_path}. Give two "
            "images of the same anatomy, with the smaller one as the reference."
        )
    if headers_agree:
        # Else the moving brain would be stretched over anatomy that its scan does not show.
        target = target * covered
    axes = _long_axes(grid)
    pair = register_arrays(
        _common_scale(on_grid.squeeze()), target.squeeze(), grid.spacing_mm[axes], iterations
    )
    in_array = np.eye(4)
    in_array[np.ix_([*axes, 3], [*axes, 3])] = pair.reference_mm_to_moving_mm
    array_to_ras = _array_mm_to_ras_mm(grid)
    rigid = start @ array_to_ras @ in_array @ np.linalg.inv(array_to_ras)

    is_tissue = np.maximum(pair.reference, pair.moved) > _FOREGROUND
    points = ((pair.length_mm > threshold_mm) & is_tissue).reshape(grid.shape)
    points &= _covered(moving.grid, grid, rigid)
    space, fit = recognise_space(reference)
    if fit < MIN_TEMPLATE_FIT:
        nameless = pd.DataFrame(columns=COLUMNS)
        return PairFindings(grid, None, pair, rigid, threshold_mm, points, nameless)
    regions = name_points(points, pair, make_frame(grid, space))
    return PairFindings(grid, space.name, pair, rigid, threshold_mm, points, regions)


def pair_images(found: PairFindings) -> dict[str, nib.Nifti1Image]:
    """Return the images of `register` by name. `transform` holds both steps, `field` the second."""
    grid, pair = found.grid, found.registration
    axes = _long_axes(grid)
    to_ras = _array_mm_to_ras_mm(grid)[:3, axes].astype(np.float32)
    field_mm = pair.field_mm.reshape(*grid.shape, -1) @ to_ras.T
    position_mm = grid.to_mm(np.moveaxis(np.indices(grid.shape), 0, -1))
    whole_mm = apply_affine(found.reference_mm_to_moving_mm, position_mm + field_mm) - position_mm
    return {
        "field": to_itk_field(Volume(field_mm, grid)),
        "transform": to_itk_field(Volume(whole_mm.astype(np.float32), grid)),
        "warped": to_nifti(Volume(pair.warped.reshape(grid.shape), grid)),
        "points": to_nifti(Volume(found.points, grid)),
    }


def _read(path: Path) -> Volume:
    try:
        volume = read_standard(path)
        if not np.ptp(volume.data) or len(_long_axes(volume.grid)) < 2:
            raise ScanError("it is blank. Give an image of a brain")
    except ScanError as error:
        raise MorphodxError(f"Cannot use {path}: {error}.") from error
    return volume


def _long_axes(grid: Grid) -> list[int]:
    return [axis for axis, size in enumerate(grid.shape) if size > 1]


def _array_mm_to_ras_mm(grid: Grid) -> Floats:
    return grid.vox_to_mm / [*grid.spacing_mm, 1]


def _common_scale(image: Floats32) -> Floats32:
    """Return the image with its background at 0 and its white matter near 1."""
    values = np.maximum(image - np.percentile(image, 1), 0)
    if not values.any():
        raise MorphodxError("The two scans do not overlap. Give two images of the same anatomy.")
    return values / np.percentile(values[values > values.mean()], 90)


def _headers_agree(moving: Volume, reference: Volume) -> bool:
    return moving.grid.matches(reference.grid) or all(
        recognise_space(volume)[1] >= MIN_TEMPLATE_FIT for volume in (moving, reference)
    )


def _covered(moving: Grid, grid: Grid, grid_mm_to_moving_mm: Floats) -> NDArray[np.bool_]:
    """Return the voxels of `grid` that lie in the moving scan's field of view."""
    view = Volume(np.ones(moving.shape, bool), moving)
    return resample(view, grid, grid_mm_to_source_mm=grid_mm_to_moving_mm, nearest=True).data


def _centre_mm(volume: Volume) -> Floats:
    inside = volume.data > volume.data.mean()
    profiles = [inside.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    return volume.grid.to_mm(np.array([p @ np.arange(len(p)) / p.sum() for p in profiles]))
