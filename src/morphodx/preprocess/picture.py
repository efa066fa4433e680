"""A small picture of what was found in a head, which never shows a face.

No slice is sagittal, and all that lies beyond the inside of the skull and a thin margin is black.
Both rest on the registration, so where the brain was not found the slices are also blurred until
no feature of a face could be left.
"""

import numpy as np
from numpy.typing import NDArray

from morphodx.image.smooth import gaussian
from morphodx.image.volume import Floats, Floats32, Volume
from morphodx.preprocess.anatomy import Anatomy
from morphodx.preprocess.priors import WORK_GRID
from morphodx.preprocess.sampling import at_points

MIN_AFFINE_FIT = 0.6

_PIXEL_MM = 1.25
_BOUNDS_MM = ((-84, 84), (-116, 84), (-80, 92))
# The axis and position in the template: cerebellum, ventricles, hippocampi, the top of the brain.
_SLICES = ((2, -24), (2, 16), (1, -20), (1, -58))
_MARGIN_MM = 5.0  # shows a brain that the mask has cut; the skin lies further out
_BLUR_MM = 10.0
_WHITE_LEVEL = 0.8
_MASK_COLOUR, _WHITE_COLOUR = (240, 120, 20), (60, 170, 240)


def qc_picture(scan: Volume, anatomy: Anatomy) -> NDArray[np.uint8]:
    """Return (rows, columns, 3) slices side by side, with the person's left on the left."""
    panels = [_panel(scan, anatomy, _plane_mm(axis, position)) for axis, position in _SLICES]
    height = max(map(len, panels))
    padded = [
        np.pad(p, [((height - len(p)) // 2, (height - len(p) + 1) // 2), (0, 0), (0, 0)])
        for p in panels
    ]
    return np.hstack(padded)


def _plane_mm(axis: int, position_mm: float) -> Floats:
    """Return the (3, rows, columns) template positions of an upright slice."""
    lines = [np.arange(*bounds, _PIXEL_MM) for bounds in _BOUNDS_MM]
    lines[axis] = np.array([position_mm], np.float64)
    return np.array(np.meshgrid(*lines, indexing="ij")).squeeze(1 + axis).mT[:, ::-1]


def _panel(scan: Volume, anatomy: Anatomy, points_mm: Floats) -> NDArray[np.uint8]:
    to_scan = np.linalg.inv(scan.grid.vox_to_mm) @ anatomy.template_mm_to_scan_mm
    voxels = _moved(points_mm, to_scan)
    gain = at_points(anatomy.gain[None], _moved(points_mm, np.linalg.inv(WORK_GRID.vox_to_mm)))[0]
    corner = np.array([side.start for side in anatomy.box])[:, None, None]
    grey, white, csf = _interpolated(anatomy.tissues, voxels - corner) / 255
    inside = grey + white + csf > 0.5
    t1 = _interpolated(scan.data[None], voxels)[0] / np.maximum(gain, 1e-30)
    t1 = np.clip(_WHITE_LEVEL * t1, 0, 1) * (_blurred(inside, _MARGIN_MM) > 0.16)
    if not anatomy.measures["affine_fit"] >= MIN_AFFINE_FIT:
        return np.repeat(255 * _blurred(t1, _BLUR_MM)[..., None], 3, axis=2).astype(np.uint8)
    picture = np.repeat(255 * t1[..., None], 3, axis=2)
    edge = _edge(white > 0.5)
    picture[edge] = (picture[edge] + _WHITE_COLOUR) / 2
    picture[_edge(inside)] = _MASK_COLOUR
    return picture.astype(np.uint8)


def _moved(points: Floats, matrix: Floats) -> Floats:
    return np.tensordot(matrix[:3, :3], points, 1) + matrix[:3, 3, None, None]


def _interpolated(stack: NDArray[np.generic], voxels: Floats) -> Floats32:
    from scipy.ndimage import map_coordinates

    return np.array([map_coordinates(v, voxels, np.float32, order=1) for v in stack])


def _blurred(image: NDArray[np.generic], sigma_mm: float) -> Floats32:
    return gaussian(image, np.full(2, sigma_mm / _PIXEL_MM))


def _edge(inside: NDArray[np.bool_]) -> NDArray[np.bool_]:
    around = np.pad(inside, 1)
    return inside & ~(around[2:, 1:-1] & around[:-2, 1:-1] & around[1:-1, 2:] & around[1:-1, :-2])
