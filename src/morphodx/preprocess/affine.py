"""Find the brain in a raw head: a coarse search over poses, then Gauss-Newton."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

from morphodx.atlas.spaces import BRAIN_CENTRE_MM
from morphodx.image.volume import Floats, Floats32, Grid, Volume
from morphodx.preprocess.anatomy import NO_BRAIN
from morphodx.preprocess.priors import SPACING_MM, WORK_GRID, Priors
from morphodx.preprocess.sampling import at_points, halved, sampled_within, smoothed
from morphodx.runtime.errors import ScanError

_CENTRE_BELOW_TOP_MM = 78.0
_RADIUS_MM = 70.0  # scales positions to about 1, which keeps the equations well conditioned
_DARK_RING_MM = 6.0
_CLEAR_OF_VENTRICLES_MM = 12.0  # large ones would shrink the brain around them
_BALL_MM = 55.0  # surely brain, about the guessed centre
_STARTS = 8

_UNIT = np.eye(12).reshape(12, 3, 4)
_AFFINE = np.eye(12)
_SIMILARITY = np.array(
    [
        *_UNIT[[3, 7, 11]],
        _UNIT[1] - _UNIT[4],
        _UNIT[2] - _UNIT[8],
        _UNIT[6] - _UNIT[9],
        np.eye(3, 4),
    ]
).reshape(7, 12)


@dataclass(frozen=True, eq=False)
class _Pattern:
    """Points of the template's brain and the dark ring around it."""

    positions: Floats32  # (4, points), from the brain's centre, in units of _RADIUS_MM
    t1: Floats32
    gains: Floats32  # (terms, points): a quadratic, whose last term is the constant


def find_affine(head: Volume, priors: Priors) -> tuple[Floats, float]:
    """Return the matrix from template mm to the head's mm, and the correlation that it reaches."""
    grid = _upright_grid(head.grid)
    fine = halved(sampled_within(head, grid, np.eye(4))[None])
    vox_to_mm = grid.vox_to_mm @ np.diag([2, 2, 2, 1])
    if not (fine > fine.mean()).any():
        raise ScanError("it is blank. Give a T1 image of a whole head")
    centre = _centre_voxel(fine[0])
    fine = np.pad(_clipped(fine, centre), [(0, 0), *[(1, 1)] * 3])
    centre += 1
    vox_to_mm[:3, 3] -= 2 * SPACING_MM
    coarse = smoothed(fine, 0.8)
    sparse, dense = _patterns(priors)

    poses = _poses() + np.outer(centre, [0, 0, 0, 1]).astype(np.float32)
    few = slice(None, None, 5)
    values = at_points(coarse, np.moveaxis(poses, 1, 0) @ sparse.positions[:, few])[0]
    best = np.argsort(-_correlation(values, sparse.t1[few]), kind="stable")[:_STARTS]
    coarse = _with_gradient(coarse)
    tries = [_refine(coarse, sparse, poses[n], _SIMILARITY, 8) for n in best]
    pose, _ = max(tries, key=lambda found: found[1])
    pose, _ = _refine(coarse, sparse, pose, _AFFINE, 15)
    pose, fit = _refine(_with_gradient(fine), dense, pose, _AFFINE, 15)
    mm_to_unit = from_matvec(np.eye(3) / _RADIUS_MM, -BRAIN_CENTRE_MM / _RADIUS_MM)
    affine = vox_to_mm @ np.vstack([pose, [0, 0, 0, 1]]) @ mm_to_unit
    scales = np.linalg.svd(affine[:3, :3], compute_uv=False)
    if not (np.linalg.det(affine) > 0 and 0.3 < scales[-1] < scales[0] < 2):
        raise ScanError(NO_BRAIN)
    return affine, fit


def _upright_grid(grid: Grid) -> Grid:
    corners = grid.to_mm(np.array(list(product(*[(0, n - 1) for n in grid.shape]))))
    shape = np.ptp(corners, axis=0) // SPACING_MM + 1
    return Grid(tuple(map(int, shape)), from_matvec(SPACING_MM * np.eye(3), corners.min(axis=0)))


def _centre_voxel(head: Floats32) -> Floats:
    """Guess the brain's centre from the top of the head, since the length of neck varies."""
    voxel_mm = 2 * SPACING_MM
    bright = head > head.mean()
    area = bright.sum(axis=(0, 1))
    top = np.flatnonzero(area >= 0.05 * area.max())[-1]
    cap = np.argwhere(bright[:, :, max(top - int(90 / voxel_mm), 0) :])
    return np.array([*cap[:, :2].mean(axis=0), top - _CENTRE_BELOW_TOP_MM / voxel_mm])


