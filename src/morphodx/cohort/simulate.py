"""Simulated people: the template with normal variation and, in patients, planted atrophy."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from nibabel.eulerangles import euler2mat
from numpy.typing import NDArray
from scipy import ndimage

from morphodx.atlas import MNI, Regions, Space, regions_on, whole_brain_grid
from morphodx.atlas.template import map_on
from morphodx.image.files import to_nifti
from morphodx.image.resample import resample
from morphodx.image.smooth import gaussian
from morphodx.image.volume import Floats, Floats32, Grid, Volume
from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.workers import Workers

# On one side only, so that a left-right fault anywhere in a study shows.
PLANTED = (("Hippocampus", "left", "smaller"), ("Lateral Ventricle", "left", "larger"))

# What an atrophy of 1 adds on that side.
_VENTRICLE_GROWTH = 11.0  # in volumes of its core, the clear CSF of the template
_HIPPOCAMPUS_LOSS_MM = 3.0  # from each surface

_WARP_MM = 1.0  # RMS along each axis
_WARP_WAVELENGTH_MM = 60.0
_BIAS = 0.04
_BIAS_WAVELENGTH_MM = 300.0
_NOISE = 0.025
_CSF_LEVEL = 0.27  # in the template's T1

_SHAPE_SPACING_MM = 2.0
_GROWTH_STEP = 0.75
_STEPS = 22

_building = Lock()


def simulate_scan(
    grid: Grid, space: Space = MNI, *, atrophy: float = 0.0, age: float = 75.0, seed: int = 0
) -> Volume:
    """Return a simulated, skull-stripped T1 image on a grid whose millimetres are `space`'s.

    `atrophy` runs from 0 (a control) to 1 (severe). A seed is the same person on every grid.
    """
    with _building:
        phantom = _phantom_on(grid, space)
    rng = np.random.default_rng(seed)
    # Each pair is left, right. Everyone loses a little with age, and no one is symmetric.
    ageing = np.exp(0.03 * (age - 75) + rng.normal(0, 0.3) + rng.normal(0, 0.35, (2, 2)))
    planted = np.array([atrophy, 0.0])
    growth = 1.8 * ageing[0] + _VENTRICLE_GROWTH * planted
    loss_mm = 0.5 * ageing[1] + _HIPPOCAMPUS_LOSS_MM * planted

    # Small enough to pass for what an affine alignment leaves.
    pose = euler2mat(*rng.normal(0, 0.01, 3)) * rng.normal(1, 0.008, 3)
    source_mm = pose @ phantom.reshaped(growth, loss_mm) + rng.normal(0, 0.4, (3, 1))
    for coordinate in source_mm:
        coordinate += _WARP_MM * phantom.random_field(_WARP_WAVELENGTH_MM, rng)
    t1 = _sample(phantom.t1, source_mm)
    t1 += (_CSF_LEVEL - t1) * phantom.lost_hippocampus(source_mm, loss_mm)

    t1 *= rng.uniform(600, 1200) * (1 + _BIAS * phantom.random_field(_BIAS_WAVELENGTH_MM, rng))
    noise = _NOISE * t1.max(initial=0) * rng.standard_normal(len(t1), np.float32)
    data = np.zeros(grid.shape, np.float32)
    data[phantom.reach] = np.where(t1 > 0, np.abs(t1 + noise), 0)
    return Volume(data, grid)


def simulate_cohort(
    folder: Path,
    *,
    people_per_class: int = 30,
    spacing_mm: float = 2.0,
    seed: int = 0,
    workers: Workers = Workers(),  # noqa: B008 (frozen)
    grid: Grid | None = None,
    space: Space = MNI,
) -> Path:
    """Write simulated controls (NC) and patients (AD), and return their table's path.

    The scans are whole brains at `spacing_mm`, unless `grid` is given. Age and sex are drawn
    alike for both groups. Some patients are so mild that they lie within the normal range.
    """
    if people_per_class < 1:
        raise MorphodxError(f"people_per_class must be 1 or more; got {people_per_class}.")
    scan_grid = grid or whole_brain_grid(spacing_mm)
    rng = np.random.default_rng(seed)
    count = 2 * people_per_class
    ids = [f"simulated-{number:03d}" for number in range(1, count + 1)]
    table = pd.DataFrame(
        {
            "participant_id": ids,
            "scan": [f"scans/{name}_T1w.nii.gz" for name in ids],
            "diagnosis": ["NC", "AD"] * people_per_class,
            "age": np.clip(rng.normal(75, 7, count), 60, 92).round().astype(int),
            "sex": rng.choice(["F", "M"], count),
        }
    )
    atrophy = np.where(table["diagnosis"] == "AD", rng.beta(1.1, 0.55, count), 0)
    ages, scans = table["age"].tolist(), table["scan"].tolist()
    seeds = rng.integers(2**63, size=count)

    def write(row: int) -> None:
        scan = simulate_scan(scan_grid, space, atrophy=atrophy[row], age=ages[row], seed=seeds[row])
        image = to_nifti(Volume(np.rint(scan.data).astype(np.int16), scan_grid))
        image.header["descrip"] = b"Simulated by morphodx; not a real person"
        image.to_filename(folder / scans[row])

    (folder / "scans").mkdir(parents=True, exist_ok=True)
    list(workers.map(write, range(count), title="Simulating scans", local=True))
    table.to_csv(folder / "participants.tsv", sep="\t", index=False)
    return folder / "participants.tsv"


@dataclass(frozen=True, eq=False)
class _Phantom:
    """What all people on one grid share. Points are the voxels of `reach`, as (3, n) MNI mm."""

    vox_to_mni_mm: Floats
    reach: NDArray[np.bool_]
    points_mm: Floats32
    t1: Volume
    hippocampi: Volume
    from_hippocampi: Floats32  # (3, n)
    periventricular: NDArray[np.intp]  # the points that move
    paths_mm: Floats32  # (step, 3, those points): where each is taken from as the walls move

    def reshaped(self, growth: Floats, loss_mm: Floats) -> Floats32:
        """Return where each point samples the template, given left and right amounts."""
        source_mm = self.points_mm.copy()
        on_left = self.paths_mm[0, 0] < 0
        for side, steps in zip((on_left, ~on_left), growth / _GROWTH_STEP, strict=True):
            done = min(int(steps), _STEPS - 1)
            start, end = self.paths_mm[done : done + 2, :, side]
            source_mm[:, self.periventricular[side]] = start + min(steps - done, 1) * (end - start)
        loss_at_point = np.where(self.points_mm[0] < 0, *loss_mm.astype(np.float32))
        return source_mm + loss_at_point * self.from_hippocampi

    def lost_hippocampus(self, source_mm: Floats, loss_mm: Floats) -> Floats32:
        """Return the share of each point that is now CSF: a layer beside the temporal horn."""
        x, y, z = source_mm
        near = (np.abs(x) < 45) & (np.abs(y + 22) < 28) & (np.abs(z + 12) < 25)
        here_mm = source_mm[:, near]
        # The layer is as thick as both surfaces' loss, and lies above and to the outside.
        thickness_mm = 2 * np.where(here_mm[0] < 0, loss_mm[0], loss_mm[1])
        beyond_mm = here_mm.copy()
        beyond_mm[0] += 0.5 * thickness_mm * np.sign(here_mm[0])
        beyond_mm[2] += 0.87 * thickness_mm
        lost = np.zeros(len(x), np.float32)
        lost[near] = _sample(self.hippocampi, here_mm) - _sample(self.hippocampi, beyond_mm)
        return np.maximum(lost, 0)

    def random_field(self, wavelength_mm: float, rng: np.random.Generator) -> Floats32:
        """Return smooth noise of variance 1 at the points: a sum of plane waves in MNI space."""
        count = 48
        per_mm = rng.normal(0, 2 * np.pi / wavelength_mm / np.sqrt(3), (count, 3))
        *per_voxel, phase = (per_mm @ self.vox_to_mni_mm[:3]).T
        amplitude = np.sqrt(2 / count) * np.exp(1j * (phase + rng.uniform(0, 2 * np.pi, count)))
        # A plane wave is a product of one wave along each axis, so the sum is a matrix product.
        i, j, k = (
            np.exp(1j * np.outer(np.arange(size), frequency)).astype(np.complex64)
            for size, frequency in zip(self.reach.shape, per_voxel, strict=True)
        )
        planes = (i[:, None] * (j * amplitude.astype(np.complex64))).reshape(-1, count)
        field = planes.view(np.float32) @ k.conj().view(np.float32).T
        return field.reshape(self.reach.shape)[self.reach]


@lru_cache(maxsize=2)
def _phantom_on(grid: Grid, space: Space) -> _Phantom:
    coarse = whole_brain_grid(_SHAPE_SPACING_MM)
    regions = regions_on(coarse, MNI)
    surround = Volume(gaussian(regions.index > 0, 2.0) > 0.02, coarse)
    reach = resample(surround, grid, grid_mm_to_source_mm=space.to(MNI), nearest=True).data
    vox_to_mni_mm = space.to(MNI) @ grid.vox_to_mm
    points_mm = apply_affine(vox_to_mni_mm, np.argwhere(reach)).T.astype(np.float32, "C")

    velocity = [Volume(part, coarse) for part in _towards_ventricles(regions, coarse)]
    first_step = np.array([_sample(part, points_mm) for part in velocity])
    moving = np.flatnonzero(np.linalg.norm(first_step, axis=0) > 0.01)
    path = [points_mm[:, moving]]
    for _ in range(_STEPS):
        path.append(
            path[-1] + _GROWTH_STEP * np.array([_sample(part, path[-1]) for part in velocity])
        )

    source = whole_brain_grid(max(1.0, grid.spacing_mm.min()))
    t1 = Volume(map_on("t1", source, MNI), source)
    mask = _mask_of("Hippocampus", regions)
    hippocampi = Volume(gaussian(mask, 0.4), coarse)
    outward = np.array([_sample(Volume(part, coarse), points_mm) for part in _out_of(mask)])
    return _Phantom(
        vox_to_mni_mm, reach, points_mm, t1, hippocampi, outward, moving, np.array(path)
    )


def _out_of(mask: NDArray[np.bool_]) -> Floats32:
    """Return a (3, I, J, K) field that leads out of a structure, of about 1 at its surface."""
    slope = np.array(np.gradient(gaussian(mask, 4 / _SHAPE_SPACING_MM)))
    return -slope / np.percentile(np.linalg.norm(slope[:, mask], axis=0), 90)


def _towards_ventricles(regions: Regions, grid: Grid) -> Floats32:
    """Return a (3, I, J, K) velocity that drains the ventricles' cores once in a unit of time."""
    x, _, z = grid.to_mm(np.indices(grid.shape).T).T
    # Only clear CSF, or the wall's partial volume would be what grows; and no temporal horns.
    is_clear = map_on("t1", grid, MNI) < 1.5 * _CSF_LEVEL
    cores = _mask_of("Lateral Ventricle", regions) & is_clear & (z > 4)
    # Octaves of blur sum to the solution of Poisson's equation, so nothing but the cores swells.
    potential = np.log(2) * sum(
        mm**2 * gaussian(cores, mm / _SHAPE_SPACING_MM) for mm in (1, 2, 4, 8)
    )
    # The midline stays put, which spares the other side, and so does the hippocampus below.
    free = np.clip(np.abs(x) / 4, 0, 1) * np.clip(z / 12, 0, 1)
    return (free * np.array(np.gradient(potential, _SHAPE_SPACING_MM))).astype(np.float32)


def _mask_of(region: str, regions: Regions) -> NDArray[np.bool_]:
    return np.isin(regions.index, regions.table.index[regions.table["region"] == region])


def _sample(volume: Volume, points_mm: Floats | Floats32) -> Floats32:
    mm_to_vox = np.linalg.inv(volume.grid.vox_to_mm)
    voxels = mm_to_vox[:3, :3] @ points_mm + mm_to_vox[:3, 3:]
    return ndimage.map_coordinates(volume.data, voxels, order=1)
