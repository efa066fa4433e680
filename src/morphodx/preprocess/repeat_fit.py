"""Find the rigid motion and the gain between two images of one head, on any grids."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from morphodx.image.smooth import gaussian, sigma_to_reach
from morphodx.image.volume import Floats, Floats32, Grid, Volume, voxel_map
from morphodx.preprocess.sampling import blank_beyond, sampled, sampled_within
from morphodx.registration.linear import gauss_newton, rigid_generators
from morphodx.registration.pyramid import Level, pyramid
from morphodx.runtime.errors import ScanError

_STEP_MM = 3.0  # six parameters are settled to a tenth of a millimetre at this resolution
_MAX_SIDE = 128
_SHADING_MM = 15.0  # changes of brightness that are wider than this come from the coil
_MIN_OVERLAP = 0.5
_MAX_ROUNDS = 10
_RESTING_MM = 0.05
_MOTIONS = rigid_generators((0, 1, 2))


@dataclass(frozen=True, eq=False)
class Sketch:
    """A smoothed head on a coarse grid with right angles, and the finer volume that it is from."""

    soft: Volume
    coarse: Volume

    @classmethod
    def of(cls, volume: Volume) -> "Sketch":
        if min(volume.grid.shape) < 8:
            raise ScanError("it has too few slices to align")
        sigma = np.minimum(sigma_to_reach(1.2 * _STEP_MM, volume.grid.spacing_mm), 8)
        soft = Volume(gaussian(volume.data, sigma), volume.grid)
        grid = _coarse_grid(volume.grid)
        coarse = sampled_within(soft, grid, np.eye(4))
        if not coarse.max() > max(coarse.min(), 0):
            raise ScanError("it is blank")
        return cls(soft, Volume(coarse, grid))

    @property
    def centre_mm(self) -> Floats:
        head = self.coarse.data > self.coarse.data.mean()
        return self.coarse.grid.to_mm(np.argwhere(head).mean(axis=0))

    @property
    def brightness(self) -> float:
        data = self.coarse.data
        return float(np.abs(data[data > data.mean()]).mean())


@dataclass(frozen=True, eq=False)
class Fit:
    first_mm_to_repeat_mm: Floats
    gain: float  # times the repeat, gives the first's scale
    likeness: float  # the correlation of their fine detail


def fit_repeat(first: Sketch, repeat: Sketch) -> Fit:
    grid = first.coarse.grid
    reference = first.coarse.data / np.float32(first.brightness)
    scale = np.float32(1 / repeat.brightness)
    spacing_mm = tuple(grid.spacing_mm)
    level_mm_to_mm = grid.vox_to_mm / [*spacing_mm, 1]

    def moved(matrix: Floats) -> tuple[Floats32, NDArray[np.bool_]]:
        moving = scale * sampled(repeat.soft, grid, matrix)
        return moving, _covered(repeat.soft.grid, grid, matrix)

    def refined(matrix: Floats, levels: list[Level]) -> Floats:
        step = np.eye(4)
        for level in levels:
            step = gauss_newton(level, _MOTIONS, step)
        return matrix @ level_mm_to_mm @ step @ np.linalg.inv(level_mm_to_mm)

    # Headers place repeats well unless a converter has reset them; centres, unless one is cropped.
    centre_mm, centred = first.centre_mm, np.eye(4)
    centred[:3, 3] = repeat.centre_mm - centre_mm
    probes_mm = np.vstack([centre_mm[:, None] + 70 * np.eye(3), np.ones(3)])
    starts = [(matrix, *moved(matrix)) for matrix in (np.eye(4), centred)]
    matrix, moving, seen = min(starts, key=lambda s: np.square(s[1] * s[2] - reference).mean())
    pair = np.stack([np.where(seen, moving, reference), reference])
    matrix = refined(matrix, pyramid(Level(pair, spacing_mm))[:-1])

    # What only one image shows, such as a face or more neck, must not pull. Filling it in from
    # the reference holds each search back instead, so the search is made again until it rests.
    for _ in range(_MAX_ROUNDS):
        moving, seen = moved(matrix)
        shared = seen & (moving != 0) & (reference != 0)
        evened = np.where(shared, _evened(moving, reference, shared), reference)
        before, matrix = matrix, refined(matrix, [Level(np.stack([evened, reference]), spacing_mm)])
        if np.abs((matrix - before) @ probes_mm).max() < _RESTING_MM:
            break

    head = reference > reference.mean()
    both = head & shared
    if both.sum() < _MIN_OVERLAP * head.sum():
        return Fit(matrix, 1.0, 0.0)
    gain = first.brightness * float(scale * np.median(reference[both] / moving[both]))
    a, b = ((image - gaussian(image, 1.5))[both] for image in (evened, reference))
    a, b = a - a.mean(), b - b.mean()
    return Fit(matrix, gain, float(a @ b / (np.sqrt((a @ a) * (b @ b)) + 1e-9)))


def _covered(source: Grid, grid: Grid, grid_mm_to_source_mm: Floats) -> NDArray[np.bool_]:
    """Return which voxels of `grid` lie in `source`."""
    ones = np.ones(grid.shape, np.float32)
    blank_beyond(source, voxel_map(grid, source, grid_mm_to_source_mm), ones)
    return ones > 0


def _coarse_grid(grid: Grid) -> Grid:
    """A motion is rigid only along axes at right angles, which a sheared grid lacks."""
    axes, skew = np.linalg.qr(grid.vox_to_mm[:3, :3])
    sides_mm = np.abs(skew) @ grid.shape
    step_mm = max(_STEP_MM, sides_mm.max() / _MAX_SIDE)
    shape = np.maximum(sides_mm // step_mm, 2).astype(int)
    vox_to_mm = np.eye(4)
    vox_to_mm[:3, :3] = axes * step_mm
    vox_to_mm[:3, 3] = grid.to_mm(np.subtract(grid.shape, 1) / 2) - axes @ (shape - 1) * step_mm / 2
    return Grid(tuple(shape.tolist()), vox_to_mm)


def _evened(moving: Floats32, reference: Floats32, shared: NDArray[np.bool_]) -> Floats32:
    """Return `moving` with the reference's shading."""
    wide = [gaussian(np.abs(i) * shared, _SHADING_MM / _STEP_MM) for i in (reference, moving)]
    return moving * (wide[0] + np.float32(1e-3)) / (wide[1] + np.float32(1e-3))
