"""A transform as an ITK composite in HDF5.

ITK reads the group `TransformGroup`, which takes points from the template to the scan, and so
brings images the other way. It ignores the group `morphodx`, which holds the way back.
"""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
from nibabel.affines import apply_affine, from_matvec

from morphodx.image.header import MAX_VOXELS
from morphodx.image.volume import Floats32, Grid
from morphodx.preprocess.transform import TEMPLATE_GRID, Transform
from morphodx.runtime.errors import MorphodxError

_FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])  # between RAS and ITK's LPS
_ITK_TYPES = ("CompositeTransform", "AffineTransform", "DisplacementFieldTransform")
_AFFINE, _FIELD = "TransformGroup/1", "TransformGroup/2"  # ITK applies the last one first


def write_transform(transform: Transform, path: Path) -> None:
    margins = _margins(transform.field_grid)
    forward, inverse = (
        np.pad(field, [(0, 0), *margins], "edge")
        for field in (transform.aligned_to_template, transform.template_to_aligned)
    )
    field_to_mm = transform.field_grid.vox_to_mm @ from_matvec(np.eye(3), -margins[:, 0])
    to_lps, affine = _FLIP @ field_to_mm, _FLIP @ transform.template_mm_to_scan_mm @ _FLIP
    spacing = transform.field_grid.spacing_mm
    geometry = [inverse.shape[1:], to_lps[:3, 3], spacing, (to_lps[:3, :3] / spacing).ravel()]
    arrays = {
        f"{_AFFINE}/TransformFixedParameters": np.zeros(3),
        f"{_AFFINE}/TransformParameters": np.append(affine[:3, :3], affine[:3, 3]),
        f"{_FIELD}/TransformFixedParameters": np.concatenate(geometry),
        f"{_FIELD}/TransformParameters": _itk_vectors(inverse, to_lps[:3, :3]),
        "morphodx/scan_shape": np.array(transform.scan_grid.shape),
        "morphodx/scan_vox_to_mm": transform.scan_grid.vox_to_mm,
        "morphodx/aligned_to_template": forward,
    }
    with h5py.File(path, "w") as file:
        for number, name in enumerate(_ITK_TYPES):
            text = np.array([f"{name}_float_3_3"], h5py.string_dtype("ascii"))
            file[f"TransformGroup/{number}/TransformType"] = text
        for name, array in arrays.items():
            file.create_dataset(name, data=array, chunks=array.shape, fletcher32=True)


def read_transform(path: Path) -> Transform:
    again = "Give the *_xfm.h5 file that `morphodx preprocess` wrote"
    if not path.is_file():
        raise MorphodxError(f"There is no transform file {path}. {again}.")
    with path.open("rb") as stream:
        try:
            with h5py.File(stream) as file:
                if "morphodx" not in file:
                    raise MorphodxError(f"{path} was not written by morphodx. {again}.")
                return _transform_in(file)
        except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError) as error:
            raise MorphodxError(f"{path} is damaged, or is not a transform. {again}.") from error


def _transform_in(file: Any) -> Transform:
    def array(name: str) -> Any:
        if file[name].size > MAX_VOXELS or not np.isfinite(values := file[name][()]).all():
            raise ValueError(name)
        return values

    size, origin, spacing, *direction = array(f"{_FIELD}/TransformFixedParameters").reshape(6, 3)
    shape, to_lps = tuple(map(int, size)), from_matvec(np.array(direction) * spacing, origin)
    vectors = array(f"{_FIELD}/TransformParameters").reshape(*shape[::-1], 3)
    inverse = (vectors @ np.linalg.inv(to_lps[:3, :3]).T.astype(np.float32)).T
    *matrix, shift = array(f"{_AFFINE}/TransformParameters").reshape(4, 3)
    scan_shape = tuple(array("morphodx/scan_shape").reshape(3).tolist())
    return Transform(
        Grid(scan_shape, array("morphodx/scan_vox_to_mm").reshape(4, 4)),
        _FLIP @ from_matvec(np.array(matrix), shift) @ _FLIP,
        Grid(shape, _FLIP @ to_lps),
        array("morphodx/aligned_to_template").reshape(3, *shape),
        np.ascontiguousarray(inverse),
    )


def _margins(grid: Grid) -> Any:
    """Return the padding that makes a field cover the template: beyond it, ITK moves nothing."""
    to_field = np.linalg.inv(grid.vox_to_mm) @ TEMPLATE_GRID.vox_to_mm
    first, last = apply_affine(to_field, [np.zeros(3), np.subtract(TEMPLATE_GRID.shape, 1)])
    return np.ceil([-first, last + 1 - grid.shape]).clip(0).astype(int).T


def _itk_vectors(field: Floats32, vox_to_lps: Any) -> Floats32:
    """Return the vectors in mm, one after another, with the first axis fastest."""
    return (field.T.reshape(-1, 3) @ vox_to_lps.T.astype(np.float32)).ravel()
