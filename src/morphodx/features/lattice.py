"""A coarser grid over the same field of view, and the voxels of it that become columns."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from numpy.typing import ArrayLike, NDArray

from morphodx.features.frame import Frame
from morphodx.image.resample import resample
from morphodx.image.smooth import FWHM_PER_SIGMA, gaussian
from morphodx.image.volume import Floats, Floats32, Grid, Volume
from morphodx.runtime.errors import Unavailable

_STEP_PER_FWHM = 0.45  # smoothing leaves almost nothing that samples this far apart would miss


@dataclass(frozen=True, eq=False)
class Lattice:
    """The voxels of `grid` that lie in `mask`."""

    grid: Grid
    mask: NDArray[np.bool_]

    @property
    def positions_mm(self) -> Floats:
        return self.grid.to_mm(np.argwhere(self.mask))

    @property
    def group_sizes(self) -> NDArray[np.intp]:
        return np.array([self.mask.sum()], np.intp)

    def take(self, volume: Volume) -> Floats32:
        """Return the values of a volume, on any grid in the frame's space."""
        return resample(volume, self.grid).data[self.mask]

    def between(self, low_mm: float, high_mm: float, frame: Frame) -> "Lattice":
        """Return the part that lies between two heights in MNI space."""
        z_mm = apply_affine(frame.space.mm_to_mni_mm, self.positions_mm)[:, 2]
        mask = self.mask.copy()
        mask[self.mask] = (low_mm <= z_mm) & (z_mm < high_mm)
        return Lattice(self.grid, mask)


def lattice_in(mask: NDArray[np.bool_], frame: Frame, fwhm_mm: float) -> Lattice:
    """Return a mask on a grid as coarse as the smoothing allows; the frame's own without any."""
    grid = regridded(frame.grid, np.maximum(_STEP_PER_FWHM * fwhm_mm, frame.grid.spacing_mm))
    inside = resample(Volume(mask, frame.grid), grid, nearest=True).data
    if not inside.any():
        raise Unavailable("the scans' field of view holds too little of the brain")
    return Lattice(grid, inside)


def regridded(grid: Grid, step_mm: ArrayLike) -> Grid:
    """Return the same field of view in voxels of about this size. A slice stays a slice."""
    shape = np.array(grid.shape)
    counts = np.where(shape > 1, np.maximum(np.rint(shape * grid.spacing_mm / step_mm), 1), 1)
    scale = shape / counts
    to_vox = from_matvec(np.diag(scale), (scale - 1) / 2)
    return Grid(tuple(counts.astype(int).tolist()), grid.vox_to_mm @ to_vox)


def smoothed(volume: Volume, fwhm_mm: float) -> Volume:
    """Edges are reflected, so a slab does not fade at its faces."""
    sigma_voxels = fwhm_mm / FWHM_PER_SIGMA / volume.grid.spacing_mm
    return Volume(gaussian(volume.data, sigma_voxels), volume.grid)
