"""Invert a field stack (see `layout`) by Newton's method, voxel by voxel."""

import numpy as np
from numba import njit, uint64

from morphodx.image.volume import Floats32

Triple = tuple[float, float, float]

_TOLERANCE_VOXELS = 1e-3
_NEWTON_STEPS = 8
_ALL_STEPS = 200
# Where the field folds, Newton's method has no slope to follow. Damped fixed-point steps cross
# the fold, and converge wherever the field stretches less than 2 / _DAMPING times.
_DAMPING = 0.25
_LEAST_DETERMINANT = 1e-3

_inlined = njit(fastmath=True, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


@_inlined
def _locate(position: float, size: int) -> tuple[int, float, float]:
    """Return the cell, the fraction across it, and 1 inside the grid or 0 where it is flat."""
    clamped = min(max(position, 0.0), size - 1.0)
    low = max(min(int(clamped), size - 2), 0)
    return low, clamped - low, 1.0 if clamped == position else 0.0


@_inlined
def _bilinear(flat: Floats32, corner: int, nk: int, fj: float, fk: float) -> Triple:
    """Return the value within one plane, and its slopes along J and K."""
    a, b = float(flat[uint64(corner)]), float(flat[uint64(corner + 1)])
    c, d = float(flat[uint64(corner + nk)]), float(flat[uint64(corner + nk + 1)])
    near, far = a + fk * (b - a), c + fk * (d - c)
    return near + fj * (far - near), far - near, b - a + fj * (d - c - b + a)


@_inlined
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


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def invert_into(field: Floats32, out: Floats32) -> None:
    """Write v such that v(x) + field(x + v(x)) = 0 into `out`, which is not `field`."""
    channels, ni, nj, nk = field.shape
    flat = field.reshape(field.size)
    size = ni * nj * nk
    plane = nj * nk if ni > 1 else 0
    cj, ck = channels - 2, channels - 1
    for i in range(ni):
        for j in range(nj):
            for k in range(nk):
                # The row before is a close first guess.
                vi = vj = vk = 0.0
                if j > 0:
                    vi = out[0, i, j - 1, k] if channels == 3 else 0.0
                    vj, vk = out[cj, i, j - 1, k], out[ck, i, j - 1, k]
                for step in range(_ALL_STEPS):
                    li, fi, inside_i = _locate(i + vi, ni)
                    lj, fj, inside_j = _locate(j + vj, nj)
                    lk, fk, inside_k = _locate(k + vk, nk)
                    corner = (li * nj + lj) * nk + lk
                    ri = a = b = c = 0.0
                    if channels == 3:
                        ri, a, b, c = _trilinear(flat, corner, plane, nk, fi, fj, fk)
                    rj, d, e, f = _trilinear(flat, cj * size + corner, plane, nk, fi, fj, fk)
                    rk, g, h, m = _trilinear(flat, ck * size + corner, plane, nk, fi, fj, fk)
                    ri, rj, rk = ri + vi, rj + vj, rk + vk
                    error = abs(ri) + abs(rj) + abs(rk)
                    if error < _TOLERANCE_VOXELS:
                        break
                    # The Jacobian [[a, b, c], [d, e, f], [g, h, m]], solved by cofactors.
                    a, d, g = a * inside_i + 1, d * inside_i, g * inside_i
                    b, e, h = b * inside_j, e * inside_j + 1, h * inside_j
                    c, f, m = c * inside_k, f * inside_k, m * inside_k + 1
                    p, q, r = e * m - f * h, f * g - d * m, d * h - e * g
                    determinant = a * p + b * q + c * r
                    if step < _NEWTON_STEPS and determinant > _LEAST_DETERMINANT:
                        si = p * ri + (c * h - b * m) * rj + (b * f - c * e) * rk
                        sj = q * ri + (a * m - c * g) * rj + (c * d - a * f) * rk
                        sk = r * ri + (b * g - a * h) * rj + (a * e - b * d) * rk
                        # A slope holds for about one cell, so longer steps are cut short.
                        scale = 1 / max(determinant, (abs(si) + abs(sj) + abs(sk)) / (2 + error))
                        vi, vj, vk = vi - scale * si, vj - scale * sj, vk - scale * sk
                    else:
                        vi, vj, vk = vi - _DAMPING * ri, vj - _DAMPING * rj, vk - _DAMPING * rk
                out[0, i, j, k] = vi
                out[cj, i, j, k], out[ck, i, j, k] = vj, vk
