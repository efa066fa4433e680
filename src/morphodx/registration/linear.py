"""Rigid registration, by a Gauss-Newton search that serves any family of matrices."""

from itertools import combinations

import numpy as np
from numba import uint64
from numpy.typing import ArrayLike

from morphodx.image.volume import Floats, Floats32
from morphodx.registration.layout import pack_pair
from morphodx.registration.pyramid import Level, pyramid
from morphodx.registration.sample import NO_FIELD, sample_into
from morphodx.runtime.kernels import inner_kernel, kernel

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
    vox_mm = np.array([*level.spacing_mm, 1])
    # About the centre, turns and shifts are nearly independent, and the system well conditioned.
    half_mm = (np.array(level.stack.shape[1:]) - 1) / 2 * level.spacing_mm
    centred = generators.copy()
    centred[:, :3, :3] /= np.linalg.norm(half_mm)
    centred[:, :3, 3] -= centred[:, :3, :3] @ half_mm
    # The search is the same in voxels, and its steps stay in millimetres.
    to_voxels = vox_mm / vox_mm[:, None]
    found = matrix * to_voxels
    _search(level.stack, centred * to_voxels, NO_FIELD, _TOLERANCE_VOXELS * level.finest_mm, found)
    return found / to_voxels


@kernel
def _search(
    pair: Floats32, motions: Floats, no_field: Floats32, tolerance_mm: float, matrix: Floats
) -> None:
    """Refine `matrix` in place. In Python, a slice's many small steps would hold up all threads."""
    count, moving = len(motions), pair[:1]
    warped, single = np.empty(moving.shape, np.float32), np.empty((4, 4), np.float32)
    system, cayley, before = np.empty((count, count + 1)), np.empty((4, 8)), np.empty((4, 4))
    for _ in range(_MAX_STEPS):
        for a, b in np.ndindex(4, 4):
            single[a, b] = before[a, b] = matrix[a, b]
        sample_into(moving, single, no_field, warped)
        _normal_equations(warped[0], pair[1], motions, system)
        # The ridge holds still any direction that the images leave undetermined.
        ridge, squared_mm = 1e-9, 0.0
        for p in range(count):
            ridge += 1e-4 * system[p, p]
        for p in range(count):
            system[p, p] += ridge
        _solve(system)
        # Cayley's form of the exponential, (1 - H)⁻¹ (1 + H): a turn stays exactly a rotation.
        for a, b in np.ndindex(4, 4):
            half = 0.0
            for p in range(count):
                half += 0.5 * system[p, count] * motions[p, a, b]
            cayley[a, b], cayley[a, 4 + b] = (a == b) - half, (a == b) + half
        _solve(cayley)
        for a, b in np.ndindex(4, 4):
            matrix[a, b] = 0
            for c in range(4):
                matrix[a, b] += before[a, c] * cayley[c, 4 + b]
        for p in range(count):
            squared_mm += system[p, count] ** 2
        if squared_mm < tolerance_mm**2:
            break


@inner_kernel
def _solve(system: Floats) -> None:
    """Turn [A B] into [1 A⁻¹B]. It needs no pivoting where A + Aᵀ is positive definite."""
    rows, columns = system.shape
    for p in range(rows):
        pivot = system[p, p]
        for c in range(columns):
            system[p, c] /= pivot
        for r in range(rows):
            factor = system[r, p] * (r != p)
            for c in range(columns):
                system[r, c] -= factor * system[p, c]


@inner_kernel
def _normal_equations(warped: Floats32, reference: Floats32, motions: Floats, out: Floats) -> None:
    """Write the products of the changes under `motions` with each other and with the residual.

    The gradient is the mean of both images', which makes the step accurate to second order.
    """
    ni, nj, nk = warped.shape
    count = len(motions)
    g, line = np.empty((3, nk), np.float32), np.empty(nk + 2, np.float32)
    terms = np.empty((count + 1, nj * nk), np.float32)  # of one plane
    quarter = np.float32(0.25)
    for p, q in np.ndindex(out.shape):
        out[p, q] = 0
    for i in range(ni):
        i0, i1 = max(i - 1, 0), min(i + 1, ni - 1)
        for j in range(nj):
            j0, j1 = max(j - 1, 0), min(j + 1, nj - 1)
            for k in range(nk):
                line[k + 1] = warped[i, j, k] + reference[i, j, k]
                terms[count, uint64(j * nk + k)] = reference[i, j, k] - warped[i, j, k]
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
                m = motions[p]
                a, da = np.float32(m[0, 0] * i + m[0, 1] * j + m[0, 3]), np.float32(m[0, 2])
                b, db = np.float32(m[1, 0] * i + m[1, 1] * j + m[1, 3]), np.float32(m[1, 2])
                c, dc = np.float32(m[2, 0] * i + m[2, 1] * j + m[2, 3]), np.float32(m[2, 2])
                for k in range(nk):
                    x = np.float32(np.int32(k))
                    change = (
                        g[0, k] * (a + da * x) + g[1, k] * (b + db * x) + g[2, k] * (c + dc * x)
                    )
                    terms[p, uint64(j * nk + k)] = quarter * change
        for p in range(count):
            for q in range(p, count + 1):
                total = np.float32(0)
                for n in range(nj * nk):
                    total += terms[p, n] * terms[q, n]
                out[p, q] += total
                if q < count:
                    out[q, p] = out[p, q]
