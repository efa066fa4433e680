"""Invert a field stack (see `layout`) by Newton's method, voxel by voxel."""

import numpy as np
from numba import uint64

from morphodx.image.volume import Floats32
from morphodx.registration.jacobian import Triple
from morphodx.runtime.kernels import inlined_kernel, kernel

_TOLERANCE_VOXELS = 1e-3
# A Newton step this short lands so close that checking it would be wasted.
_LAST_STEP_VOXELS = 0.02
_NEWTON_STEPS = 8
_ALL_STEPS = 200
# Where the field folds, Newton's method has no slope to follow. Damped fixed-point steps cross
# the fold, and converge wherever the field stretches less than 2 / _DAMPING times.
_DAMPING = 0.25
_LEAST_DETERMINANT = 1e-3


@inlined_kernel
def _locate(position: float, size: int) -> tuple[int, float, float]:
    """Return the cell, the fraction across it, and 1 inside the grid or 0 where it is flat."""
    clamped = min(max(position, 0.0), size - 1.0)
    low = max(min(int(clamped), size - 2), 0)
    return low, clamped - low, 1.0 if clamped == position else 0.0


@inlined_kernel
def _bilinear(flat: Floats32, corner: int, nk: int, fj: float, fk: float) -> Triple:
    """Return the value within one plane, and its slopes along J and K."""
    a, b = float(flat[uint64(corner)]), float(flat[uint64(corner + 1)])
    c, d = float(flat[uint64(corner + nk)]), float(flat[uint64(corner + nk + 1)])
    near, far = a + fk * (b - a), c + fk * (d - c)
    return near + fj * (far - near), far - near, b - a + fj * (d - c - b + a)


@inlined_kernel
def _trilinear(
    flat: Floats32, corner: int, plane: int, nk: int, fi: float, fj: float, fk: float
) -> tuple[float, float, float, float]:
    """Return the value and its slopes along I, J and K. `plane` is the stride of I, or 0."""
    value, dj, dk = _bilinear(flat, corner, nk, fj, fk)
    if plane == 0:
        return value, 0.0, dj, dk
    value1, dj1, dk1 = _bilinear(flat, corner + plane, nk, fj, fk)
    di = value1 - value
    return value + fi * di, di, dj + fi * (dj1 - dj), dk + fi * (dk1 - dk)


@inlined_kernel
def _first_guess(out: Floats32, c: int, i: int, j: int, k: int) -> float:
    """Extrapolate from the two rows before, which are solved already."""
    if j == 0:
        return 0.0
    return 2.0 * out[uint64(c), i, uint64(j - 1), k] - out[uint64(c), i, uint64(max(j - 2, 0)), k]


@inlined_kernel
def _solved(rows: tuple[Triple, Triple, Triple], residual: Triple) -> tuple[float, Triple]:
    """Return the determinant, and the solution times it, by cofactors."""
    (a, b, c), (d, e, f), (g, h, m) = rows
    ri, rj, rk = residual
    p, q, r = e * m - f * h, f * g - d * m, d * h - e * g
    return a * p + b * q + c * r, (
        p * ri + (c * h - b * m) * rj + (b * f - c * e) * rk,
        q * ri + (a * m - c * g) * rj + (c * d - a * f) * rk,
        r * ri + (b * g - a * h) * rj + (a * e - b * d) * rk,
    )


@kernel
def invert_into(field: Floats32, out: Floats32) -> None:
    """Write v such that v(x) + field(x + v(x)) = 0 into `out`, which is not `field`."""
    channels, ni, nj, nk = field.shape
    flat = field.reshape(field.size)
    size = ni * nj * nk
    plane = nj * nk if ni > 1 else 0
    first, cj, ck = np.int64(0), channels - 2, channels - 1
    v, unsolved = np.zeros((3, nk)), np.empty(nk, np.uint64)
    for i in range(ni):
        for j in range(nj):
            for k in range(nk):
                v[0, k] = _first_guess(out, first, i, j, k) if channels == 3 else 0.0
                v[1, k], v[2, k] = _first_guess(out, cj, i, j, k), _first_guess(out, ck, i, j, k)
                unsolved[k] = k
            # A row takes each step together, so that no voxel waits for the one before.
            count, step = nk, 0
            while count and step < _ALL_STEPS:
                left = 0
                for n in range(count):
                    at = unsolved[n]
                    vi, vj, vk = v[0, at], v[1, at], v[2, at]
                    lj, fj, inside_j = _locate(j + vj, nj)
                    lk, fk, inside_k = _locate(np.int64(at) + vk, nk)
                    if channels == 3:
                        li, fi, inside_i = _locate(i + vi, ni)
                        corner = (li * nj + lj) * nk + lk
                        ri, a, b, c = _trilinear(flat, corner, plane, nk, fi, fj, fk)
                        rj, d, e, f = _trilinear(flat, size + corner, plane, nk, fi, fj, fk)
                        rk, g, h, m = _trilinear(flat, 2 * size + corner, plane, nk, fi, fj, fk)
                        ri, rj, rk = ri + vi, rj + vj, rk + vk
                        jacobian = (
                            (a * inside_i + 1, b * inside_j, c * inside_k),
                            (d * inside_i, e * inside_j + 1, f * inside_k),
                            (g * inside_i, h * inside_j, m * inside_k + 1),
                        )
                        determinant, (si, sj, sk) = _solved(jacobian, (ri, rj, rk))
                    else:
                        rj, e, f = _bilinear(flat, lj * nk + lk, nk, fj, fk)
                        rk, h, m = _bilinear(flat, size + lj * nk + lk, nk, fj, fk)
                        ri, rj, rk = 0.0, rj + vj, rk + vk
                        jacobian = (
                            (1.0, 0.0, 0.0),
                            (0.0, e * inside_j + 1, f * inside_k),
                            (0.0, h * inside_j, m * inside_k + 1),
                        )
                        determinant, (si, sj, sk) = _solved(jacobian, (ri, rj, rk))
                    error, length = abs(ri) + abs(rj) + abs(rk), abs(si) + abs(sj) + abs(sk)
                    is_open = error >= _TOLERANCE_VOXELS
                    if step < _NEWTON_STEPS and determinant > _LEAST_DETERMINANT:
                        # A slope holds for about one cell, so longer steps are cut short.
                        scale = is_open * (2 + error) / max(determinant * (2 + error), length)
                        is_open &= length >= _LAST_STEP_VOXELS * determinant
                    else:
                        scale, si, sj, sk = is_open * _DAMPING, ri, rj, rk
                    v[0, at], v[1, at], v[2, at] = vi - scale * si, vj - scale * sj, vk - scale * sk
                    unsolved[uint64(left)] = at
                    left += is_open
                count, step = left, step + 1
            for channel in range(channels):
                for k in range(nk):
                    out[channel, i, j, k] = v[3 - channels + channel, k]
