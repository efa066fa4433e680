"""A head's images: corrected on its own grid, and carried to template space."""

import numpy as np
from nibabel.affines import from_matvec

from morphodx.image.smooth import gaussian
from morphodx.image.volume import Floats32, Grid, Volume
from morphodx.preprocess.anatomy import Anatomy
from morphodx.preprocess.priors import WORK_GRID
from morphodx.preprocess.sampling import on_grid
from morphodx.preprocess.transform import Transform

_FWHM_PER_SIGMA = 2.355
_LEAST_SIGMA_VOXELS = 0.5  # interpolation blurs about this much by itself


def corrected(scan: Volume, anatomy: Anatomy) -> Volume:
    """Return the whole scan without its bias; white matter is 1."""
    work_to_scan_mm = anatomy.template_mm_to_scan_mm @ WORK_GRID.vox_to_mm
    scan_to_work = np.linalg.inv(work_to_scan_mm) @ scan.grid.vox_to_mm
    # With the first axis fastest, as image files have it.
    gain = on_grid(anatomy.gain[None], scan.grid.shape[::-1], scan_to_work[:, [2, 1, 0, 3]])[0].T
    return Volume(np.divide(scan.data, gain, out=gain), scan.grid)


def inside_skull(t1: Volume, anatomy: Anatomy) -> Volume:
    """Return the intracranial part of an image that lies on the scan's grid, on `box_grid`."""
    out = np.zeros(box_grid(anatomy).shape, np.float32)
    np.multiply(t1.data[anatomy.box], intracranial(anatomy), out=out[1:-1, 1:-1, 1:-1])
    return Volume(out, box_grid(anatomy))


def intracranial(anatomy: Anatomy) -> np.typing.NDArray[np.bool_]:
    """Return the mask within `anatomy.box`."""
    grey, white, fluid = anatomy.tissues
    return (grey | white | fluid) > 0


def box_grid(anatomy: Anatomy) -> Grid:
    """Return the grid of `anatomy.box`, with a rim of one voxel so that images end in zeros."""
    first = from_matvec(np.eye(3), np.array([side.start - 1.0 for side in anatomy.box]))
    return Grid(tuple(n + 2 for n in anatomy.tissues.shape[1:]), anatomy.grid.vox_to_mm @ first)


def aligned(image: Volume, anatomy: Anatomy, grid: Grid) -> Volume:
    """Return an image on `box_grid`, through the affine alone, on a grid in MNI space."""
    grid_to_scan_mm = anatomy.template_mm_to_scan_mm @ grid.vox_to_mm
    to_box = np.linalg.inv(image.grid.vox_to_mm) @ grid_to_scan_mm
    soft = _softened(image.data, anatomy, grid)
    return Volume(on_grid(soft[None], grid.shape, to_box)[0], grid)


class InTemplate:
    """A head's maps on a grid in MNI space. The stacks are (3, *grid.shape), as `TISSUES`."""

    def __init__(self, anatomy: Anatomy, transform: Transform, grid: Grid) -> None:
        self._anatomy, self._grid = anatomy, grid
        self._lookup = transform.into_scan(grid, box_grid(anatomy))
        self.jacobian = transform.jacobian(grid)
        self.shares = np.empty((3, *grid.shape), np.float32)
        padded = Volume(np.zeros(box_grid(anatomy).shape, np.float32), box_grid(anatomy))
        for tissue, share in zip(anatomy.tissues, self.shares, strict=True):
            np.multiply(tissue, np.float32(1 / 255), out=padded.data[1:-1, 1:-1, 1:-1])
            share[...] = self.image(padded)
        self.modulated = self.shares * self.jacobian

    def image(self, image: Volume) -> Floats32:
        """Carry an image that lies on `box_grid`."""
        return self._lookup.sample(_softened(image.data, self._anatomy, self._grid)[None])[0]


def modulated(anatomy: Anatomy, grid: Grid) -> Floats32:
    """Return (3, *grid.shape) maps of `TISSUES` in MNI space that keep each tissue's volume."""
    return InTemplate(anatomy, Transform.of(anatomy), grid).modulated


def _softened(image: Floats32, anatomy: Anatomy, grid: Grid) -> Floats32:
    """Blur an image in the scan's voxels so that the coarser ones of `grid` miss nothing."""
    grid_to_scan_mm = anatomy.template_mm_to_scan_mm @ grid.vox_to_mm
    footprint = np.linalg.norm(
        (np.linalg.inv(anatomy.grid.vox_to_mm) @ grid_to_scan_mm)[:3, :3], axis=1
    )
    sigma = np.sqrt(np.maximum(footprint**2 - 1, 0)) / _FWHM_PER_SIGMA
    return gaussian(image, sigma) if sigma.max() > _LEAST_SIGMA_VOXELS else image
