"""A head's images: corrected on its own grid, and carried to template space."""

from collections.abc import Iterator

import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import NDArray

from morphodx.image.resample import resample
from morphodx.image.smooth import gaussian, sigma_to_reach
from morphodx.image.volume import Floats, Floats32, Grid, Volume, voxel_map
from morphodx.preprocess.anatomy import Anatomy
from morphodx.preprocess.priors import WORK_GRID
from morphodx.preprocess.sampling import on_grid, sampled
from morphodx.preprocess.transform import TEMPLATE_GRID, Transform

_WITHIN_RIM = (slice(1, -1),) * 3
_LEAST_SIGMA_VOXELS = 0.5  # interpolation blurs about this much by itself


def corrected_head(scan: Volume, anatomy: Anatomy, planes: slice) -> Floats32:
    """Return some planes across the scan's last axis, without their bias; white matter is 1."""
    part = scan.data[:, :, planes]
    part_to_mm = scan.grid.vox_to_mm @ from_matvec(np.eye(3), (0, 0, planes.start))
    # With the first axis fastest, as image files have it.
    gain = _gain_on(Grid(part.shape[::-1], part_to_mm[:, [2, 1, 0, 3]]), anatomy).T
    return np.divide(part, gain, out=gain)


def corrected_brain(scan: Volume, anatomy: Anatomy) -> Floats32:
    """Return the scan inside the skull and without its bias, on `box_grid`."""
    out = _gain_on(box_grid(anatomy), anatomy)
    np.divide(scan.data[anatomy.box], out[_WITHIN_RIM], out=out[_WITHIN_RIM])
    return np.multiply(out, np.pad(intracranial(anatomy), 1), out=out)


def intracranial(anatomy: Anatomy) -> NDArray[np.bool_]:
    """Return the mask within `anatomy.box`."""
    grey, white, fluid = anatomy.tissues
    return (grey | white | fluid) > 0


def box_grid(anatomy: Anatomy) -> Grid:
    """Return the grid of `anatomy.box`, with a rim of one voxel so that images end in zeros."""
    first = from_matvec(np.eye(3), np.array([side.start - 1.0 for side in anatomy.box]))
    return Grid(tuple(n + 2 for n in anatomy.tissues.shape[1:]), anatomy.grid.vox_to_mm @ first)


def aligned(image: Floats32, anatomy: Anatomy, grid: Grid) -> Floats32:
    """Return an image on `box_grid`, through the affine alone, on a grid in MNI space."""
    to_box = _to_box(anatomy, grid)
    return on_grid(_softened(image, to_box)[None], grid.shape, to_box)[0]


class ToTemplate:
    """Carries a head's images through the whole transform, to `TEMPLATE_GRID`."""

    def __init__(self, anatomy: Anatomy, transform: Transform) -> None:
        self._anatomy = anatomy
        self._lookup = transform.into_scan(box_grid(anatomy)).of(TEMPLATE_GRID)

    def image(self, image: Floats32) -> Floats32:
        """Carry an image that lies on `box_grid`."""
        soft = _softened(image, _to_box(self._anatomy, TEMPLATE_GRID))
        return self._lookup.sample(soft[None])[0]

    def shares(self) -> Iterator[Floats32]:
        """Yield a map for each of `TISSUES`."""
        padded = np.zeros(box_grid(self._anatomy).shape, np.float32)
        for tissue in self._anatomy.tissues:
            np.multiply(tissue, np.float32(1 / 255), out=padded[_WITHIN_RIM])
            yield self.image(padded)


def modulated(anatomy: Anatomy, transform: Transform, grid: Grid) -> Iterator[Floats32]:
    """Yield a map in MNI space for each of `TISSUES`, which keeps that tissue's volume."""
    ratio = transform.jacobian(TEMPLATE_GRID)
    to_maps = np.linalg.inv(TEMPLATE_GRID.vox_to_mm) @ grid.vox_to_mm
    for share in ToTemplate(anatomy, transform).shares():
        kept = share * ratio
        if grid.matches(TEMPLATE_GRID):
            yield kept
        else:
            yield resample(Volume(_softened(kept, to_maps), TEMPLATE_GRID), grid).data


def _gain_on(grid: Grid, anatomy: Anatomy) -> Floats32:
    scan_mm_to_template_mm: Floats = np.linalg.inv(anatomy.template_mm_to_scan_mm).astype(float)
    return sampled(Volume(anatomy.gain, WORK_GRID), grid, scan_mm_to_template_mm)


def _to_box(anatomy: Anatomy, grid: Grid) -> Floats:
    return voxel_map(grid, box_grid(anatomy), anatomy.template_mm_to_scan_mm)


def _softened(image: Floats32, vox_to_image_vox: Floats) -> Floats32:
    """Blur an image so that the voxels of a coarser grid miss none of it."""
    footprint = np.linalg.norm(vox_to_image_vox[:3, :3], axis=1)
    sigma = sigma_to_reach(footprint, 1)
    return gaussian(image, sigma) if sigma.max() > _LEAST_SIGMA_VOXELS else image
