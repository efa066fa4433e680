"""The map between one scan and the template, in both directions."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import from_matvec

from morphodx.atlas import whole_brain_grid
from morphodx.image.volume import Floats, Floats32, Grid, voxel_map
from morphodx.preprocess.anatomy import Anatomy
from morphodx.preprocess.folds import cell_ratios, unfolded
from morphodx.preprocess.priors import WORK_GRID
from morphodx.preprocess.sampling import on_grid, smoothed
from morphodx.registration.inverse import invert_into

TEMPLATE_GRID = whole_brain_grid(1.5)  # SPM's

# The field keeps well clear of folding, so that its inverse can be held on the same grid.
_LEAST_RATIO = 0.05
_LEAST_INVERSE_RATIO = 0.01


@dataclass(frozen=True, eq=False)
class Transform:
    """An affine, and a field with its inverse. The aligned head is the scan through the affine.

    The fields are (3, *field_grid.shape), in its voxels, and repeat their edge beyond it.
    """

    scan_grid: Grid
    template_mm_to_scan_mm: Floats  # the affine alone
    field_grid: Grid
    aligned_to_template: Floats32
    template_to_aligned: Floats32

    @classmethod
    def of(cls, anatomy: Anatomy) -> "Transform":
        field = unfolded(anatomy.field, _LEAST_RATIO)
        inverse = np.empty_like(field)
        invert_into(field, inverse)
        inverse = unfolded(inverse, _LEAST_INVERSE_RATIO)
        return cls(anatomy.grid, anatomy.template_mm_to_scan_mm, WORK_GRID, field, inverse)

    def into_scan(self, scan_grid: Grid) -> "Way":
        """Return the way from template space to the voxels of a grid in the scan's."""
        field_to_scan = voxel_map(self.field_grid, scan_grid, self.template_mm_to_scan_mm)
        return Way(self.field_grid.vox_to_mm, self.template_to_aligned, field_to_scan)

    def into_template(self, template_grid: Grid) -> "Way":
        """Return the way from scan space to the voxels of a grid in the template's."""
        field_to_scan_mm = self.template_mm_to_scan_mm @ self.field_grid.vox_to_mm
        field_to_template = voxel_map(self.field_grid, template_grid, np.eye(4))
        return Way(field_to_scan_mm, self.aligned_to_template, field_to_template)

    def jacobian(self, grid: Grid) -> Floats32:
        """Return the scan's volume for each unit of the template's, affine included, on `grid`."""
        cells_to_mm = self.field_grid.vox_to_mm @ from_matvec(np.eye(3), np.full(3, 0.5))
        ratios = cell_ratios(self.template_to_aligned)[1:]
        # Averaging over a cell, and interpolating, both blur. Left so, thin pools of CSF would
        # lose a part of their volume to the tissue beside them.
        ratios = np.maximum(1.5 * ratios - 0.5 * smoothed(ratios, 0.7), 0.5 * ratios)
        ratios *= np.float32(abs(np.linalg.det(self.template_mm_to_scan_mm)))
        return on_grid(ratios, grid.shape, np.linalg.inv(cells_to_mm) @ grid.vox_to_mm)[0]


@dataclass(frozen=True, eq=False)
class Lookup:
    """Voxel x of one grid lies at matrix @ x + shifts[:, x], in the voxels of another."""

    matrix: Floats
    shifts: Floats32

    def sample(self, stack: Floats32) -> Floats32:
        """Interpolate a (channels, I, J, K) stack linearly; past its edge, it repeats the edge."""
        return on_grid(stack, self.shifts.shape[1:], self.matrix, self.shifts)


class Way:
    """A field, turned to count in the voxels of the grid that it leads to."""

    def __init__(self, field_vox_to_mm: Floats, field: Floats32, field_to_target: Floats) -> None:
        self._mm_to_field, self._field_to_target = np.linalg.inv(field_vox_to_mm), field_to_target
        self._shifts = np.tensordot(field_to_target[:3, :3].astype(np.float32), field, 1)

    def of(self, grid: Grid) -> Lookup:
        """Return where the voxels of `grid` lead."""
        to_field = self._mm_to_field @ grid.vox_to_mm
        return Lookup(self._field_to_target @ to_field, on_grid(self._shifts, grid.shape, to_field))
