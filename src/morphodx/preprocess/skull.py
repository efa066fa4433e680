"""Find the inside of the skull, which stays where it is while the brain shrinks.

Rays leave a smooth surface around the brain and cross the CSF. Each stops where the image rises
again (dura or marrow) or falls below CSF (bone). The surface moves there, and the search repeats.
"""

from functools import cache

import numpy as np

from morphodx.image.smooth import gaussian
from morphodx.image.volume import Floats, Floats32
from morphodx.preprocess.anatomy import NO_BRAIN
from morphodx.preprocess.priors import SPACING_MM, Priors
from morphodx.preprocess.sampling import at_points, on_grid
from morphodx.preprocess.tissues import Levels
from morphodx.runtime.errors import ScanError

_STARTS_MM = (-3.0, -2.0, -2.0)  # of each search, from the surface so far
_END_MM, _STEP_MM = 12.0, 0.5
_BUNDLE_VOXELS = 3  # neighbouring rays are averaged, since dura is faint
_LEFT_CORTEX = 0.75  # intensities are in units of CSF to grey matter
_RISE = 0.32
_BONE = 0.75  # of the CSF level, which small ventricles make too bright
_INNER_TABLE_MM = 1.35  # a ray is this far into the bone by the time the change shows
_OUTLIER_MM = 1.5
_CELL_VOXELS = 4
_VAULT_GAP_MM = 14.0  # the most that the gap may exceed its usual width


def find_skull(
    scan: Floats32,
    work_vox_to_scan_vox: Floats,
    gain: Floats32,
    near: Priors,
    priors: Priors,
    levels: Levels,
) -> tuple[Floats32, bool]:
    """Return the distance from the inner skull on `WORK_GRID`, and whether there is a skull."""
    brain_mm = gaussian(near.from_brain_mm, 1.0)
    surface_mm = gaussian(brain_mm, 3.5) - 2
    for start_mm in _STARTS_MM:
        surface_mm = gaussian(surface_mm, 2.0)
        steps_mm = np.arange(start_mm, _END_MM, _STEP_MM, dtype=np.float32)
        points, slopes, counts, profiles = _bundles(
            surface_mm, steps_mm, scan, work_vox_to_scan_vox.astype(np.float32), gain
        )
        stops_mm, found = _stops(profiles, steps_mm, levels)
        surface_mm -= _smooth_surface(points, stops_mm * slopes, found * counts, surface_mm.shape)
    beyond = profiles[:, steps_mm > 5].max(axis=1)
    # Under the brain, bone and air look like CSF. The gap there is at most the vault's usual one.
    on_vault = (np.abs(surface_mm) < 1) & (_vault(priors) > 0.9)
    gap_mm = max(float(np.median(brain_mm[on_vault])), 0) if on_vault.any() else 0.0
    widest_mm = gap_mm + _VAULT_GAP_MM * _vault(priors)
    skull_mm = np.clip(surface_mm, brain_mm - widest_mm, brain_mm)
    return skull_mm, bool(np.median(beyond) > 0.5 * levels.grey)


@cache
def _vault(priors: Priors) -> Floats32:
    """Return 0 where the brain's surface faces down, rising to 1 where it faces up."""
    coarse = gaussian(priors.from_brain_mm[::2, ::2, ::2], 2.0)
    gradient = np.array(np.gradient(coarse))
    upward = gradient[2] / (np.linalg.norm(gradient, axis=0) + 1e-6)
    share = np.clip((upward[None] + 0.4) / 0.6, 0, 1)
    return on_grid(share, priors.t1.shape, np.diag([0.5, 0.5, 0.5, 1]))[0]


def _bundles(
    surface_mm: Floats32, steps_mm: Floats32, scan: Floats32, to_scan: Floats32, gain: Floats32
) -> tuple[Floats32, Floats32, Floats32, Floats32]:
    """Return each bundle's voxel, the slope of `surface_mm` there, its rays, and its profile."""
    voxels = np.array(np.nonzero(np.abs(surface_mm[1:-1, 1:-1, 1:-1]) < 0.5)) + 1
    if not voxels.size:
        raise ScanError(NO_BRAIN)
    bundle = np.ravel_multi_index(tuple(voxels // _BUNDLE_VOXELS), surface_mm.shape)
    order = np.argsort(bundle, kind="stable")
    voxels, (_, firsts) = voxels[:, order], np.unique(bundle[order], return_index=True)

    normals = np.array(
        [
            surface_mm[*(voxels + e)] - surface_mm[*(voxels - e)]
            for e in np.eye(3, dtype=int)[..., None]
        ]
    ) / np.float32(2 * SPACING_MM)
    slopes = np.maximum(np.linalg.norm(normals, axis=0), 0.1)
    voxels_per_mm = normals / (slopes * SPACING_MM)
    points = (voxels - voxels_per_mm * surface_mm[*voxels] / slopes).astype(np.float32)
    origins, directions = (
        to_scan[:3, :3] @ points + to_scan[:3, 3:],
        to_scan[:3, :3] @ voxels_per_mm,
    )
    profiles = at_points(scan[None], origins[..., None] + directions[..., None] * steps_mm)[0]

    counts = np.diff(firsts, append=len(order)).astype(np.float32)
    rays = np.column_stack([points.T, slopes, profiles / gain[*voxels][:, None]])
    means = (np.add.reduceat(rays, firsts) / counts[:, None]).astype(np.float32)
    return means[:, :3].T, means[:, 3], counts, means[:, 4:]


def _stops(profiles: Floats32, steps_mm: Floats32, levels: Levels) -> tuple[Floats, Floats]:
    """Return where each profile meets the skull, and whether it does."""
    values = (profiles - levels.csf) / (levels.grey - levels.csf)
    darkest = np.minimum.accumulate(values, axis=1)
    risen = np.minimum(values - darkest - _RISE, _LEFT_CORTEX - darkest)
    past = np.maximum(risen, (_BONE * levels.csf - profiles) / (levels.grey - levels.csf))
    rows, first = np.arange(len(past)), (past > 0).argmax(axis=1)
    here, before = past[rows, first], past[rows, np.maximum(first - 1, 0)]
    overshoot = np.divide(here, here - before, out=np.zeros_like(here), where=first > 0)
    return steps_mm[first] - _STEP_MM * overshoot - _INNER_TABLE_MM, here > 0


def _smooth_surface(
    voxels: Floats32, values_mm: Floats, weights: Floats, shape: tuple[int, ...]
) -> Floats32:
    """Return a smooth map through scattered values, discounting those far from it."""
    cells = tuple((size - 1) // _CELL_VOXELS + 1 for size in shape)
    positions = voxels / _CELL_VOXELS
    cell = np.ravel_multi_index(tuple(np.rint(positions).astype(int)), cells, mode="clip")
    trust = weights
    for _ in range(4):
        total, weight = (
            gaussian(np.bincount(cell, each, np.prod(cells)).reshape(cells), 1.4)
            for each in (trust * values_mm, trust)
        )
        smooth = (total / (weight + np.float32(0.1)))[None]
        trust = weights / (1 + ((values_mm - at_points(smooth, positions)[0]) / _OUTLIER_MM) ** 2)
    return on_grid(smooth, shape, np.diag([1 / _CELL_VOXELS] * 3 + [1]))[0]
