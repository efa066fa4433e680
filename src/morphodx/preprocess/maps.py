"""A head's images: corrected on its own grid, and carried to template space."""

import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import NDArray

from morphodx.image.resample import resample
from morphodx.image.smooth import gaussian
from morphodx.image.volume import Floats, Floats32, Grid, Volume
from morphodx.preprocess.anatomy import Anatomy
from morphodx.preprocess.priors import WORK_GRID
from morphodx.preprocess.sampling import on_grid
from morphodx.preprocess.transform import TEMPLATE_GRID, Transform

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


def intracranial(anatomy: Anatomy) -> NDArray[np.bool_]:
    """Return the mask within `anatomy.box`."""
    grey, white, fluid = anatomy.tissues
    return (grey | white | fluid) > 0


def box_grid(anatomy: Anatomy) -> Grid:
    """Return the grid of `anatomy.box`, with a rim of one voxel so that images end in zeros."""
    first = from_matvec(np.eye(3), np.array([side.start - 1.0 for side in anatomy.box]))
    return Grid(tuple(n + 2 for n in anatomy.tissues.shape[1:]), anatomy.grid.vox_to_mm @ first)


def aligned(image: Volume, anatomy: Anatomy, grid: Grid) -> Volume:
    """Return an image on `box_grid`, through the affine alone, on a grid in MNI space."""
    to_box = _to_box(anatomy, grid)
    return Volume(on_grid(_softened(image.data, to_box)[None], grid.shape, to_box)[0], grid)


class InTemplate:
    """A head's maps on `TEMPLATE_GRID`. The stacks have a map for each of `TISSUES`."""

    def __init__(self, anatomy: Anatomy, transform: Transform) -> None:
        self._to_box = _to_box(anatomy, TEMPLATE_GRID)
        self._lookup = transform.into_scan(TEMPLATE_GRID, box_grid(anatomy))
        self.jacobian = transform.jacobian(TEMPLATE_GRID)
        self.shares = np.empty((3, *TEMPLATE_GRID.shape), np.float32)
        padded = np.zeros(box_grid(anatomy).shape, np.float32)
        for tissue, share in zip(anatomy.tissues, self.shares, strict=True):
            np.multiply(tissue, np.float32(1 / 255), out=padded[1:-1, 1:-1, 1:-1])
            share[...] = self.carried(padded)
        self.modulated = self.shares * self.jacobian

    def carried(self, image: Floats32) -> Floats32:
        """Return an image that lies on `box_grid`, through the whole transform."""
        return self._lookup.sample(_softened(image, self._to_box)[None])[0]


def modulated(anatomy: Anatomy, grid: Grid) -> Floats32:
    """Return (3, *grid.shape) maps of `TISSUES` in MNI space that keep each tissue's volume."""
    maps = InTemplate(anatomy, Transform.of(anatomy)).modulated
    if grid.matches(TEMPLATE_GRID):
        return maps
    to_maps = np.linalg.inv(TEMPLATE_GRID.vox_to_mm) @ grid.vox_to_mm
    soft = (Volume(_softened(each, to_maps), TEMPLATE_GRID) for each in maps)
    return np.stack([resample(each, grid).data for each in soft])


def _to_box(anatomy: Anatomy, grid: Grid) -> Floats:
    grid_to_scan_mm = anatomy.template_mm_to_scan_mm @ grid.vox_to_mm
    return np.linalg.inv(box_grid(anatomy).vox_to_mm) @ grid_to_scan_mm


def _softened(image: Floats32, vox_to_image_vox: Floats) -> Floats32:
    """Blur an image so that the voxels of a coarser grid miss none of it."""
    footprint = np.linalg.norm(vox_to_image_vox[:3, :3], axis=1)
    sigma = np.sqrt(np.maximum(footprint**2 - 1, 0)) / _FWHM_PER_SIGMA
    return gaussian(image, sigma) if sigma.max() > _LEAST_SIGMA_VOXELS else image