def _clipped(head: Floats32, centre: Floats) -> Floats32:
    """Return the head with white matter at 1 and nothing brighter, for scalp fat would mislead."""
    offsets = np.indices(head.shape[1:]) - centre[:, None, None, None]
    in_ball = np.linalg.norm(offsets, axis=0) * 2 * SPACING_MM < _BALL_MM
    ball = head[0][in_ball]
    white = np.percentile(ball, 80) if ball.size else 0
    return np.clip(head / np.float32(white if white > 0 else head.max()), 0, 1)


@cache
def _poses() -> Floats32:
    """Return (poses, 3, 4) matrices from a pattern's positions to voxels about the centre."""
    turns = [
        euler2mat(*np.radians(angles))
        for angles in product((-18, 0, 18), (-18, 0, 18), range(-45, 46, 15))
    ]
    shifts_mm = product([0], (-8, 0, 8), (-8, 0, 8, 16))
    poses = [
        np.column_stack([turn * scale * _RADIUS_MM, shift])
        for turn, scale, shift in product(turns, (0.83, 0.92), list(shifts_mm))
    ]
    return np.array(poses, np.float32) / np.float32(2 * SPACING_MM)


@cache
def _patterns(priors: Priors) -> tuple[_Pattern, _Pattern]:
    used = (priors.from_brain_mm < _DARK_RING_MM) & (
        priors.from_ventricles_mm > _CLEAR_OF_VENTRICLES_MM
    )
    fine = halved(priors.t1[None])

    def pattern(t1: Floats32, step: int) -> _Pattern:
        inside = used[::step, ::step, ::step]
        centred_mm = WORK_GRID.to_mm(step * np.argwhere(inside)) - BRAIN_CENTRE_MM
        positions = np.vstack([centred_mm.T / _RADIUS_MM, np.ones(len(centred_mm))])
        gains = np.array([a * b for n, a in enumerate(positions) for b in positions[n:]])
        return _Pattern(positions.astype(np.float32), t1[inside], gains.astype(np.float32))

    return pattern(halved(fine)[0], 4), pattern(fine[0], 2)


def _with_gradient(image: Floats32) -> Floats32:
    return np.stack([image[0], *np.gradient(image[0])])


def _correlation(values: Floats32, t1: Floats32) -> Floats32:
    values, t1 = values - values.mean(axis=-1, keepdims=True), t1 - t1.mean()
    lengths = np.sqrt(np.einsum("...p,...p->...", values, values) * (t1 @ t1))
    return values @ t1 / np.maximum(lengths, 1e-6)


def _refine(
    image: Floats32, pattern: _Pattern, pose: Floats32, freedom: Floats, steps: int
) -> tuple[Floats32, float]:
    """Fit gain(x) · image(pose @ x) + offset ≈ template(x), discounting what fits badly.

    The other way round, a small pose inside the even white matter would leave least residual.
    """
    count, freedom32 = len(freedom), freedom.astype(np.float32)
    system = np.ones((count + len(pattern.gains) + 1, len(pattern.t1)), np.float32)
    weights, gain = np.ones((2, len(pattern.t1)), np.float32)
    for _ in range(steps):
        values, *gradient = at_points(image, pose @ pattern.positions)
        slopes = (gain * (pose[:, :3].T @ np.array(gradient)))[:, None] * pattern.positions
        system[:count] = freedom32 @ slopes.reshape(12, -1)
        system[count:-1] = values * pattern.gains
        weighted = system * weights
        curvature = (weighted @ system.T).astype(np.float64)
        curvature += (1e-6 * curvature.trace() + 1e-9) * np.eye(len(system))
        solution = np.linalg.solve(curvature, weighted @ pattern.t1).astype(np.float32)
        gain = solution[count:-1] @ pattern.gains
        residuals = pattern.t1 - solution @ system
        weights = 1 / (1 + residuals**2 / (8 * np.mean(weights * residuals**2) + 1e-9))
        change = (solution[:count] @ freedom32).reshape(3, 4)
        pose = pose + pose[:, :3] @ change
        if np.abs(change).max() * _RADIUS_MM < 0.05:
            break
    return pose, float(_correlation(gain * values, pattern.t1))
