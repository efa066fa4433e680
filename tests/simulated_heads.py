"""Simulated raw heads: a simulated brain in a skull, as a scanner would place it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat
from numpy.typing import NDArray
from scipy import ndimage

from morphodx.atlas import MNI, whole_brain_grid
from morphodx.atlas.spaces import BRAIN_CENTRE_MM
from morphodx.atlas.template import brain_on
from morphodx.cohort.simulate import simulate_scan
from morphodx.image.resample import resample
from morphodx.image.smooth import gaussian
from morphodx.image.volume import Floats, Floats32, Grid, Volume

# Sagittal slices with axes P-S-L, and the origin outside the head.
HEAD_GRID = Grid(
    (116, 120, 84), np.array([[0, 0, -2.2, 210], [-2, 0, 0, 150], [0, 1.9, 0, -40], [0, 0, 0, 1]])
)

# Lengths are in the template's millimetres; it has about 1.45 times an average brain's volume.
_SIZE = 1.45 ** (-1 / 3)
_SPACING_MM = 2.0
_BRAIN_GRID = whole_brain_grid(_SPACING_MM)
_SHELL_GRID = Grid((101, 125, 145), from_matvec(_SPACING_MM * np.eye(3), (-100, -130, -180)))
_HEAD_CENTRE_MM = np.array([0.0, -14.0, -8.0])
_BRAIN_TO_SKULL_MM = 3.0

# White matter is 1.
_CSF, _BONE, _MARROW, _MUSCLE, _FAT = 0.27, 0.08, 0.6, 0.55, 1.5
_BIAS_PER_MM = 0.0008
_NOISE = 0.015


@dataclass(frozen=True, eq=False)
class HeadTruth:
    """Where a simulated head lies. The brain strays from the matrix by 1 to 2 mm, as people do."""

    template_mm_to_scan_mm: Floats
    intracranial: NDArray[np.bool_]


def simulate_head(
    grid: Grid | None = None,
    *,
    atrophy: float = 0.0,
    shrinkage: float = 0.0,
    age: float = 75.0,
    seed: int = 0,
) -> Volume:
    """Return a simulated raw T1 head with its neck, near the middle of `grid`.

    `atrophy` and `age` are those of `simulate_scan`. `shrinkage` is the share of its volume that
    the whole brain loses to CSF; the skull stays as it is.
    """
    grid = grid or HEAD_GRID
    rng = np.random.default_rng((seed, 1))
    shell = _shell()
    brain = simulate_scan(_BRAIN_GRID, atrophy=atrophy, age=age, seed=seed)
    white = np.percentile(brain.data[brain.data > 0], 90)
    zoom = (1 - shrinkage) ** (-1 / 3)
    to_brain_mm = from_matvec(zoom * np.eye(3), (1 - zoom) * BRAIN_CENTRE_MM)
    inside = resample(brain, _SHELL_GRID, grid_mm_to_source_mm=to_brain_mm).data / white
    upright = shell.t1 + shell.intracranial * np.maximum(inside, _CSF)
    t1 = _placed(upright, grid, _pose(grid, seed))

    slopes = rng.normal(0, _BIAS_PER_MM, 3) @ grid.vox_to_mm[:3, :3]
    for index, slope in zip(np.ix_(*map(range, grid.shape)), slopes, strict=True):
        t1 *= np.exp(slope * (index - index.mean())).astype(np.float32)
    real, imaginary = _NOISE * rng.standard_normal((2, *grid.shape), np.float32)
    return Volume(white * np.hypot(t1 + real, imaginary), grid)


def head_truth(grid: Grid | None = None, *, seed: int = 0) -> HeadTruth:
    """Return the truth about every head that `simulate_head` makes with this grid and seed."""
    grid = grid or HEAD_GRID
    pose = _pose(grid, seed)
    return HeadTruth(pose, _placed(_shell().intracranial, grid, pose) >= 0.5)


def _placed(upright: Floats32, grid: Grid, pose: Floats) -> Floats32:
    to_template_mm = np.linalg.inv(pose).astype(np.float64)
    return resample(Volume(upright, _SHELL_GRID), grid, grid_mm_to_source_mm=to_template_mm).data


def _pose(grid: Grid, seed: int) -> Floats:
    """Return the matrix from template mm to scan mm."""
    rng = np.random.default_rng((seed, 2))
    yaw_roll_pitch = np.radians(rng.uniform(-1, 1, 3) * (6, 6, 15))
    linear = euler2mat(*yaw_roll_pitch) * _SIZE * rng.uniform(0.96, 1.04, 3)
    centre_mm = grid.to_mm((np.array(grid.shape) - 1) / 2) + rng.uniform(-4, 4, 3)
    return from_matvec(linear, centre_mm - linear @ _HEAD_CENTRE_MM)


@dataclass(frozen=True, eq=False)
class _Shell:
    """What all heads share, on `_SHELL_GRID`."""

    intracranial: Floats32  # the share of each voxel
    t1: Floats32  # of all that lies outside it


@cache
def _shell() -> _Shell:
    brain = gaussian(brain_on(_SHELL_GRID, MNI), 1.5) > 0.5
    steps = ndimage.distance_transform_edt(~brain) - ndimage.distance_transform_edt(brain)
    from_skull_mm = gaussian(_SPACING_MM * steps, 1.0) - _BRAIN_TO_SKULL_MM
    x, y, z = _SHELL_GRID.to_mm(np.indices(_SHELL_GRID.shape).T).T
    from_neck_mm = np.maximum(np.hypot(x, y + 28) - 62, z + 30)
    from_jaw_mm = 60 * (np.sqrt((x / 66) ** 2 + ((y - 30) / 64) ** 2 + ((z + 70) / 72) ** 2) - 1)
    from_skin_mm = np.minimum.reduce([from_skull_mm - 16, from_neck_mm, from_jaw_mm])
    from_cord_mm = np.maximum(np.hypot(x, y + 45) - 6, z + 60)

    t1 = np.zeros(_SHELL_GRID.shape, np.float32)
    # From the outside in, each layer covers the one before.
    for from_edge_mm, level in (
        (from_skin_mm, _FAT),
        (from_skin_mm + 6, _MUSCLE),
        (from_skull_mm - 9, _BONE),
        (from_skull_mm - 6, _MARROW),
        (from_skull_mm - 3.5, _BONE),
        (from_cord_mm - 5, _CSF),
        (from_cord_mm, 0.85),
        (from_skull_mm, 0.0),
    ):
        t1 += _share_inside(from_edge_mm) * (level - t1)
    return _Shell(_share_inside(from_skull_mm), t1)


def _share_inside(from_edge_mm: Floats | Floats32) -> Floats32:
    return np.clip(0.5 - from_edge_mm / _SPACING_MM, 0, 1).astype(np.float32)
