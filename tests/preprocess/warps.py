"""A transform and an anatomy whose fields are known in closed form."""

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from nibabel.eulerangles import euler2mat

from morphodx.image.volume import Grid
from morphodx.preprocess.anatomy import Anatomy
from morphodx.preprocess.priors import WORK_GRID

AFFINE = from_matvec(euler2mat(0.1, -0.15, 0.3) @ np.diag([0.9, 0.85, 0.95]), (6, -11, 20))
# Axes P-S-R, with three different steps.
SCAN_GRID = Grid(
    (90, 72, 64), from_matvec(np.array([[0, 0, 3.0], [-2.5, 0, 0], [0, 2.8, 0]]), (-90, 85, -75))
)


def positions_mm(grid):
    return grid.to_mm(np.moveaxis(np.indices(grid.shape), 0, -1))


def waves_mm(aligned_mm):
    return 4 * np.sin(aligned_mm[..., [1, 2, 0]] / 17) + 3 * np.cos(aligned_mm / 13)


def true_template_mm(scan_mm):
    aligned_mm = apply_affine(np.linalg.inv(AFFINE), scan_mm)
    return aligned_mm + waves_mm(aligned_mm)


def anatomy_with(shift_mm=waves_mm):
    """Return nested balls of CSF, white and grey matter, and CSF again."""
    field = np.moveaxis(shift_mm(positions_mm(WORK_GRID)) / WORK_GRID.spacing_mm, -1, 0)
    box = (slice(5, 85), slice(4, 70), slice(3, 62))
    aligned_mm = apply_affine(np.linalg.inv(AFFINE), positions_mm(SCAN_GRID)[box])
    radius = np.linalg.norm(aligned_mm - (0, -15, 10), axis=-1)
    kind = np.array([2, 1, 0, 2, 3])[np.digitize(radius, [18, 42, 56, 64])]
    tissues = np.uint8(255) * (kind == np.arange(3)[:, None, None, None])
    gain = np.exp(positions_mm(WORK_GRID)[..., 0] / 300).astype(np.float32)
    field = np.ascontiguousarray(field, np.float32)
    return Anatomy(SCAN_GRID, AFFINE, field, gain, box, tissues, {}, {})
