"""The grid that raw heads are analysed on, and a slice of a head at each step on the way there."""

import numpy as np
from nibabel.affines import apply_affine, from_matvec

from morphodx.atlas import whole_brain_grid
from morphodx.atlas.spaces import BRAIN_CENTRE_MM
from morphodx.image.smooth import widened
from morphodx.image.volume import Floats, Floats32, Grid, Volume
from morphodx.preprocess.anatomy import Anatomy
from morphodx.preprocess.priors import WORK_GRID
from morphodx.preprocess.sampling import values_at

HEAD_GRID = whole_brain_grid(1.5)
# Coronal, through the hippocampi and far behind the face.
STEP_AXIS, STEP_INDEX = 1, 70

_SCALP_MM = 12.0


def step_slices(scan: Volume, anatomy: Anatomy) -> dict[str, Floats32]:
    """Return the slice `STEP_INDEX` of `HEAD_GRID` after each step; white matter is about 1."""
    pixels = np.indices(np.delete(HEAD_GRID.shape, STEP_AXIS).tolist()).transpose(1, 2, 0)
    template_mm = HEAD_GRID.to_mm(np.insert(pixels, STEP_AXIS, STEP_INDEX, axis=-1))
    affine = anatomy.template_mm_to_scan_mm
    centred = from_matvec(np.eye(3), apply_affine(affine, BRAIN_CENTRE_MM) - BRAIN_CENTRE_MM)
    corner = np.array([side.start for side in anatomy.box])[:, None, None]

    def voxels(grid: Grid, to_mm: Floats) -> Floats:
        return np.moveaxis(apply_affine(np.linalg.inv(grid.vox_to_mm) @ to_mm, template_mm), -1, 0)

    def head(to_mm: Floats) -> tuple[Floats32, Floats32]:
        """Return the scan out to the scalp and no further, and the tissues' shares."""
        in_scan = voxels(scan.grid, to_mm)
        tissues = np.stack(
            [values_at(t, in_scan - corner) for t in anatomy.tissues], -1
        ) / np.float32(255)
        near = widened(tissues.sum(axis=-1), _SCALP_MM / HEAD_GRID.spacing_mm[0])
        return values_at(scan.data, in_scan) * near, tissues

    (as_read, _), (aligned, tissues) = head(centred), head(affine)
    gain = values_at(anatomy.gain, voxels(WORK_GRID, np.eye(4)))
    corrected = np.divide(aligned, gain, out=np.zeros_like(gain), where=gain > 0)
    level = np.float32(np.average(gain, weights=tissues.sum(axis=-1) + 1e-9))
    return {
        "as_read": as_read / level,
        "aligned": aligned / level,
        "masked": corrected * tissues.sum(axis=-1),
        "tissues": tissues,
    }
