"""Rigid registration, by a Gauss-Newton search that serves any family of matrices."""

from itertools import combinations

import numpy as np
from numba import uint64
from numpy.typing import ArrayLike

from morphodx.image.volume import Floats, Floats32
from morphodx.registration.layout import pack_pair
from morphodx.registration.pyramid import Level, pyramid
from morphodx.registration.sample import NO_FIELD, sample_into
from morphodx.runtime.kernels import kernel

_MAX_STEPS = 30
_TOLERANCE_VOXELS = 0.02
# A few parameters are settled by a level this long, so finer ones are left out.
_ENOUGH_VOXELS = 56
_EYE = np.eye(4)


def rigid(moving: ArrayLike, reference: ArrayLike, spacing: ArrayLike | None = None) -> Floats:
    """Return the rotation and shift, reference mm to moving mm, with the least squared difference.

    The images are 2D or 3D, of one shape and on one intensity scale. The matrix is 3×3 or 4×4.
    """
    layout, pair = pack_pair(moving, reference, spacing)
    generators = rigid_generators((0, 1, 2) if pair.shape[1] > 1 else (1, 2))
    matrix = _EYE
    for level in pyramid(Level(pair, layout.stack_spacing_mm)):
        matrix = gauss_newton(level, generators, matrix)
        if max(level.stack.shape) >= _ENOUGH_VOXELS:
            break
    to_callers_axes = np.sign(layout.stack_vox_to_mm)
    return to_callers_axes @ matrix @ to_callers_axes.T


def rigid_generators(axes: tuple[int, ...]) -> Floats:
    """Return the (parameters, 4, 4) derivatives of shifts along, and turns between, `axes`."""
    unit = np.eye(16).reshape(4, 4, 4, 4)
    turns = [unit[a, b] - unit[b, a] for a, b in combinations(axes, 2)]
    return np.array([unit[axis, 3] for axis in axes] + turns)


def gauss_newton(level: Level, generators: Floats, matrix: Floats) -> Floats:
    """Return `matrix` refined on a level that holds the moving image and then the reference.

    Matrices are 4×4, reference mm to moving mm along the stack's axes. The search moves along
    `generators`: the twelve matrices with a single 1 in the top three rows make it affine.
    """
    moving, reference = level.stack[:1], level.stack[1:]
    vox_mm = np.array([*level.spacing_mm, 1])
    to_voxels = vox_mm / vox_mm[:, None]
    # About the centre, turns and shifts are nearly independent, and the system well conditioned.
    half_mm = (np.array(moving.shape[1:]) - 1) / 2 * level.spacing_mm
    centred = generators.copy()
    centred[:, :3, :3] /= np.linalg.norm(half_mm)
    centred[:, :3, 3] -= centred[:, :3, :3] @ half_mm
    motions = (centred * to_voxels).astype(np.float32)
    count = len(generators)
    warped = np.empty_like(moving)
    system = np.empty((count + 1, moving.size), np.float32)
    ridge = np.eye(count)
    tolerance_mm = _TOLERANCE_VOXELS * level.finest_mm
    for _ in range(_MAX_STEPS):
        sample_into(moving, (matrix * to_voxels).astype(np.float32), NO_FIELD, warped)
        _linearise(warped[0], reference[0], motions, system)
        products = (system[:count] @ system.T).astype(np.float64)
        curvature, slope = products[:, :count], products[:, count]
        # The ridge holds still any direction that the images leave undetermined.
        step_mm = np.linalg.solve(curvature + (1e-4 * curvature.trace() + 1e-9) * ridge, slope)
        half = (step_mm / 2 @ centred.reshape(count, 16)).reshape(4, 4)
        # Cayley's form of the exponential: a turn stays exactly a rotation.
        matrix = matrix @ np.linalg.solve(_EYE - half, _EYE + half)
        if step_mm @ step_mm < tolerance_mm**2:
            break
    return matrix


@kernel
def _linearise(warped: Floats32, reference: Floats32, motions: Floats32, out: Floats32) -> None:
    """Write each voxel's change under each of `motions` and, in the last row, its residual.

    The gradient is the mean of both images', which makes the step accurate to second order.
    """
    ni, nj, nk = warped.shape
    count = len(motions)
    g = np.empty((3, nk), np.float32)
    line = np.empty(nk + 2, np.float32)
    quarter = np.float32(0.25)
    for i in range(ni):
        i0, i1 = max(i - 1, 0), min(i + 1, ni - 1)
        for j in range(nj):
            j0, j1 = max(j - 1, 0), min(j + 1, nj - 1)
            row = (i * nj + j) * nk
            for k in range(nk):
                line[k + 1] = warped[i, j, k] + reference[i, j, k]
                out[count, uint64(row + k)] = reference[i, j, k] - warped[i, j, k]
            line[0], line[nk + 1] = line[1], line[nk]
            for k in range(nk):
                g[0, k] = (
                    warped[i1, j, k] - warped[i0, j, k] + reference[i1, j, k] - reference[i0, j, k]
                )
                g[1, k] = (
                    warped[i, j1, k] - warped[i, j0, k] + reference[i, j1, k] - reference[i, j0, k]
                )
                g[2, k] = line[k + 2] - line[k]
            for p in range(count):
                a = np.float32(motions[p, 0, 0] * i + motions[p, 0, 1] * j + motions[p, 0, 3])
                b = np.float32(motions[p, 1, 0] * i + motions[p, 1, 1] * j + motions[p, 1, 3])
                c = np.float32(motions[p, 2, 0] * i + motions[p, 2, 1] * j + motions[p, 2, 3])
                da, db, dc = motions[p, 0, 2], motions[p, 1, 2], motions[p, 2, 2]
                for k in range(nk):
                    x = np.float32(np.int32(k))
                    change = (
                        g[0, k] * (a + da * x) + g[1, k] * (b + db * x) + g[2, k] * (c + dc * x)
                    )
                    out[p, uint64(row + k)] = quarter * change
