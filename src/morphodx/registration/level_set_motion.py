"""Level-set motion: Vemuri, Ye, Chen and Leonard (2003), Medical Image Analysis 7(1), 1-20.

With W(x) = moving(x + V(x)), the field follows dV/dt = (reference − W) ∇W / |∇W|.
"""

from numbers import Integral

import numpy as np
from numba import njit, uint64
from numpy.typing import ArrayLike

from morphodx.image.smooth import Taps, gaussian_taps, kernel, smooth_into
from morphodx.image.volume import Floats32
from morphodx.registration.layout import pack_pair
from morphodx.registration.pyramid import Level, pyramid
from morphodx.registration.sample import IDENTITY, NO_FIELD, sample_into
from morphodx.runtime.errors import MorphodxError

P = dict(
    sigma=1.0, alpha=0.01, beta=0.6, cap=20.0, step=1.0, its=(16, 30, 40, 40), tol=0.002, csigma=1.0
)


def level_set(
    moving: ArrayLike,
    reference: ArrayLike,
    spacing: ArrayLike | None = None,
    iterations: int | None = None,
) -> Floats32:
    """Return the field, in mm along the array axes, with moving(x + field(x)) ≈ reference(x).

    The images are 2D or 3D, of one shape and on one intensity scale. With `iterations=None` the
    search runs from coarse to fine; an integer runs exactly that many at full resolution.
    """
    if iterations is not None and not (isinstance(iterations, Integral) and iterations >= 0):
        raise MorphodxError(f"iterations must be None or a whole number >= 0; got {iterations!r}.")
    layout, pair = pack_pair(moving, reference, spacing)
    finest = Level(pair, layout.stack_spacing_mm)
    levels = pyramid(finest) if iterations is None else [finest]
    field = np.zeros((3 if pair.shape[1] > 1 else 2, *levels[0].stack.shape[1:]), np.float32)
    for n, level in enumerate(levels):
        if n:
            field = _refined(field, levels[n - 1], level)
        depth = len(levels) - 1 - n
        count = P["its"][min(depth, 3)] if iterations is None else int(iterations)
        per_voxel = tuple(level.finest_mm / mm for mm in level.spacing_mm)
        taps = gaussian_taps(
            tuple((P["csigma"] if depth else P["sigma"]) * min(s, 1) for s in per_voxel), 2.0
        )
        field = _evolve(
            level.stack,
            np.array(per_voxel, np.float32),
            taps,
            count,
            field,
            IDENTITY,
            np.array([P["alpha"], P["beta"], P["cap"], P["step"]], np.float32),
        )
    return layout.unpack_field(field)


def _refined(field: Floats32, coarse: Level, fine: Level) -> Floats32:
    ratio = np.divide(fine.spacing_mm, coarse.spacing_mm, dtype=np.float32)
    out = np.empty((len(field), *fine.stack.shape[1:]), np.float32)
    in_fine_voxels = field / ratio[-len(field) :, None, None, None]
    sample_into(in_fine_voxels, np.diag(np.append(ratio, np.float32(1))), NO_FIELD, out)
    return out


@njit(fastmath=True, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _minmod(flat: Floats32, at: int, before: int, after: int) -> float:
    """Return the gentler of the two one-sided differences, or zero at a peak or a trough."""
    here = flat[uint64(at)]
    back, ahead = here - flat[uint64(at - before)], flat[uint64(at + after)] - here
    return max(min(back, ahead), min(max(back, ahead), np.float32(0)))


@kernel
def _velocity(padded, reference, per_voxel, alpha, out):
    channels, ni, nj, nk = out.shape
    hi, hj, hk = per_voxel[0], per_voxel[1], per_voxel[2]
    cj, ck = uint64(channels - 2), uint64(channels - 1)
    speeds, gi, rates = np.zeros(nk, np.float32), np.zeros(nk, np.float32), np.zeros(nk, np.float32)
    hks = np.zeros(nk, np.float32)
    for k in range(1, nk - 1):
        hks[k] = hk
    for i in range(ni):
        below, above = nj * nk * min(i, 1), nj * nk * min(ni - 1 - i, 1)
        for j in range(nj):
            back, ahead = nk * min(j, 1), nk * min(nj - 1 - j, 1)
            row = 1 + (i * nj + j) * nk
            if channels == 3:
                for k in range(nk):
                    gi[k] = hi * _minmod(padded, row + k, below, above)
            for k in range(nk):
                gj = hj * _minmod(padded, row + k, back, ahead)
                gk = hks[k] * _minmod(padded, row + k, 1, 1)
                norm = np.sqrt(gi[k] * gi[k] + gj * gj + gk * gk)
                rate = (reference[0, i, j, k] - padded[uint64(row + k)]) / (norm + alpha)
                out[cj, i, j, k], out[ck, i, j, k] = rate * gj * hj, rate * gk * hk
                rates[k], speeds[k] = rate, max(speeds[k], abs(rate) * norm)
            if channels == 3:
                for k in range(nk):
                    out[0, i, j, k] = rates[k] * gi[k] * hi
    fastest = np.float32(0)
    for speed in speeds:
        fastest = max(fastest, speed)
    return fastest


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _evolve(pair, per_voxel, taps: Taps, count, field, identity, p):
    moving, reference = pair[:1], pair[1:]
    padded = np.zeros(moving.size + 2, np.float32)
    warped = padded[1:-1].reshape(moving.shape)
    previous, update = field.copy(), np.empty_like(field)
    for _ in range(count):
        sample_into(moving, identity, field, warped)
        fastest = _velocity(padded, reference, per_voxel, p[0], update)
        dt = p[3] / max(fastest, p[3] / p[2])
        beta = p[1]
        now, before, ahead = field.reshape(-1), previous.reshape(-1), update.reshape(-1)
        for n in range(now.size):
            ahead[n] = now[n] + dt * ahead[n] + beta * (now[n] - before[n])
        smooth_into(update, taps, previous)
        field, previous = previous, field
    return field
