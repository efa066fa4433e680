"""A small picture of what was found in a head, which never shows a face.

No slice is sagittal, and all that lies beyond the inside of the skull and a thin margin is black.
Both rest on the registration, so where the brain was not found the slices are also blurred until
no feature of a face could be left.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from morphodx.image.smooth import gaussian, widened
from morphodx.image.volume import Floats, Floats32, Volume
from morphodx.preprocess.anatomy import TISSUES, Anatomy
from morphodx.preprocess.priors import WORK_GRID
from morphodx.preprocess.quality import Verdict
from morphodx.preprocess.sampling import values_at

_SURELY_A_BRAIN = 0.75  # a fit to the template

_PIXEL_MM = 1.25
_BOUNDS_MM = ((-86, 86), (-120, 84), (-96, 108))  # the last two are of one length
# The axis and position in the template: temporal lobes, ventricles, hippocampi, cerebellum.
_SLICES = ((2, -24), (2, 16), (1, -20), (1, -58))
_MARGIN_MM = 5.0  # shows a brain that the mask has cut; the skin lies further out
_BLUR_MM = 10.0
_WHITE_LEVEL, _GAMMA = 0.88, 1.6
_MASK_COLOUR, _WHITE_COLOUR = (240, 120, 20), (0, 110, 255)


def qc_picture(scan: Volume, anatomy: Anatomy, verdict: Verdict) -> NDArray[np.uint8]:
    """Return (rows, columns, 3) slices side by side, with the person's left on the left."""
    points_mm = _points_mm()
    voxels = _moved(points_mm, np.linalg.inv(scan.grid.vox_to_mm) @ anatomy.template_mm_to_scan_mm)
    gain = values_at(anatomy.gain, _moved(points_mm, np.linalg.inv(WORK_GRID.vox_to_mm)))
    in_box = voxels - np.array([side.start for side in anatomy.box])[:, None, None]
    inside = values_at(anatomy.tissues.sum(axis=0, dtype=np.uint8), in_box) > 127
    t1 = np.divide(values_at(scan.data, voxels), gain, out=np.zeros_like(gain), where=gain > 0)
    t1 = np.clip(_WHITE_LEVEL * t1, 0, 1) ** _GAMMA * widened(inside, _MARGIN_MM / _PIXEL_MM)
    is_sure = verdict.template_fit >= _SURELY_A_BRAIN
    picture: Floats32 = np.repeat(
        255 * (t1 if is_sure else gaussian(t1, _BLUR_MM / _PIXEL_MM))[..., None], 3, axis=2
    )
    if is_sure:
        edge = _edge(values_at(anatomy.tissues[TISSUES.index("WM")], in_box) > 127)
        picture[edge] = (picture[edge] + np.array(_WHITE_COLOUR)) / 2
        picture[_edge(inside)] = _MASK_COLOUR
    return picture.astype(np.uint8)


@cache
def _points_mm() -> Floats:
    """Return the (3, rows, columns) template position of each pixel."""
    planes = []
    for axis, position_mm in _SLICES:
        lines = [np.arange(*bounds, _PIXEL_MM) for bounds in _BOUNDS_MM]
        lines[axis] = np.array([position_mm], np.float64)
        plane = np.array(np.meshgrid(*lines, indexing="ij")).squeeze(1 + axis)
        planes.append(plane.swapaxes(1, 2)[:, ::-1])
    return np.concatenate(planes, axis=2)


def _moved(points: Floats, matrix: NDArray[np.floating]) -> Floats:
    return np.tensordot(matrix[:3, :3], points, 1) + matrix[:3, 3, None, None]


def _edge(inside: NDArray[np.bool_]) -> NDArray[np.bool_]:
    around = np.pad(inside, 1)
    return inside & ~(around[2:, 1:-1] & around[:-2, 1:-1] & around[1:-1, 2:] & around[1:-1, :-2])
